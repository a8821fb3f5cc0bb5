package mcpserver

import (
	"bytes"
	"encoding/json"
)

// receiver is a tools.Call.
type receiver interface {
	Add(name, value string)
	Reject(what, hint string)
}

// readArguments goes through the object key by key, since decoding it whole
// would hide a repeated one. Models send 42 for "42", and null for an absent value.
func readArguments(raw json.RawMessage, call receiver) {
	const hint = "give an object whose values are strings"
	if len(raw) == 0 || string(raw) == "null" {
		return
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if opening, _ := decoder.Token(); opening != json.Delim('{') || !json.Valid(raw) {
		call.Reject("the arguments are not an object", hint)
		return
	}
	for decoder.More() {
		// Neither step can fail on valid JSON.
		key, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)

		text := string(value)
		switch value[0] {
		case 'n':
			continue
		case '"':
			_ = json.Unmarshal(value, &text)
		case '{', '[':
			call.Reject("an argument is a list or an object", hint)
		}
		call.Add(key.(string), text)
	}
}
