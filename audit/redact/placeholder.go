package redact

import "strings"

// PlaceholderMark starts the part of a placeholder that stands for the secret.
// Hexadecimal digits in upper case follow it.
const PlaceholderMark = "MASKED"

// TokenPrefix returns the longest start of value by which an issuer marks its tokens, or "".
func TokenPrefix(value string) (longest string) {
	for i := range tokenShapes {
		shape := &tokenShapes[i]
		isToken := strings.HasPrefix(value, shape.prefix) && len(value) >= len(shape.prefix)+shape.min
		if isToken && len(shape.prefix) > len(longest) {
			longest = shape.prefix
		}
	}
	return longest
}

// IsPlaceholder reports whether text is what lena-exec gives commands in place of a secret.
func IsPlaceholder(text string) bool {
	if !strings.Contains(text, PlaceholderMark) {
		return false
	}
	rest, marked := strings.CutPrefix(text[len(TokenPrefix(text)):], PlaceholderMark)
	return marked && strings.Trim(rest, "0123456789ABCDEF=") == ""
}
