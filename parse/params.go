package parse

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// parameter adds $name or ${...}.
func (f *fieldBuilder) parameter(exp *syntax.ParamExp, quoted bool) {
	if exp.Param == nil || exp.Names != 0 {
		f.add(f.in.fresh())
		return
	}
	in, name := f.in, exp.Param.Value
	values, list := in.elements(name, exp.Index)
	if exp.Excl {
		if name = strings.Join(values, ""); list != "" || !syntax.ValidName(name) {
			f.add(in.derive(name))
			return
		}
		values = in.variable(name)
		values = values[:min(len(values), 1)]
	}
	if exp.Exp != nil && f.alternative(exp, values, quoted) {
		return
	}
	// A file that was sourced may have set it, so it is not taken for empty.
	if len(values) == 0 && syntax.ValidName(name) && !in.bindings[name].exists {
		values = []string{in.standIn(name, hole{unset: true})}
	}
	values = in.operate(exp, values, list != "")
	switch {
	case list == "" || exp.Length || f.whole:
		f.expansion(strings.Join(values, " "), quoted)
	case list == "*" && quoted:
		separators := in.separators()
		f.add(strings.Join(values, separators[:min(len(separators), 1)]))
	default:
		for i, value := range values {
			if i > 0 {
				f.finish()
			}
			f.expansion(value, quoted)
		}
	}
}

// elements returns what a name and subscript select; list is "@" or "*" if that is all of an array.
func (in *interpreter) elements(name string, index syntax.ArithmExpr) (values []string, list string) {
	params := in.bindings[paramsKey].values
	switch name {
	case "@", "*":
		in.spendBytes(len(params))
		return params, name
	case "#":
		return []string{strconv.Itoa(len(params))}, ""
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		return params[min(n-1, len(params)):min(n, len(params))], ""
	}
	values = in.variable(name)
	if index == nil {
		return values[:min(len(values), 1)], ""
	}
	in.spendBytes(len(values))
	if word, ok := index.(*syntax.Word); ok && OneOf(word.Lit(), "@ *") {
		return values, word.Lit()
	}
	if n, ok := in.number(index); ok && n >= 0 && n < len(values) && Known(values[0]) {
		return values[n : n+1], ""
	}
	all := strings.Join(values, "")
	in.spendBytes(len(all))
	return []string{in.derive(all)}, ""
}

// number returns the value of an expression that is a plain integer.
func (in *interpreter) number(expr syntax.ArithmExpr) (int, bool) {
	sign := 1
	if minus, ok := expr.(*syntax.UnaryArithm); ok && minus.Op == syntax.Minus {
		sign, expr = -1, minus.X
	}
	word, ok := expr.(*syntax.Word)
	if !ok {
		in.arithmetic(expr)
		return 0, false
	}
	n, err := strconv.ParseInt(in.text(word), 10, 32)
	return sign * int(n), err == nil
}

// alternative handles ${name:-word} and its kin, and reports whether the word took the value's place.
func (f *fieldBuilder) alternative(exp *syntax.ParamExp, values []string, quoted bool) bool {
	op, word := exp.Exp.Op.String(), exp.Exp.Word
	missing := len(values) == 0 || (op[0] == ':' && len(values) == 1 && values[0] == "")
	switch kind := strings.TrimPrefix(op, ":"); {
	case kind == "=" && missing:
		value := f.in.text(word)
		f.in.set(exp.Param.Value, value)
		f.expansion(value, quoted)
	case kind == "-" && missing, kind == "+" && !missing:
		f.expansion("", quoted)
		if word != nil {
			f.substitute(word, quoted)
		}
	case kind == "+":
		f.expansion("", quoted)
	case kind == "-" || kind == "=" || kind == "?":
		if missing || !Known(values[0]) {
			f.in.text(word) // its substitutions may run
		}
		return false
	default:
		return false
	}
	return true
}

// substitute adds the word of ${name:-word}, whose bare text is split like a value.
func (f *fieldBuilder) substitute(word *syntax.Word, quoted bool) {
	f.in.descend()
	defer f.in.ascend()
	for i, part := range word.Parts {
		switch lit, ok := part.(*syntax.Lit); {
		case !ok || quoted || strings.Contains(lit.Value, `\`):
			f.part(part, quoted)
		case i == 0:
			f.expansion(f.tilde(lit.Value, len(word.Parts) == 1), false)
		default:
			f.expansion(lit.Value, false)
		}
	}
}

// operate applies the operators that compute a new value from the old.
func (in *interpreter) operate(exp *syntax.ParamExp, values []string, list bool) []string {
	var edit func(string) (string, bool)
	switch {
	case exp.Length:
		return []string{in.fresh()}
	case exp.Slice != nil:
		return in.slice(exp, values, list)
	case exp.Repl != nil:
		edit = replacer(in.text(exp.Repl.Orig), in.text(exp.Repl.With), exp.Repl.All)
	case exp.Exp != nil && !strings.ContainsAny(exp.Exp.Op.String(), "-+=?"):
		edit = editor(exp.Exp.Op.String(), in.text(exp.Exp.Word))
	default:
		return values
	}
	edited := slices.Clone(values)
	for i, value := range values {
		in.spendBytes(len(value) * 8)
		var ok bool
		if edited[i], ok = edit(value); !ok {
			edited[i] = in.derive(value)
		}
	}
	return edited
}

func (in *interpreter) slice(exp *syntax.ParamExp, values []string, list bool) []string {
	offset, known := in.number(exp.Slice.Offset)
	length := MaxSize
	if exp.Slice.Length != nil {
		var ok bool
		length, ok = in.number(exp.Slice.Length)
		known = known && ok
	}
	bounds := func(size int) (int, int) {
		from := min(offset, size)
		if from < 0 {
			if from += size; from < 0 {
				return 0, 0
			}
		}
		if length < 0 {
			return from, max(from, size+length)
		}
		return from, min(size, from+length)
	}
	text := strings.Join(values, "")
	in.spendBytes(len(text) * 8)
	switch {
	case known && list:
		if exp.Index == nil {
			values = slices.Concat([]string{in.get("0")}, values)
		}
		from, to := bounds(len(values))
		return values[from:to]
	case known && Known(text):
		runes := []rune(text)
		from, to := bounds(len(runes))
		return []string{string(runes[from:to])}
	}
	return []string{in.derive(text)}
}

// maxEdited bounds the text that is matched against a pattern at each of its offsets.
const maxEdited = 512

func replacer(old, with string, all bool) func(string) (string, bool) {
	return func(value string) (string, bool) {
		isPlainText := old != "" && !strings.ContainsAny(old, `*?[#%`) && !strings.Contains(with, "&")
		if !isPlainText || !Known(value+old) || max(len(value), len(with)) > maxEdited {
			return "", false
		}
		if all {
			return strings.ReplaceAll(value, old, with), true
		}
		return strings.Replace(value, old, with, 1), true
	}
}

func editor(op, pattern string) func(string) (string, bool) {
	return func(value string) (string, bool) {
		switch {
		case op == "##" && pattern == "*/":
			return value[strings.LastIndexByte(value, '/')+1:], true
		case !Known(value+pattern) || len(value) > maxEdited || len(pattern) > 64:
		case op == "^^" && pattern == "":
			return strings.ToUpper(value), true
		case op == ",," && pattern == "":
			return strings.ToLower(value), true
		case op[0] == '#' || op[0] == '%':
			return trim(value, pattern, op), true
		}
		return "", false
	}
}

// trim removes the shortest or longest prefix or suffix that matches.
func trim(value, pattern, op string) string {
	for n := range len(value) + 1 {
		if len(op) == 2 {
			n = len(value) - n
		}
		removed, kept := value[:n], value[n:]
		if op[0] == '%' {
			kept, removed = value[:len(value)-n], value[len(value)-n:]
		}
		if utf8.ValidString(removed) && Match(pattern, removed) {
			return kept
		}
	}
	return value
}

// Match reports whether text matches a shell pattern in which a slash is an ordinary character.
func Match(pattern, text string) bool {
	hide := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	ok, _ := path.Match(hide(strings.ReplaceAll(pattern, "[!", "[^")), hide(text))
	return ok
}
