package git

import (
	"strings"
	"unicode"
)

// Printing is the way in which a git command would print the content of files.
type Printing uint8

// The ways of printing.
const (
	PrintsNothing  Printing = iota
	PrintsText              // leaves out the content of binary files
	PrintsWorkTree          // the same, and only of files that are in the work tree
	PrintsAsText            // --text: treats every file as text
	PrintsEncoded           // --binary, format-patch: encodes binary files
	PrintsArchive
)

// refuseDiff makes git stop, with status 128, at the diff of one file: the
// last two rules contradict each other. Git quotes the first in a warning.
// It must end its line, since git reads a line backwards and the first value wins.
const refuseDiff = "whitespace=tabwidth=[lena-exec:denied:the-next-file-is-a-secret]," +
	"tab-in-indent,indent-with-non-tab"

// hiding returns the attributes that keep a file's content out of the output.
// Where git has no way to leave a file out visibly, they make it fail there.
func (p Printing) hiding() string {
	switch p {
	case PrintsAsText:
		return "-diff " + refuseDiff
	case PrintsEncoded:
		return "diff " + refuseDiff
	case PrintsArchive:
		return "working-tree-encoding" // without a value it is a fatal error
	default:
		return "-diff" // "Binary files differ"
	}
}

// Attributes builds lines to add to a gitattributes(5) file. Later lines win.
type Attributes struct {
	Printing Printing
	lines    strings.Builder
}

// Hide keeps the files that match a pattern out of the output.
func (a *Attributes) Hide(pattern string) {
	a.lines.WriteString(pattern + " " + a.Printing.hiding() + "\n")
}

// HideGlob is Hide for a glob of the path policy, if git can match it.
func (a *Attributes) HideGlob(glob string) {
	if pattern, ok := GlobPattern(glob); ok {
		a.Hide(pattern)
	}
}

// HideOutside is HideGlob, except below folders of the given names, where other attributes files decide.
// No line can take back an attribute without overriding those files, but one can take back a macro.
func (a *Attributes) HideOutside(globs, folders []string) {
	const macro = "lena-exec-secret"
	a.Hide("[attr]" + macro)
	for _, glob := range globs {
		if pattern, ok := GlobPattern(glob); ok {
			a.lines.WriteString(pattern + " " + macro + "\n")
		}
	}
	for _, folder := range folders {
		if pattern, ok := GlobPattern("**/" + folder + "/**"); ok {
			a.lines.WriteString(pattern + " !" + macro + "\n")
		}
	}
}

// Show undoes an earlier Hide, or one in a directory above.
func (a *Attributes) Show(pattern string) {
	a.lines.WriteString(pattern + " !diff !whitespace")
	if a.Printing == PrintsArchive {
		a.lines.WriteString(" !working-tree-encoding")
	}
	a.lines.WriteByte('\n')
}

// String starts a new line, in case the file does not end in one.
func (a *Attributes) String() string {
	if a.lines.Len() == 0 {
		return ""
	}
	return "\n" + a.lines.String()
}

// GlobPattern spells a glob of the path policy as a pattern, which ignores
// letter case as the glob does. Git has no braces, and no way to do that in a class.
func GlobPattern(glob string) (pattern string, ok bool) {
	if strings.ContainsAny(glob, `{[\`) || strings.HasPrefix(glob, "/") {
		return "", false
	}
	out := []byte{'/'}
	if base, anywhere := strings.CutPrefix(glob, "**/"); anywhere && !strings.Contains(base, "/") {
		out, glob = nil, base // git matches a bare name faster
	}
	for _, c := range []byte(strings.ToLower(glob)) {
		switch {
		case c >= 'a' && c <= 'z':
			out = append(out, '[', c, byte(unicode.ToUpper(rune(c))), ']')
		case c == '*':
			out = append(out, c)
		default:
			out = append(out, literal(c))
		}
	}
	return string(out), true
}

// NamePattern is the pattern for one file, by its path from the attributes' directory.
func NamePattern(name string) string {
	out := []byte{'/'}
	for _, c := range []byte(name) {
		out = append(out, literal(c))
	}
	return string(out)
}

// literal gives a wildcard for any byte that could end the pattern or the line.
func literal(c byte) byte {
	if c <= ' ' || strings.IndexByte(`*[]\"#!`, c) >= 0 {
		return '?'
	}
	return c
}
