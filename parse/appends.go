package parse

import (
	"slices"
	"strings"
)

// A script may add to one variable thousands of times. If each step copied the
// value, the work would grow with the square. So the latest value is kept with room
// to spare. Bindings see only its start, which never changes.

// appendElements returns the array name, which holds old, with more at its end.
func (in *interpreter) appendElements(name string, old, more []string) []string {
	const elementSize = 16
	array := in.growingArrays[name]
	if isLatest := len(old) > 0 && len(array) == len(old) && &array[0] == &old[0]; !isLatest {
		in.spendBytes(len(old) * elementSize)
		array = slices.Clone(old)
	}
	if in.growingArrays == nil {
		in.growingArrays = map[string][]string{}
	}
	in.spendBytes(len(more) * elementSize)
	array = append(array, more...)
	in.growingArrays[name] = array
	return slices.Clip(array)
}

// appendText returns the variable name, which holds old, with more at its end.
func (in *interpreter) appendText(name, old, more string) string {
	text := in.growingTexts[name]
	if text == nil || text.String() != old {
		in.spendBytes(len(old))
		text = &strings.Builder{}
		text.WriteString(old)
	}
	if in.growingTexts == nil {
		in.growingTexts = map[string]*strings.Builder{}
	}
	in.spendBytes(len(more))
	text.WriteString(more)
	in.growingTexts[name] = text
	return text.String()
}
