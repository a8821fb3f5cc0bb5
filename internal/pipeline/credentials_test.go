package pipeline

import (
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lena-exec/audit/redact"
)

const secret = "dummy~CANARY?value>0123456789"

func spellings(text string) map[string]string {
	raw, backwards := []byte(text), []byte(text)
	slices.Reverse(backwards)
	standard := base64.StdEncoding.EncodeToString(raw)
	return map[string]string{
		"plain":            text,
		"spaced out":       strings.Join(strings.Split(text, ""), " "),
		"zero-width":       strings.Join(strings.Split(text, ""), "\u200b"),
		"backwards":        string(backwards),
		"rot13":            strings.Map(rot13, text),
		"base64":           standard,
		"base64, wrapped":  standard[:16] + "\r\n" + standard[16:],
		"base64, quoted":   "> " + standard[:16] + "\n> " + standard[16:],
		"base64 for URLs":  base64.RawURLEncoding.EncodeToString(raw),
		"base64 twice":     base64.StdEncoding.EncodeToString([]byte(standard)),
		"base32":           base32.StdEncoding.EncodeToString(raw),
		"hex in capitals":  fmt.Sprintf("%X", raw),
		"hex with colons":  strings.ReplaceAll(fmt.Sprintf("% x", raw), " ", ":"),
		"hex as a C array": fmt.Sprintf("% #x", raw),
		"percent":          "%" + strings.ReplaceAll(fmt.Sprintf("% X", raw), " ", "%"),
	}
}

func TestCredentialInCommonSpellings(t *testing.T) {
	redactor := redact.New([]string{secret})
	for shift := range 5 {
		for name, spelling := range spellings("TOKEN"[:shift] + secret) {
			if !holdsCredential(redactor, "100% Found: "[shift:]+spelling+" there") {
				t.Errorf("%s, shifted by %d, got through: %s", name, shift, spelling)
			}
		}
	}
	for name, spelling := range spellings("dummy~CANARY?other>0123456789") {
		if holdsCredential(redactor, spelling) {
			t.Errorf("another value in %s was taken for the credential", name)
		}
	}
}

// Decoding ordinary text gives noise, in which a short value would turn up by chance.
func TestShortCredentialIsFoundOnlyAsItIs(t *testing.T) {
	redactor := redact.New([]string{"live"})
	for text, want := range map[string]bool{"the word is live": true, "evil": false, "li ve": false, "alive": false} {
		if holdsCredential(redactor, text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func FuzzHoldsCredential(f *testing.F) {
	f.Add("%", "=%4")
	redactor := redact.New([]string{secret})
	f.Fuzz(func(t *testing.T, before, after string) {
		holdsCredential(redactor, before+after)
		if !holdsCredential(redactor, before+secret+after) {
			t.Error("the credential got through")
		}
	})
}
