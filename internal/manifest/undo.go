package manifest

import (
	"strconv"
	"strings"
	"time"
)

var undoField = &field{name: "undo", kind: section, doc: "What is kept for `lena-exec undo`.", fields: []*field{
	{
		name:     "max_size",
		kind:     size,
		doc:      "The most that is kept for one workspace, such as 2GiB; 0 switches undo off.",
		mistaken: []string{"size", "max_bytes", "enabled"},
	},
	{name: "keep", kind: duration, doc: "How long it is kept, such as 7d.", mistaken: []string{"max_age", "age"}},
}}

func (b *builder) applyUndo(s Setting) {
	text := strings.ToLower(strings.ReplaceAll(s.text(), " ", ""))
	switch s.Key[1] {
	case "max_size":
		if isZero := strings.TrimRight(text, "kmgtib") == "0"; isZero {
			b.Undo.MaxSize = 0
		} else if b.Undo.MaxSize = b.size(s); b.Undo.MaxSize < 64<<10 {
			b.reject(s, s.Values[0], "is too little to keep anything; add a unit, as in 500MiB, or write 0")
		}
	case "keep":
		const day, maxDays = 24 * time.Hour, 36_500
		days, err := strconv.ParseFloat(strings.TrimSuffix(text, "d"), 64)
		if isInDays := strings.HasSuffix(text, "d") && err == nil; isInDays && days > 0 {
			b.Undo.Keep = time.Duration(min(days, maxDays) * float64(day))
		} else if err == nil {
			b.reject(s, s.Values[0], "is not valid; write a time with its unit, such as 7d or 12h")
		} else {
			b.Undo.Keep = b.duration(s)
		}
	}
}
