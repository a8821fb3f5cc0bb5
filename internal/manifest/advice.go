package manifest

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// syntaxError restates the YAML library's error with a line and the likely fix.
func syntaxError(source string, data []byte, err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	origin := Origin{source, 1}
	if where, rest, found := strings.Cut(problem, ": "); found {
		if line, err := strconv.Atoi(strings.TrimPrefix(where, "line ")); err == nil {
			origin.Line, problem = line, rest
		}
	}
	// The library gives the line at which the enclosing block began, or none.
	// The first line with a known slip on it is the better guess.
	for i, line := range bytes.Split(data, []byte("\n")) {
		// A key with a no-break space after it passes for text, until the next line.
		inReach := i+1 >= origin.Line || bytes.Contains(line, []byte(":\u00a0"))
		if fix := slip(string(line)); fix != "" && inReach {
			return Origin{source, i + 1}.fault("not valid YAML (", problem, "); ", fix)
		}
	}
	return origin.fault("not valid YAML (", problem, "); check the indentation, quotes and brackets from this line on")
}

// slip returns the fix for a common way to break a line of YAML.
func slip(line string) string {
	content := strings.TrimLeft(line, " \t")
	switch {
	case !utf8.ValidString(line):
		return "save the file as UTF-8"
	case strings.HasPrefix(content, "#"):
		return ""
	case strings.HasPrefix(content, "```"):
		return "remove the Markdown fence"
	case strings.Contains(line, "\u00a0"):
		return "replace the no-break space with an ordinary one"
	case strings.Contains(line[:len(line)-len(content)], "\t"):
		return "indent with spaces, not tabs"
	}
	for _, word := range strings.FieldsFunc(content, func(r rune) bool { return strings.ContainsRune(" [,", r) }) {
		isAlias := strings.HasPrefix(word, "*.") || strings.HasPrefix(word, "**")
		isVariableInList := strings.HasPrefix(word, "${") && strings.Count(content, "{")+strings.Count(content, "[") > 1
		if isAlias || isVariableInList || strings.HasPrefix(word, "@") {
			return "put a value that starts with *, @ or ${ in quotes"
		}
	}
	return ""
}

func label(key []string) string {
	if len(key) == 0 {
		return "the manifest"
	}
	return strings.Join(key, ".")
}

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Kind == yaml.AliasNode:
		return "an alias"
	case isNull(n):
		return "an empty value"
	case n.Tag == "!!str":
		return "the text " + excerpt(n.Value)
	}
	return excerpt(n.Value)
}

// excerpt quotes the start of a value: a manifest named by mistake may be any file.
func excerpt(value string) string {
	const most = 60
	if len(value) > most {
		return strconv.Quote(value[:most]) + "..."
	}
	return strconv.Quote(value)
}

// example shows what belongs under a key.
func example(f *field) string {
	var value string
	switch f.kind {
	case section:
		return "{" + f.fields[0].name + ": ...}"
	case collection:
		return "{NAME: ...}"
	case choice:
		return oneOf(f.choices)
	case boolean:
		return "true or false, without quotes"
	case permission:
		return "true, false or ask, without quotes"
	case count:
		return "a whole number, such as 50"
	case size:
		return "a size, such as 512MiB or 2GiB"
	case duration:
		return "a time, such as 30s or 10m"
	case path:
		value = `"${REPO_ROOT}/src"`
	case glob:
		value = `"**/*.key"`
	case hostEntry:
		value = `"example.com:443"`
	case variable:
		value = "CI"
	default:
		if f.layering != single {
			return `one item for each word, as in ["a", "b"]`
		}
		return "text in quotes"
	}
	if f.layering != single {
		value = "[" + value + "]"
	}
	return "it like " + value
}

func valueAdvice(n *yaml.Node, f *field) string {
	if n.Kind == yaml.MappingNode && f.kind == text {
		return `put a value that holds { or ": " in quotes`
	}
	return "write " + example(f)
}

// keyAdvice says what was probably meant by a key that the section does not have.
func keyAdvice(name string, f *field) string {
	var names []string
	for _, c := range f.fields {
		if slices.Contains(c.mistaken, name) {
			return "did you mean " + strconv.Quote(c.name) + "?"
		}
		names = append(names, c.name)
	}
	if near := nearest(name, names); near != "" {
		return "did you mean " + strconv.Quote(near) + "?"
	}
	if name == ReadFile || name == WriteFile || name == RunShell || name == HTTPGet {
		return "it belongs directly under tools: check the indentation"
	}
	if home := placeOf(name, f, nil); home != "" {
		return "it belongs under " + home
	}
	if f != root && root.child(name) != nil {
		return "it belongs at the top level: check the indentation"
	}
	return "use " + oneOf(names)
}

// placeOf looks for a key further down, where it was probably meant to be indented to.
func placeOf(name string, f *field, key []string) string {
	if f.kind == collection {
		return placeOf(name, f.entry, append(key, "NAME"))
	}
	if f.child(name) != nil {
		return label(key)
	}
	for _, c := range f.fields {
		if place := placeOf(name, c, append(key, c.name)); place != "" {
			return place
		}
	}
	return ""
}

func oneOf(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// nearest returns the candidate that word is most likely a misspelling of, or "".
func nearest(word string, candidates []string) string {
	best, least := "", min(len(word)/2, 3)+1
	for _, candidate := range candidates {
		if len(word) > 2*len(candidate) {
			continue
		}
		if d := editDistance(strings.ToLower(word), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
