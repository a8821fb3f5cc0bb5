package mcpserver

import (
	"bytes"
	"encoding/json"

	"lena-exec/internal/tools"
)

// receiver is a tools.Call.
type receiver interface {
	Add(name, value string)
	Reject(what, hint string)
}

// readArguments goes through the object key by key, since decoding it whole
// would hide a repeated one.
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

		if value[0] == '{' || value[0] == '[' {
			call.Reject("an argument is a list or an object", hint)
		}
		if text, given := tools.Value(value); given {
			call.Add(key.(string), text)
		}
	}
}
