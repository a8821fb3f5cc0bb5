package pipeline

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"unicode"

	"lena-exec/audit/redact"
	"lena-exec/internal/host/environ"
	"lena-exec/internal/manifest"
	"lena-exec/rules"
)

// checkCredentials refuses an argument that holds a withheld credential. A value
// that the manifest itself lists for the argument is the operator's choice.
func (in *invocation) checkCredentials(declared map[string]manifest.Constraint, args map[string]string) *rules.Finding {
	for _, arg := range slices.Sorted(maps.Keys(args)) {
		if !isFixed(declared[arg]) && in.holdsWithheld(args[arg]) {
			return deny(rules.Credential, "the argument "+Excerpt(arg)+" holds a withheld credential",
				"leave it out; a tool that needs one gets it from the manifest")
		}
	}
	return nil
}

func (in *invocation) holdsWithheld(text string) bool {
	s := in.session
	if text == "" || len(s.credentials()) == 0 || !holdsCredential(s.Redactor(), text) {
		return false
	}
	if mayLeaveMachine := !IsBuiltin(in.Tool) || in.Tool == manifest.HTTPGet; mayLeaveMachine {
		return true
	}
	// With DB_PASSWORD=postgres, ordinary commands, paths and files hold the password by chance.
	values := slices.DeleteFunc(environ.Credentials(s.Env, s.Policy.Env.Reserved...), s.turnsUpByChance)
	if in.Tool == manifest.RunShell {
		passed := s.passedCredentials()
		values = slices.DeleteFunc(values, func(value string) bool { return slices.Contains(passed, value) })
	}
	return holdsCredential(redact.New(values), text)
}

// passedCredentials are those that the operator lets commands have, which are therefore not withheld.
func (s *Session) passedCredentials() []string {
	spec := s.Policy.Env
	spec.Granted = slices.Concat(spec.Granted, s.Policy.Tools[manifest.RunShell].Env)
	passed, _ := environ.Filter(spec, s.Env)
	return environ.Credentials(passed, spec.Reserved...)
}

// turnsUpByChance reports whether a credential is a short word, or the project's or the account's name.
func (s *Session) turnsUpByChance(value string) bool {
	const longestWord = 12
	isWord := strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
	inEveryPath := strings.Contains(s.Paths.Root(), value) || strings.Contains(s.Paths.Home(), value)
	return len(value) <= longestWord && (isWord || inEveryPath)
}

// holdsCredential undoes what a model does by heart or with one common program.
// It is a last net, and no boundary: an invented code gets through.
func holdsCredential(redactor *redact.Redactor, text string) bool {
	// The redactor itself knows the standard base64 and hex spellings.
	if redactor.Contains(text) {
		return true
	}
	joined := strings.Map(withoutSpace, text)
	backwards := []byte(joined)
	slices.Reverse(backwards)
	readings := []string{joined, string(backwards), strings.Map(rot13, joined), unescape(joined),
		strings.NewReplacer("-", "+", "_", "/").Replace(joined),
		keep(strings.NewReplacer("0x", "", `\x`, "").Replace(strings.ToLower(joined)), "0123456789abcdef"),
	}
	if slices.ContainsFunc(readings, redactor.ContainsDistinctive) {
		return true
	}
	const upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	base32Digits := keep(joined, upper+"234567")
	base64Digits := keep(joined, upper+strings.ToLower(upper)+"0123456789+/")
	return decodesToCredential(redactor, base32Digits, 8, base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString) ||
		decodesToCredential(redactor, base64Digits, 4, base64.RawStdEncoding.DecodeString)
}

type decoder func(digits string) ([]byte, error)

// decodesToCredential tries each place in a group at which the encoding may have started.
func decodesToCredential(redactor *redact.Redactor, digits string, group int, decode decoder) bool {
	for start := range min(group, len(digits)) {
		rest := digits[start:]
		decoded, _ := decode(rest + strings.Repeat("A", group-len(rest)%group)) // whole groups of digits always decode
		if redactor.ContainsDistinctive(string(decoded)) {
			return true
		}
	}
	return false
}

func withoutSpace(r rune) rune {
	if unicode.IsSpace(r) || !unicode.IsPrint(r) {
		return -1
	}
	return r
}

func keep(text, alphabet string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(alphabet, r) {
			return r
		}
		return -1
	}, text)
}

func rot13(r rune) rune {
	switch lower := r | 0x20; {
	case lower >= 'a' && lower <= 'm':
		return r + 13
	case lower >= 'n' && lower <= 'z':
		return r - 13
	}
	return r
}

// unescape decodes each %XX and, unlike net/url, carries on past a stray "%".
func unescape(text string) string {
	before, rest, found := strings.Cut(text, "%")
	plain := []byte(before)
	for found {
		before, rest, found = strings.Cut(rest, "%")
		if escaped, err := hex.DecodeString(before[:min(2, len(before))]); err == nil && len(escaped) == 1 {
			plain = append(append(plain, escaped...), before[2:]...)
		} else {
			plain = append(append(plain, '%'), before...)
		}
	}
	return string(plain)
}

// scrub takes credentials out of the reason and, if the call is refused, out of
// its arguments: the log's own redaction knows fewer spellings.
func (in *invocation) scrub() {
	s := in.session
	scrubbed := func(text string) string {
		if text != "" && len(s.credentials()) > 0 && holdsCredential(s.Redactor(), s.redact(text)) {
			return redact.Mark
		}
		return text
	}
	in.Reason = scrubbed(in.Reason)
	if !isRefusal(in.callFinding) {
		return
	}
	in.Args = maps.Clone(in.Args)
	for arg, value := range in.Args {
		in.Args[arg] = scrubbed(value)
	}
}
