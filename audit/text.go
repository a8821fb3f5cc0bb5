package audit

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// byteMark, followed by two hex digits, stands for a byte that JSON cannot
// hold. The mark itself is spelled as its three bytes, so nothing is ambiguous.
const byteMark = "\uFFFD"

// appendString writes text as a JSON string in which nothing can act on a
// terminal, so that even `cat` of the log is safe.
func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for len(text) > 0 {
		plain := 0
		for plain < len(text) && needsNoEscape(text[plain]) {
			plain++
		}
		out, text = append(out, text[:plain]...), text[plain:]
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError:
			for i := range size {
				out = hex.AppendEncode(append(out, byteMark...), []byte{text[i]})
			}
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case strconv.IsPrint(r):
			out = append(out, text[:size]...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = hex.AppendEncode(append(out, `\u`...), []byte{byte(unit >> 8), byte(unit)})
			}
		}
		text = text[size:]
	}
	return append(out, '"')
}

func needsNoEscape(c byte) bool { return c >= ' ' && c <= '~' && c != '"' && c != '\\' }

// Original returns the exact bytes that a string read from the log stands for.
func Original(logged string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(logged, byteMark)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if raw, err := hex.DecodeString(after[:min(2, len(after))]); err == nil && len(raw) == 1 {
			out.Write(raw)
			after = after[2:]
		} else {
			out.WriteString(byteMark)
		}
		logged = after
	}
}

// Printable returns text as one line that is safe for a terminal. Control
// characters, invisible ones, those that reorder text, and bytes that are not
// UTF-8 are spelled out as Go would quote them.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// shorten cuts the middle out of text that is longer than limit, and says so.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := runeStart(text, limit/2), runeStart(text, len(text)-limit/2)
	return text[:head] + "[CUT " + strconv.Itoa(tail-head) + " bytes]" + text[tail:]
}

// runeStart moves an offset back to the start of the character that holds it.
func runeStart(text string, at int) int {
	for back := 0; back < utf8.UTFMax-1 && at > 0 && at < len(text) && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}
