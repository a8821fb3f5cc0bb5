package parse

import (
	"fmt"
	"io"
	"runtime"
)

// Limits on a script. Below them, work grows in step with its length.
const (
	MaxSize    = 4 << 20 // bytes
	MaxNesting = 200     // levels of groups, substitutions, wrappers and code in code

	// What expansions, function calls and nested code may add to what is written.
	MaxAddedCommands = 20_000
	MaxAddedWords    = 200_000
	MaxAddedBytes    = 16 << 20
	MaxAddedCode     = 512 << 10  // bytes that are parsed
	MaxBraceWords    = 10_000_000 // from one word; long sequences are sampled, not built
)

// MaxPath is the length past which a path is not followed, but left unknown.
const MaxPath = 512

// repairBudget is how many bytes may be parsed again to mend what only bash
// accepts. When it is spent, the mistake in hand is reported.
const (
	repairBudget  = 2 << 20
	minRepairCost = 1 << 10
	// A run of parentheses is mended one at a time, and is slow to parse for its length.
	deepRepairCost = 32 << 10
)

// LimitError says that a script is past one of the limits.
type LimitError struct {
	Limit string // "size", "nesting" or "expansion"
	Max   int
	Unit  string
	Span  Span
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the command is past the %s limit of %d %s", e.Limit, e.Max, e.Unit)
}

// budget is what is left of the limits.
type budget struct {
	commands, words, bytes, code int
	repairs                      int
	depth                        int
}

// newBudget makes room for what a script of this size spells out, and for
// running all of it as nested code a few times, as under a client's wrapper.
func newBudget(size int) budget {
	return budget{
		commands: MaxAddedCommands + size,
		words:    MaxAddedWords + size,
		bytes:    MaxAddedBytes + 32*size,
		repairs:  repairBudget + size,
		code:     MaxAddedCode + 4*size,
	}
}

// exceed abandons the model, from any depth; catchLimit turns that into an error.
func (in *interpreter) exceed(limit string, most int, unit string) {
	panic(&LimitError{Limit: limit, Max: most, Unit: unit, Span: in.span})
}

func catchLimit(err *error) {
	switch r := recover().(type) {
	case nil:
	case *LimitError:
		*err = r
	default:
		panic(r)
	}
}

func (in *interpreter) spendCommand() {
	if in.left.commands--; in.left.commands < 0 {
		in.exceed("expansion", MaxAddedCommands, "added commands")
	}
}

func (in *interpreter) spendWords(n int) {
	if in.left.words -= n; in.left.words < 0 {
		in.exceed("expansion", MaxAddedWords, "added words")
	}
}

func (in *interpreter) spendBytes(n int) {
	if in.left.bytes -= n; in.left.bytes < 0 {
		in.exceed("expansion", MaxAddedBytes, "added bytes")
	}
}

// spendSteps pays for work that is as slow, step for step, as parsing a byte of code.
func (in *interpreter) spendSteps(n int) {
	if in.left.code -= n; in.left.code < 0 {
		in.exceed("expansion", MaxAddedCode, "added bytes of code")
	}
}

func (in *interpreter) descend() {
	if in.left.depth++; in.left.depth > MaxNesting {
		in.exceed("nesting", MaxNesting, "levels")
	}
}

func (in *interpreter) ascend() { in.left.depth-- }

// shallowReader feeds the parser, which recurses without bound. The parser
// reads a kilobyte at a time, so the depth of the stack at each read tells how
// deeply the text nests, with no second lexer that could disagree with it.
type shallowReader struct {
	in   *interpreter
	rest string
	read int
}

// framesPerLevel is more than the parser or the interpreter uses for any construct.
const framesPerLevel = 40

func (r *shallowReader) Read(p []byte) (int, error) {
	if r.rest == "" {
		return 0, io.EOF
	}
	var frame [1]uintptr
	if r.read++; r.read > 1 && runtime.Callers(MaxNesting*framesPerLevel, frame[:]) > 0 {
		r.in.exceed("nesting", MaxNesting, "levels")
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
