package parse

import (
	"cmp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxWholeTree is the longest script whose syntax tree, at some 100 times its size, is kept whole.
const maxWholeTree = 256 << 10

// walkInPieces parses a script twice: to see that it can be parsed, and then to
// walk each statement and let go of it.
func (in *interpreter) walkInPieces(script string) (err error) {
	parser := syntax.NewParser(syntax.Variant(syntax.LangBash)) // in.parser serves nested code meanwhile
	var text string
	in.src, err = in.parseWith(script, func(mended string) (firstErr error) {
		text = mended
		for _, err := range parser.StmtsSeq(&shallowReader{in: in, rest: text}) {
			firstErr = cmp.Or(firstErr, err)
		}
		return firstErr
	})
	if err != nil {
		return err
	}
	// A here-document's body is filled in only when the parser reaches the end of the line.
	mayAwaitBody := strings.Count(text, "<") > 1
	var held []*syntax.Stmt
	for stmt, err := range parser.StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			return err
		}
		if !mayAwaitBody || endsLine(text[:stmt.Pos().Offset()]) {
			in.statements(held)
			held = held[:0]
		}
		held = append(held, stmt)
	}
	in.statements(held)
	return nil
}

// endsLine reports whether text ends with a line break that no backslash continues, and perhaps blanks.
func endsLine(text string) bool {
	before, found := strings.CutSuffix(strings.TrimRight(text, " \t"), "\n")
	return found && !strings.HasSuffix(strings.TrimSuffix(before, "\r"), `\`)
}
