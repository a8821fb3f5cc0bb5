package workspace

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// name is a path prepared for matching. It is in lower case, because on some
// file systems ".ENV" opens ".env".
type name struct {
	whole    string
	relative string // to the root that holds it
	base     string
}

func nameOf(path, root string) name {
	whole := strings.ToLower(path)
	relative := strings.TrimPrefix(strings.TrimPrefix(whole, strings.ToLower(root)), "/")
	return name{whole, relative, whole[strings.LastIndexByte(whole, '/')+1:]}
}

// glob is a pattern with a literal that every match contains, which turns
// nearly every path away without running the matcher.
type glob struct {
	Pattern
	lower, literal string
	inBase         bool // the literal lies in the last component
}

func newGlob(pattern Pattern) glob {
	g := glob{Pattern: pattern, lower: strings.ToLower(pattern.Glob)}
	if strings.ContainsAny(g.lower, `[{\`) {
		return g
	}
	for part := range strings.FieldsFuncSeq(g.lower, func(r rune) bool { return r == '*' || r == '?' }) {
		if part = strings.Trim(part, "/"); len(part) > len(g.literal) {
			g.literal = part
		}
	}
	g.inBase = strings.HasPrefix(g.lower, "**/") && !strings.Contains(g.lower[3:], "/") &&
		!strings.Contains(g.lower[3:], "**")
	return g
}

func (g *glob) matches(n name) bool {
	if g.inBase && !strings.Contains(n.base, g.literal) {
		return false
	}
	subject := n.relative
	if strings.HasPrefix(g.lower, "/") {
		subject = n.whole
	}
	return strings.Contains(subject, g.literal) && doublestar.MatchUnvalidated(g.lower, subject) &&
		(g.unless == nil || !g.unless(n.base))
}

type globs []glob

func tableGlobs(table []Pattern) globs {
	list := make(globs, len(table))
	for i, pattern := range table {
		list[i] = newGlob(pattern)
	}
	return list
}

func plainGlobs(texts []string) globs {
	list := make(globs, len(texts))
	for i, text := range texts {
		list[i] = newGlob(Pattern{Glob: text})
	}
	return list
}

// manifestGlobs also match below a directory that they name, as their authors
// expect from .gitignore. A virtualenv called .env is the one exception.
func manifestGlobs(texts []string) globs {
	list := plainGlobs(texts)
	for i := range list {
		if g := &list[i]; g.lower != "**/.env" && !strings.HasSuffix(g.lower, "/**") {
			g.lower, g.inBase = strings.TrimSuffix(g.lower, "/")+"/**", false
		}
	}
	return list
}

func (list globs) find(n name) *glob {
	for i := range list {
		if list[i].matches(n) {
			return &list[i]
		}
	}
	return nil
}

// Within reports whether path is dir or lies below it. Both must be clean.
func Within(path, dir string) bool {
	return dir != "" && strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/' || dir == "/")
}

// WithinAny reports whether path is within one of dirs.
func WithinAny(path string, dirs []string) bool { return holder(path, dirs) != "" }

// holder returns the longest of dirs that holds path, or "".
func holder(path string, dirs []string) (found string) {
	for _, dir := range dirs {
		if len(dir) > len(found) && Within(path, dir) {
			found = dir
		}
	}
	return found
}
