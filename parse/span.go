package parse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// source is shell text: the script, or code that is found inside it.
type source struct {
	text   string
	nested bool
	parent Span // the command that runs nested code
}

// Span is a stretch of the script, or of code inside it.
type Span struct {
	src        *source
	start, end int
}

func (in *interpreter) spanOf(node syntax.Node) Span { return in.between(node.Pos(), node.End()) }

func (in *interpreter) between(from, to syntax.Pos) Span {
	start := min(int(from.Offset()), len(in.src.text))
	return Span{in.src, start, min(max(int(to.Offset()), start), len(in.src.text))}
}

// Text returns the words as they are written.
func (s Span) Text() string {
	if s.src == nil {
		return ""
	}
	return s.src.text[s.start:s.end]
}

// Position returns the line and column in the script, from 1 and in bytes.
// Nested code that is not spelled out there has the position of the command
// that runs it. Without a script both are 0.
func (s Span) Position() (line, column int) {
	for s.src != nil && s.src.nested {
		outer := s.src.parent
		if outer.src != nil {
			if i := strings.Index(outer.src.text[outer.start:], s.Text()); i >= 0 {
				outer.start, outer.end = outer.start+i, outer.start+i+len(s.Text())
			}
		}
		s = outer
	}
	if s.src == nil {
		return 0, 0
	}
	before := s.src.text[:s.start]
	return 1 + strings.Count(before, "\n"), len(before) - strings.LastIndexByte(before, '\n')
}

// Join returns the stretch that covers both spans, or s if they lie in different texts.
func (s Span) Join(other Span) Span {
	if s.src != other.src {
		return s
	}
	return Span{s.src, min(s.start, other.start), max(s.end, other.end)}
}

// Precedes reports whether s ends before other starts, in the same text.
func (s Span) Precedes(other Span) bool { return s.src == other.src && s.end <= other.start }
