package redact

import (
	"slices"
	"strings"
)

// tokenShape is a kind of token that its issuer marks with a prefix.
type tokenShape struct {
	prefix string
	min    int    // characters after the prefix
	extra  string // what they may be besides letters and digits
}

var tokenShapes = [...]tokenShape{
	// GitHub and GitLab
	{"ghp_", 20, ""}, {"gho_", 20, ""}, {"ghu_", 20, ""}, {"ghs_", 20, ""}, {"ghr_", 20, ""}, {"github_pat_", 20, "_"},
	{"glpat-", 16, "_-."}, {"glrt-", 16, "_-."}, {"gldt-", 16, "_-"}, {"glptt-", 16, "_-"},
	// Slack
	{"xoxb-", 10, "-"}, {"xoxp-", 10, "-"}, {"xoxa-", 10, "-"}, {"xoxr-", 10, "-"}, {"xoxs-", 10, "-"},
	{"xapp-", 10, "-"}, {"hooks.slack.com/services/", 20, "/"},
	// Model APIs and Hugging Face
	{"sk-ant-", 16, "_-"}, {"sk-proj-", 16, "_-"}, {"sk-", 20, "_-"}, {"gsk_", 40, ""}, {"xai-", 40, ""}, {"hf_", 30, ""},
	// Stripe
	{"sk_live_", 16, ""}, {"sk_test_", 16, ""}, {"rk_live_", 16, ""}, {"rk_test_", 16, ""}, {"whsec_", 24, "+/="},
	// AWS and Google
	{"AKIA", 16, ""}, {"ASIA", 16, ""}, {"AIza", 30, "_-"}, {"ya29.", 20, "_-."}, {"GOCSPX-", 20, "_-"},
	// Package registries
	{"npm_", 30, ""}, {"pypi-Ag", 30, "_-"}, {"rubygems_", 40, ""}, {"dckr_pat_", 20, "_-"},

	{"dop_v1_", 40, ""},          // DigitalOcean
	{"SG.", 40, "_-."},           // SendGrid
	{"shpat_", 30, ""},           // Shopify
	{"hvs.", 24, "_-"},           // Vault
	{"glsa_", 30, "_"},           // Grafana
	{"lin_api_", 30, ""},         // Linear
	{"ATATT3", 40, "_-="},        // Atlassian
	{"tskey-", 20, "-"},          // Tailscale
	{"AGE-SECRET-KEY-1", 40, ""}, // age
	{jwtPrefix, 24, "_-."},       // JSON Web Token
}

// jwtPrefix is `{"` in base64.
const jwtPrefix = "eyJ"

// search finds credentials in one pass over a text, word by word.
type search struct {
	text string
	// classifying judges the text as a whole. A private key's bare header then
	// counts, and a setting as short as in -DMAX_TOKEN=64 does not.
	classifying bool
	found       []span
	// shapeEnd and valueEnd are where the last look ahead of each sort
	// stopped. None starts again before that, which keeps the pass linear.
	shapeEnd, valueEnd int
	// lookedAhead counts the bytes that all look aheads have read, so that a test can hold them to that.
	lookedAhead int
	// options are the short options that take a password in the command at hand.
	options passwordOptions
}

func (s *search) run() []span {
	for i := 0; i < len(s.text); {
		c := s.text[i]
		if !isNameByte(c) {
			if c == ':' && strings.HasPrefix(s.text[i:], "://") {
				s.urlPassword(i + len("://"))
			} else if s.endsCommand(i) {
				s.options = passwordOptions{}
			}
			i++
			continue
		}
		start := i
		for ; i < len(s.text) && isNameByte(s.text[i]); i++ {
			if i >= s.shapeEnd && s.startsWord(i) {
				s.token(i)
			}
		}
		if s.text[start:i] == "PRIVATE" && start >= s.shapeEnd {
			s.privateKey(start)
		}
		if start >= s.valueEnd {
			s.named(start, i)
		}
	}
	return slices.DeleteFunc(s.found, func(at span) bool { return IsPlaceholder(s.text[at.start:at.end]) })
}

func (s *search) endsCommand(i int) bool {
	switch s.text[i] {
	case '\n':
		return byteAt(s.text, i-1) != '\\'
	case '&':
		return byteAt(s.text, i+1) == '&'
	}
	return isOneOf(s.text[i], ";|")
}

// startsWord also accepts a place just after an escape such as \n or %3D.
func (s *search) startsWord(i int) bool {
	return !isAlnum(byteAt(s.text, i-1)) || byteAt(s.text, i-2) == '\\' || byteAt(s.text, i-3) == '%'
}

func (s *search) token(start int) {
	text := s.text[start:]
	if len(text) < 15 { // the shortest shape
		return
	}
	for i := range tokenShapes {
		shape := &tokenShapes[i]
		if shape.prefix[0] != text[0] || !strings.HasPrefix(text, shape.prefix) {
			continue
		}
		rest := text[len(shape.prefix):]
		// A token shows its nature early; only then is it followed to its end.
		sample := s.leading(rest[:min(len(rest), 128)], shape.extra)
		if len(sample) < shape.min || !shape.accepts(sample, byteAt(s.text, start-1)) {
			continue
		}
		s.shapeEnd = start + len(shape.prefix) + len(strings.TrimRight(s.leading(rest, shape.extra), "."))
		s.found = append(s.found, span{start, s.shapeEnd})
		return
	}
}

// accepts tells a token from a name that happens to start like one.
func (t *tokenShape) accepts(body string, before byte) bool {
	switch t.prefix {
	case jwtPrefix:
		// After a long header, the claims and the signature are found by themselves.
		return before == '.' || strings.Contains(body, "."+jwtPrefix) || strings.Count(body, ".") >= 2
	case "AKIA", "ASIA":
		return body == strings.ToUpper(body)
	case "sk-", "SG.", "hvs.": // not sk-learn-example-notebooks
		for part := range strings.FieldsFuncSeq(body, func(r rune) bool { return !isAlnum(byte(r)) }) {
			if len(part) >= 16 {
				return true
			}
		}
		return body != strings.ToLower(body) && hasDigit(body)
	}
	return true
}

// urlPassword looks at the authority of a URL.
func (s *search) urlPassword(start int) {
	authority := s.text[start:]
	if end := strings.IndexAny(authority, "/ \t\r\n\"'`<>"); end >= 0 {
		// A password from a base64 generator may hold a slash; a port is all digits.
		_, port, _ := strings.Cut(authority[:end], ":")
		if authority[end] == '/' && strings.Trim(port, "0123456789") != "" && !strings.ContainsAny(authority[:end], "@[$") {
			end += len(s.leading(authority[end:], "/+="))
			if byteAt(authority, end) == '@' {
				end++
			}
		}
		authority = authority[:end]
	}
	s.lookedAhead += len(authority)
	colon, at := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
	if colon >= 0 && at > colon+1 && !isReference(authority[colon+1:at]) {
		s.found = append(s.found, span{start + colon + 1, start + at})
	}
}

// leading returns the start of text that is all letters, digits and extra.
func leading(text, extra string) string {
	for i := range len(text) {
		if !isAlnum(text[i]) && strings.IndexByte(extra, text[i]) < 0 {
			return text[:i]
		}
	}
	return text
}

// leading is the same for a look ahead, which it counts.
func (s *search) leading(text, extra string) string {
	found := leading(text, extra)
	s.lookedAhead += len(found)
	return found
}

func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// byteAt is 0 outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func isLetter(c byte) bool      { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isAlnum(c byte) bool       { return isLetter(c) || (c >= '0' && c <= '9') }
func isNameByte(c byte) bool    { return isAlnum(c) || c == '_' || c == '-' }
func isSpace(c byte) bool       { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }
func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }
