// Package redact recognises credentials: by a known value, by the shape that
// their issuer gives them, or by the name that stands before them. It finds
// the usual ones, not every secret.
package redact

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
)

// Mark stands where a secret was.
const Mark = "[REDACTED]"

const (
	// Shorter values say nothing, and would be found everywhere.
	minWithheld = 4
	// A value shorter than this is recognised only as a whole word, and only as it is.
	minDistinctive = 8
)

// Redactor removes secrets from text. A nil Redactor knows no withheld values,
// but still removes what looks like a credential.
type Redactor struct {
	spellings []string
}

// New returns a Redactor for the given values, which it also
// recognises in base64, hex, URL and shell spelling.
func New(withheldValues []string) *Redactor {
	r := &Redactor{}
	for _, value := range withheldValues {
		value = strings.TrimSpace(value)
		if len(value) < minWithheld || isSetting(value) || IsPlaceholder(value) {
			continue
		}
		r.add(value)
		if len(value) < minDistinctive {
			continue
		}
		r.add(hex.EncodeToString([]byte(value)))
		r.add(url.QueryEscape(value))
		r.add(url.PathEscape(value))
		r.add(strings.ReplaceAll(value, "'", `'\''`))
		for _, encoded := range InBase64(value) {
			r.add(encoded)
		}
	}
	return r
}

// InBase64 returns the characters that depend on value alone in the base64 of a
// longer text. They differ by where in a group of three bytes the value starts.
func InBase64(value string) (spellings []string) {
	for shift := range 3 {
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, shift, shift+len(value)), value...))
		encoded = encoded[(shift*8+5)/6 : (shift+len(value))*8/6]
		forURLs := strings.ReplaceAll(strings.ReplaceAll(encoded, "+", "-"), "/", "_")
		spellings = append(spellings, encoded, forURLs)
	}
	return spellings
}

func (r *Redactor) add(spelling string) {
	if !slices.Contains(r.spellings[max(0, len(r.spellings)-4):], spelling) {
		r.spellings = append(r.spellings, spelling)
	}
}

// isSetting reports whether a value only switches something on or off.
func isSetting(value string) bool {
	if len(value) > len("disabled") {
		return false
	}
	switch strings.ToLower(value) {
	case "0", "1", "on", "off", "yes", "no", "true", "false", "none", "null", "nil", "auto", "enabled", "disabled":
		return true
	}
	return false
}

// Text returns text with each secret replaced by Mark.
func (r *Redactor) Text(text string) string { return r.TextFrom(text, 0) }

// Contains reports whether text holds a withheld value.
func (r *Redactor) Contains(text string) bool { return len(r.findWithheld(text)) > 0 }

// ContainsDistinctive is Contains for text that was decoded on a guess. It
// ignores values so short that they would turn up in such noise by chance.
func (r *Redactor) ContainsDistinctive(text string) bool {
	return slices.ContainsFunc(r.findWithheld(text), func(s span) bool { return s.end-s.start >= minDistinctive })
}

// LooksLikeCredential reports whether a value holds a well-known kind of
// token, a private key, or a password in a URL, header, flag or setting.
func LooksLikeCredential(value string) bool {
	s := search{text: value, classifying: true}
	return len(s.run()) > 0
}

// Find returns the credentials that Text would recognise with no withheld values.
func Find(text string) (secrets []string) {
	s := search{text: text}
	for _, secret := range s.run() {
		secrets = append(secrets, text[secret.start:secret.end])
	}
	return secrets
}

// Argument redacts a tool's argument, whose name alone may say that it is secret.
func (r *Redactor) Argument(name, value string) string {
	if kindOfName(name) != plainName && value != "" && !isSetting(value) && !isPath(value) {
		return Mark
	}
	return r.Text(value)
}

// span is the place of a secret in a text.
type span struct{ start, end int }

// TextFrom is Text for the part from an offset on. It searches all of text, so a secret across the cut is found.
func (r *Redactor) TextFrom(text string, from int) string {
	s := search{text: text, found: r.findWithheld(text)}
	secrets := s.run()
	if len(secrets) == 0 {
		return text[from:]
	}
	slices.SortFunc(secrets, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	for _, secret := range secrets {
		if secret.end <= from {
			continue
		}
		if secret.start > from || out.Len() == 0 {
			out.WriteString(text[from:max(from, secret.start)])
			out.WriteString(Mark)
		}
		from = secret.end
	}
	out.WriteString(text[from:])
	return out.String()
}

func (r *Redactor) findWithheld(text string) (found []span) {
	if r == nil {
		return nil
	}
	for _, spelling := range r.spellings {
		for from := 0; ; {
			at := strings.Index(text[from:], spelling)
			if at < 0 {
				break
			}
			start, end := from+at, from+at+len(spelling)
			if len(spelling) >= minDistinctive || (!isAlnum(byteAt(text, start-1)) && !isAlnum(byteAt(text, end))) {
				found = append(found, span{start, end})
			}
			from = end
		}
	}
	return found
}
