package workspace

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"lena-exec/workspace/content"
)

// Pattern is one row of a built-in table. Globs are in lower case, without braces.
type Pattern struct {
	Glob   string
	Reason string

	// The rest is for tables of secrets. The two tests of a name get its last part, in lower case.

	// holding makes the content decide. Without it, the name is enough.
	holding content.Test
	// unless finds names that say the file is harmless. It is a secret all the same if it holds a private key.
	unless func(base string) bool
	// skip finds names that the row is not about. Such a file is not even read.
	skip func(base string) bool
	// wide marks a glob that matches mostly ordinary files. It says nothing of a file that is gone.
	wide bool
	// evenInstalled marks a tool's own settings, which the user edits where the tool is installed.
	evenInstalled bool
}

// ByContent reports whether a file of this name is a secret only if it holds one.
func (p Pattern) ByContent() bool { return p.holding != nil }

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
	last, atAnyDepth := strings.CutPrefix(g.lower, "**/")
	g.inBase = atAnyDepth && !strings.Contains(last, "/") && !strings.Contains(last, "**")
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
	if !strings.Contains(subject, g.literal) || !doublestar.MatchUnvalidated(g.lower, subject) {
		return false
	}
	return g.skip == nil || !g.skip(n.base)
}

// globIndex finds the globs that match a path at a cost that depends on the
// path's length, not on their number. Each glob is filed under the first three
// bytes of its literal, so only those filed under some three bytes of the path
// need trying. Building it takes two allocations, and happens at first use.
type globIndex struct {
	globs
	// Each bucket is a chain of positions in globs. They count from 1, and 0 ends the chain.
	first [indexBuckets]uint16
	next  []uint16
	// unfiled starts the chain of globs whose literal is too short to file.
	unfiled uint16
	// hasAbsolute says that some glob is about the part of a path above the root too.
	hasAbsolute bool
}

const indexBuckets, indexKeyLength = 2048, 3

func bucketOf(text string) int {
	return (int(text[0])*961 + int(text[1])*31 + int(text[2])) % indexBuckets
}

func newGlobIndex(table []Pattern) *globIndex {
	index := &globIndex{globs: tableGlobs(table), next: make([]uint16, len(table)+1)}
	for i := range index.globs {
		index.hasAbsolute = index.hasAbsolute || strings.HasPrefix(index.globs[i].lower, "/")
		chain := &index.unfiled
		if literal := index.globs[i].literal; len(literal) >= indexKeyLength {
			chain = &index.first[bucketOf(literal)]
		}
		index.next[i+1], *chain = *chain, uint16(i+1)
	}
	return index
}

// all returns the globs that match, in the table's order.
func (index *globIndex) all(n name) (matches []*glob) {
	var found []uint16
	try := func(chain uint16, text string) {
		for at := chain; at != 0; at = index.next[at] {
			g := &index.globs[at-1]
			mayMatch := chain == index.unfiled || strings.HasPrefix(text, g.literal)
			if mayMatch && !slices.Contains(found, at) && g.matches(n) {
				found = append(found, at)
			}
		}
	}
	try(index.unfiled, "")
	text := n.relative
	if index.hasAbsolute {
		text = n.whole
	}
	for ; len(text) >= indexKeyLength; text = text[1:] {
		if chain := index.first[bucketOf(text)]; chain != 0 {
			try(chain, text)
		}
	}
	slices.Sort(found)
	for _, at := range found {
		matches = append(matches, &index.globs[at-1])
	}
	return matches
}

// find returns the first glob that matches, or nil.
func (index *globIndex) find(n name) *glob {
	if matches := index.all(n); len(matches) > 0 {
		return matches[0]
	}
	return nil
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
		if g := &list[i]; g.lower != envFileGlob && !strings.HasSuffix(g.lower, "/**") {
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
	rest, startsWithDir := strings.CutPrefix(path, dir)
	endsAtName := rest == "" || rest[0] == '/' || dir == "/"
	return dir != "" && startsWithDir && endsAtName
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
