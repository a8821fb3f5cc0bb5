// Package content tells from a file's bytes whether it holds a secret. The path
// policy asks it only about files whose names suggest that they might.
//
// Where it cannot tell, it errs towards a secret.
package content

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Test reports whether a file with this content is a secret.
type Test func(content []byte) bool

// AsText decodes UTF-8, or UTF-16 with a byte order mark. Control characters
// mean some other encoding, in which a credential would go unseen.
func AsText(content []byte) (text string, isText bool) {
	// A search has hundreds of files judged, so the decoder is spared those that it would not change.
	hasMark := len(content) > 0 && content[0] >= 0xef
	if !hasMark && hasControl(content) {
		return "", false
	} else if !hasMark && utf8.Valid(content) {
		return string(content), true
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	return string(decoded), err == nil && !hasControl(decoded)
}

func hasControl(text []byte) bool {
	const escape = 0x1b
	for _, c := range text {
		if isSpace := '\t' <= c && c <= '\r'; c < ' ' && !isSpace && c != escape {
			return true
		}
	}
	return false
}

// secretUnlessText is true of what is not text, holds a private key, or is accepted by holds.
func secretUnlessText(content []byte, holds func(text string) bool) bool {
	text, isText := AsText(content)
	return !isText || hasPrivateKey(text) || holds(text)
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
