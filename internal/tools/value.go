package tools

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Value returns the text of an argument that came as valid JSON. Models send 42
// for "42", and null for an absent value. A list or an object is spelled anew,
// so that an escape such as \u0041 hides no credential.
func Value(raw json.RawMessage) (text string, given bool) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil || value == nil {
		return "", false
	}
	if text, isString := value.(string); isString {
		return text, true
	}
	var spelled strings.Builder
	encoder := json.NewEncoder(&spelled)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what was decoded encodes
	return strings.TrimSuffix(spelled.String(), "\n"), true
}
