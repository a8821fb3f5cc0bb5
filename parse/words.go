package parse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const defaultIFS = " \t\n"

// fieldBuilder builds the fields of words, as bash does after brace expansion.
type fieldBuilder struct {
	in    *interpreter
	whole bool // no splitting and no globs, as in an assignment
	done  []string

	field   []byte
	started bool // there is a field, even if it is empty
	glob    bool
}

// fields forms a command's words.
func (in *interpreter) fields(words []*syntax.Word) []string {
	f := fieldBuilder{in: in, done: make([]string, 0, len(words))}
	for _, word := range words {
		lit, isLiteral := word.Parts[0].(*syntax.Lit)
		if isLiteral && len(word.Parts) == 1 && !strings.ContainsAny(lit.Value, `\{~*?[`) {
			in.spendWords(1)
			in.spendBytes(len(lit.Value))
			f.done = append(f.done, lit.Value)
			continue
		}
		for _, parts := range in.expandBraces(word) {
			f.word(parts, false)
			f.finish()
		}
	}
	return f.done
}

// text forms a word that stays one, such as the value of an assignment.
func (in *interpreter) text(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	f := fieldBuilder{in: in, whole: true}
	f.word(word.Parts, false)
	return string(f.field)
}

func (in *interpreter) quotedText(part syntax.WordPart) string {
	f := fieldBuilder{in: in, whole: true}
	f.part(part, true)
	return string(f.field)
}

func (f *fieldBuilder) word(parts []syntax.WordPart, quoted bool) {
	f.in.descend()
	defer f.in.ascend()
	for i, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok && i == 0 && !quoted {
			f.literal(f.tilde(lit.Value, len(parts) == 1))
			continue
		}
		f.part(part, quoted)
	}
}

// tilde expands a ~ that starts a word or follows NAME=, and returns the rest.
func (f *fieldBuilder) tilde(text string, endsWord bool) string {
	before, after, ok := strings.Cut(text, "~")
	if name, assigns := strings.CutSuffix(before, "="); !ok || (before != "" && (!assigns || !syntax.ValidName(name))) {
		return text
	}
	user := after
	if end := strings.IndexAny(after, "/:"); end >= 0 {
		user = after[:end]
	} else if !endsWord {
		return text
	}
	var home string
	switch {
	case user == "":
		if home = f.in.lookup("HOME"); home == "" {
			home = f.in.standIn("HOME", hole{})
		}
	case user == "+":
		home = f.in.dir()
	case user == "root":
		home = "/root"
	case user == "-" || syntax.ValidName(user):
		home = f.in.standIn("~"+user, hole{})
	default:
		return text
	}
	f.add(before + home)
	return after[len(user):]
}

func (f *fieldBuilder) part(part syntax.WordPart, quoted bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		if quoted {
			f.add(unescape(part.Value, "$`\\\""))
		} else {
			f.literal(part.Value)
		}
	case *syntax.SglQuoted:
		if part.Dollar {
			text, _, _ := strings.Cut(decodeEscapes(part.Value, ansiC), "\x00")
			f.add(text)
		} else {
			f.add(part.Value)
		}
	case *syntax.DblQuoted:
		if len(part.Parts) == 0 {
			f.add("")
		}
		f.word(part.Parts, true)
	case *syntax.ParamExp:
		f.parameter(part, quoted)
	case *syntax.CmdSubst:
		f.expansion(strings.TrimRight(f.in.capture(part.Stmts).String(), "\n"), quoted)
	case *syntax.ProcSubst:
		f.add(f.in.processSubstitution(part))
	case *syntax.ArithmExp:
		f.in.arithmetic(part.X)
		f.add(f.in.fresh())
	case *syntax.ExtGlob:
		f.add(part.Op.String() + part.Pattern.Value + ")")
	}
}

func (f *fieldBuilder) add(text string) {
	f.in.spendBytes(len(text))
	f.field, f.started = append(f.field, text...), true
}

// literal adds text that is outside quotes.
func (f *fieldBuilder) literal(text string) {
	f.in.spendBytes(len(text))
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			if i+1 < len(text) {
				i++
			}
		case '*', '?', '[':
			f.glob = true
		}
		f.field, f.started = append(f.field, text[i]), true
	}
}

// expansion adds the value of a variable or substitution.
func (f *fieldBuilder) expansion(value string, quoted bool) {
	if quoted || f.whole {
		f.add(value)
		return
	}
	f.in.spendBytes(len(value) * 8)
	separators := f.in.separators()
	afterBlank := false // blanks have just ended a field, and join a separator that follows
	for i := range len(value) {
		switch c := value[i]; {
		case c >= 0x80 || strings.IndexByte(separators, c) < 0:
			f.glob = f.glob || c == '*' || c == '?' || c == '['
			f.field, f.started, afterBlank = append(f.field, c), true, false
		case strings.IndexByte(defaultIFS, c) >= 0:
			afterBlank = afterBlank || f.started
			f.finish()
		default:
			f.started, afterBlank = f.started || !afterBlank, false
			f.finish()
		}
	}
}

func (in *interpreter) separators() string {
	if values := in.variable("IFS"); len(values) > 0 {
		return values[0][:min(len(values[0]), 16)]
	}
	return defaultIFS
}

func (f *fieldBuilder) finish() {
	if !f.started {
		return
	}
	f.in.spendWords(1)
	field := string(f.field)
	if f.glob && field != "[" {
		f.in.markPattern(field)
	}
	f.done = append(f.done, field)
	f.field, f.started, f.glob = f.field[:0], false, false
}

func (in *interpreter) markPattern(word string) {
	if in.model.patterns == nil {
		in.model.patterns = map[string]bool{}
	}
	in.model.patterns[word] = true
}

// unescape removes the backslashes that stand before one of the special characters.
func unescape(text, special string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	b := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(special, text[i+1]) >= 0 {
			i++
		}
		b = append(b, text[i])
	}
	return string(b)
}
