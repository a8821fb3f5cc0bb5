// Package content tells from a file's bytes whether it holds a secret. The path
// policy asks it only about files whose names suggest that they might.
//
// Where it cannot tell, it errs towards a secret.
package content

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Test reports whether a file with this content is a secret.
type Test func(content []byte) bool

// AsText decodes UTF-8, or UTF-16 with a byte order mark. Control characters
// mean some other encoding, in which a credential would go unseen.
func AsText(content []byte) (text string, isText bool) {
	if isPlainASCII(content) {
		return string(content), true // a search has hundreds of files judged, and decoding was most of that
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	isControl := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\v\f\r\x1b", r) }
	return string(decoded), err == nil && !bytes.ContainsFunc(decoded, isControl)
}

func isPlainASCII(content []byte) bool {
	for _, c := range content {
		if isPrintable := c-' ' < 0x80-' '; !isPrintable && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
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
