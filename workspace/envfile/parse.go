// Package envfile reads environment files such as .env, and makes stand-ins for
// them: the same keys, with a placeholder for each value that could be a secret.
//
// Loaders disagree on odd lines. Where they do, this package takes more for a
// value and less for a name, since names reach the stand-in as they are.
package envfile

import (
	"slices"
	"strings"

	"lena-exec/audit/redact"
	"lena-exec/workspace/content"
)

// MaxSize is the largest file that gets a stand-in.
const MaxSize = 1 << 20

// Variable is one assignment.
type Variable struct {
	Name, Value string

	exported bool
	spelling string // the value as the file has it, with its quotes
}

// Parse returns a file's assignments in order. It passes over comments and stray lines.
func Parse(file []byte) []Variable {
	variables, _ := parse(file)
	return variables
}

// Lookup returns the last value that the file gives to name.
func Lookup(file []byte, name string) (value string, found bool) {
	for _, v := range slices.Backward(Parse(file)) {
		if v.Name == name {
			return v.Value, true
		}
	}
	return "", false
}

// parse also says what kept it from reading to the end, if anything did.
func parse(file []byte) (variables []Variable, problem string) {
	text, isText := content.AsText(file)
	if !isText {
		return nil, "it is not text in UTF-8 or UTF-16"
	}
	rest := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for rest != "" {
		rest = strings.TrimLeft(rest, " \t\n\u00a0\ufeff")
		v, afterSign, isAssignment := cutName(rest)
		if !isAssignment {
			rest = skipStray(rest)
			continue
		}
		var isClosed bool
		v.spelling, rest, isClosed = cutValue(afterSign)
		v.Value = unquote(v.spelling)
		if !isPlausibleName(v) {
			continue
		}
		if variables = append(variables, v); !isClosed {
			problem = "the value of " + v.Name + " is never closed"
		}
	}
	return variables, problem
}

// cutName reads "NAME=", "export NAME =" or, as Node's and Ruby's loaders do, "NAME: ".
func cutName(text string) (v Variable, rest string, isAssignment bool) {
	if after, found := strings.CutPrefix(text, "export"); found && after != strings.TrimLeft(after, blank) {
		text, v.exported = strings.TrimLeft(after, blank), true
	}
	rest = strings.TrimLeft(text, letters+digits+"_.-")
	v.Name = text[:len(text)-len(rest)]
	rest, isAssignment = strings.CutPrefix(strings.TrimLeft(rest, blank), "=")
	if !isAssignment && v.Name == strings.ToUpper(v.Name) {
		rest, isAssignment = strings.CutPrefix(rest, ": ")
	}
	return v, rest, isAssignment && v.Name != "" && consistsOf(v.Name[:1], letters+"_")
}

const (
	blank   = " \t"
	digits  = "0123456789"
	lower   = "abcdefghijklmnopqrstuvwxyz"
	upper   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letters = lower + upper
	quotes  = "\"'`"
)

func consistsOf(text, alphabet string) bool { return strings.Trim(text, alphabet) == "" }

// isPlausibleName is false of a pasted token, and of a line of base64, whose padding looks like an assignment.
func isPlausibleName(v Variable) bool {
	const longestWord = 40
	isLong := func(word string) bool { return len(word) > longestWord }
	words := strings.FieldsFunc(v.Name, func(r rune) bool { return r == '_' || r == '.' || r == '-' })
	if redact.LooksLikeCredential(v.Name) || slices.ContainsFunc(words, isLong) {
		return false
	}
	if !consistsOf(v.spelling, "=") {
		return true
	}
	isOneCase := v.Name == strings.ToUpper(v.Name) || v.Name == strings.ToLower(v.Name)
	hasWords := consistsOf(v.Name, letters+"_.") && strings.ContainsAny(v.Name, "_.")
	looksEncoded := len(words) == 1 && strings.ContainsAny(strings.TrimRight(v.Name, digits), digits)
	return v.spelling == "" && (isOneCase || hasWords) && !looksEncoded
}

// skipStray passes over a line that assigns nothing, and any block that it opens.
func skipStray(text string) (rest string) {
	line, rest, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(line, "#") {
		return rest
	}
	if _, value, found := strings.Cut(line, "="); found { // such as `declare -x NAME="...`
		_, rest, _ = cutValue(text[len(line)-len(value):])
		return rest
	}
	_, rest, _ = cutBare(text)
	return rest
}

// cutValue takes a value off the text after the sign. One that is never closed takes all that follows.
func cutValue(text string) (spelling, rest string, isClosed bool) {
	value := strings.TrimLeft(text, blank)
	switch {
	case value != text && strings.HasPrefix(value, "#"):
		_, rest, _ = strings.Cut(value, "\n")
		return "", rest, true
	case strings.HasPrefix(value, "$'"):
		return cutQuoted(value[1:])
	case value != "" && consistsOf(value[:1], quotes):
		return cutQuoted(value)
	}
	return cutBare(value)
}

// cutQuoted ends a value only at a quote that ends its line, so that one within
// the value, as in pasted JSON, does not turn the lines after it into names.
func cutQuoted(text string) (spelling, rest string, isClosed bool) {
	quote := text[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(text, triple) {
		quote = triple
	}
	count, onFirstLine := 1, true
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\' && (quote != "'" || !strings.HasPrefix(text[i:], "\\'\n")):
			i++
		case text[i] == '\n' && onFirstLine && count%2 == 0: // as in NAME="a"b
			return text[:i], text[i+1:], true
		case text[i] == '\n':
			onFirstLine = false
		case strings.HasPrefix(text[i:], quote):
			count++
			end := i + len(quote)
			after := strings.TrimLeft(text[end:], blank)
			if after == "" || after[0] == '\n' || (after[0] == '#' && count%2 == 0) {
				_, rest, _ = strings.Cut(after, "\n")
				return text[:end], rest, true
			}
		}
	}
	return strings.TrimRight(text, "\n"), "", onFirstLine && count%2 == 0
}

// cutBare reads an unquoted value: a line, or more where that is continued, or opens a PEM block or here-document.
func cutBare(text string) (spelling, rest string, isClosed bool) {
	line, rest, _ := strings.Cut(text, "\n")
	if closer := blockCloser(line); closer != "" {
		at := strings.Index(text[len(line):], closer)
		if at < 0 {
			return text, "", false
		}
		_, rest, _ = strings.Cut(text[len(line)+at+len(closer):], "\n")
		return strings.TrimSuffix(text[:len(text)-len(rest)], "\n"), rest, true
	}
	// A Windows path may end in a backslash too, but has others.
	for last := line; last != "" && strings.Index(last, `\`) == len(last)-1 && rest != ""; {
		last, rest, _ = strings.Cut(rest, "\n")
		line = text[:len(line)+1+len(last)]
	}
	line, _, _ = strings.Cut(line, " #")
	line, _, _ = strings.Cut(line, "\t#")
	return strings.TrimRight(line, blank), rest, true
}

// blockCloser returns the text that ends the block which line opens, if it opens one.
func blockCloser(line string) string {
	if strings.Contains(line, "-----BEGIN") && !strings.Contains(line, "-----END") {
		return "-----END"
	}
	_, word, isHereDocument := strings.Cut(line, "<<")
	if word = strings.Trim(word, quotes+blank+"-"); isHereDocument && word != "" && consistsOf(word, upper+"_") {
		return "\n" + word
	}
	return ""
}

func unquote(spelling string) string {
	last := len(spelling) - 1
	if last < 1 || spelling[0] != spelling[last] || !consistsOf(spelling[:1], quotes) {
		return spelling
	}
	if spelling[0] != '"' || !strings.Contains(spelling, `\`) {
		return spelling[1:last]
	}
	return strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`, `\$`, "$").Replace(spelling[1:last])
}
