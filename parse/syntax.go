package parse

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// SyntaxError is text that cannot be parsed.
type SyntaxError struct {
	Problem string
	Rewrite string // how to say it so that it parses
	Span    Span   // from the fault to the end of its line
}

func (e *SyntaxError) Error() string { return e.Problem }

// parse reads the script itself.
func (in *interpreter) parse(text string) (*source, []*syntax.Stmt, error) {
	var stmts []*syntax.Stmt
	src, err := in.parseWith(text, func(text string) (err error) {
		stmts, err = in.parseStrictly(text)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return src, stmts, nil
}

// parseWith has try parse the script, and each mended form of it, until one will do.
func (in *interpreter) parseWith(text string, try func(string) error) (*source, error) {
	if at := strings.IndexByte(text, 0); at >= 0 {
		return nil, &SyntaxError{
			Problem: "the script holds a NUL byte",
			Rewrite: `write it as \0 in a printf format; if the text is UTF-16, save it as UTF-8`,
			Span:    Span{&source{text: text}, at, at},
		}
	}
	err := in.mendUntilParsed(withoutHoles(text), try)
	src := &source{text: text}
	if err == nil {
		return src, nil
	}
	at, problem := describe(err)
	at = min(at, len(text))
	line, _, _ := strings.Cut(text[at:], "\n")
	return nil, &SyntaxError{problem, rewriteFor(problem), Span{src, at, at + len(line)}}
}

// parseLeniently also takes what bash accepts and the parser alone does not.
// With an error it returns the statements before it, which bash would run.
func (in *interpreter) parseLeniently(text string) (stmts []*syntax.Stmt, err error) {
	err = in.mendUntilParsed(text, func(text string) (err error) {
		stmts, err = in.parseStrictly(text)
		return err
	})
	return stmts, err
}

func (in *interpreter) mendUntilParsed(text string, try func(string) error) error {
	text = asBashReads(text)
	err := try(text)
	for err != nil && in.left.repairs > 0 {
		mended, ok := in.repair(text, err)
		if !ok {
			break
		}
		in.left.repairs -= len(mended) + minRepairCost
		text = mended
		err = try(text)
	}
	return err
}

func (in *interpreter) parseStrictly(text string) (stmts []*syntax.Stmt, firstErr error) {
	if in.parser == nil {
		in.parser = syntax.NewParser(syntax.Variant(syntax.LangBash))
	}
	for stmt, err := range in.parser.StmtsSeq(&shallowReader{in: in, rest: text}) {
		if err == nil {
			stmts = append(stmts, stmt)
		} else if firstErr == nil {
			firstErr = err
		}
	}
	return stmts, firstErr
}

// asBashReads replaces bytes that the parser reads otherwise than bash does,
// keeping every offset. To bash a carriage return is a letter: taken for a
// blank or for part of a line break, it could hide a command in a comment or
// join it to the line before.
func asBashReads(text string) string {
	if rest, ok := strings.CutPrefix(text, "\ufeff"); ok {
		text = "   " + rest
	}
	if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\x00") {
		return text
	}
	b := []byte(text)
	for i := 0; i < len(b); {
		r, width := utf8.DecodeRune(b[i:])
		endsLine := i+1 == len(b) || b[i+1] == '\n'
		isEscaped := i > 0 && b[i-1] == '\\'
		isInvalid := r == utf8.RuneError && width == 1
		isStrayReturn := r == '\r' && (!endsLine || isEscaped)
		if isInvalid || isStrayReturn {
			b[i] = '_'
		}
		i += width
	}
	return string(b)
}

func describe(err error) (offset int, problem string) {
	if e, ok := errors.AsType[syntax.ParseError](err); ok {
		return int(e.Pos.Offset()), e.Text
	}
	if e, ok := errors.AsType[syntax.LangError](err); ok {
		return int(e.Pos.Offset()), "bash has no " + e.Feature
	}
	return 0, err.Error()
}

// repair returns text that means the same to the model and parses further.
func (in *interpreter) repair(text string, err error) (string, bool) {
	at, problem := describe(err)
	at = min(at, len(text))
	if quoted, ok := strings.CutPrefix(problem, "unclosed here-document "); ok {
		// Bash warns, and takes the end of the script for the delimiter.
		delimiter, err := strconv.Unquote(quoted)
		if ending := "\n" + delimiter + "\n"; err == nil && !strings.HasSuffix(text, ending+ending) {
			return text + ending, true
		}
	}
	// Bash parses the inside of these only when it expands them, and a mistake
	// there costs a message, not the script. Markdown and JavaScript in double
	// quotes or in a here-document are the usual cause.
	for _, pair := range [...][2]string{{"`", "`"}, {"${", "}"}, {"((", "))"}, {"$[", "]"}} {
		if open, end, ok := in.enclosing(text, at, pair[0], pair[1]); ok {
			if mended, ok := blank(text, open, end); ok {
				return mended, true
			}
		}
	}
	if mended, ok := blankSubscript(text, at); ok {
		return mended, true
	}
	// Bash reads "((a); (b))" as two subshells once it fails as arithmetic.
	if open := strings.LastIndex(text[:min(at+2, len(text))], "(("); open >= 0 && in.opens(text, open+2) {
		if strings.Contains(text, strings.Repeat("(", MaxNesting+1)) {
			in.exceed("nesting", MaxNesting, "levels")
		}
		in.left.repairs -= deepRepairCost
		return text[:open+1] + " " + text[open+1:], true
	}
	return text, false
}

// blankSubscript mends the key of an associative array, as in m[src/a.py],
// which the parser takes for arithmetic.
func blankSubscript(text string, at int) (string, bool) {
	inKey := func(r rune) bool {
		return r >= utf8.RuneSelf || isNameByte(byte(r)) || strings.ContainsRune(" ./:,+-=%~^*", r)
	}
	cut := min(at+1, len(text))
	before, after := strings.TrimRightFunc(text[:cut], inKey), strings.TrimLeftFunc(text[cut:], inKey)
	if !strings.HasSuffix(before, "[") || !strings.HasPrefix(after, "]") {
		return text, false
	}
	mended := before + strings.Repeat("_", len(text)-len(before)-len(after)) + after
	return mended, mended != text
}

// enclosing finds the bracketed stretch around an offset.
func (in *interpreter) enclosing(text string, at int, opener, closer string) (open, end int, ok bool) {
	for before, tries := min(at+len(opener), len(text)), 0; tries < 2; before, tries = open, tries+1 {
		if open = strings.LastIndex(text[:before], opener); open < 0 {
			break
		}
		inside := open + len(opener)
		end = closing(text, inside, opener, closer)
		if end > at && in.opens(text, inside) {
			return open, end, true
		}
	}
	return 0, 0, false
}

// closing returns the offset after the closer that matches, or -1.
func closing(text string, from int, opener, closer string) int {
	depth := 0
	for i := from; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case depth == 0 && strings.HasPrefix(text[i:], closer):
			return i + len(closer)
		case text[i] == closer[0]:
			if depth--; depth < 0 {
				return -1
			}
		case text[i] == opener[len(opener)-1]:
			depth++
		}
	}
	return -1
}

// opens reports whether the bracket that ends at an offset is one to the
// parser, and not quoted text or the closing one of a pair.
func (in *interpreter) opens(text string, end int) bool {
	in.left.repairs -= end
	_, err := in.parseStrictly(text[:end])
	if err == nil {
		return false
	}
	at, _ := describe(err)
	return at >= end-len("$((")
}

// blank replaces a bracketed stretch by one of the same length whose value is
// as unknown. It leaves alone a stretch in which a command could hide.
func blank(text string, open, end int) (string, bool) {
	old := text[open:end]
	if old[0] != '`' && (strings.Contains(old[1:], "$(") || strings.Contains(old, "`")) {
		return text, false
	}
	var stand string
	switch old[0] {
	case '`':
		// Bash runs the whole lines that come before the mistake.
		if _, rest, ok := strings.Cut(old, "\n"); ok && strings.Contains(rest, "`") && wholeLine(old[1:]) {
			kept := len(old) - len(rest)
			stand = old[:kept] + strings.Repeat(" ", len(rest)-1) + "`"
		} else {
			stand = "`" + strings.Repeat("_", len(old)-2) + "`"
		}
	case '(':
		stand = "((" + strings.Repeat("0", len(old)-4) + "))"
	default:
		stand = "$?" + strings.Repeat("_", len(old)-2)
	}
	return text[:open] + stand + text[end:], stand != old
}

func wholeLine(text string) bool {
	line, _, _ := strings.Cut(text, "\n")
	_, err := syntax.NewParser().Parse(strings.NewReader(line[:min(len(line), 1024)]), "")
	return err == nil
}

func rewriteFor(problem string) string {
	has := func(text string) bool { return strings.Contains(problem, text) }
	switch {
	case has("closing quote"):
		return `close the quote; write an apostrophe inside single quotes as '\'', ` +
			`or pass long text in a here-document (<<'EOF')`
	case has("here-document"):
		return "end the here-document with its delimiter, alone on a line and not indented"
	case has("must end with"), has("without matching"):
		return "add the missing closer, after a semicolon or on a line of its own"
	case has("(") || has(")"):
		return `quote words that hold parentheses, as in 'f(x)' or \( ... \)`
	case has("<") || has(">"):
		return "name a file after the redirection, or quote text that holds < or >"
	}
	return "correct it, or put text that is not meant for the shell in single quotes or a here-document (<<'EOF')"
}
