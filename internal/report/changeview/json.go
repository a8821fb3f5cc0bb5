package changeview

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// SafeJSON escapes what JSON allows in a string, but a terminal acts on.
func SafeJSON(text []byte) []byte {
	if !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' }) {
		return text
	}
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil {
		return []byte("null")
	}
	out := make([]byte, 0, compact.Len())
	for _, r := range compact.String() {
		if strconv.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
