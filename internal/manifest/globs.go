package manifest

import (
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"lena-exec/workspace"
)

const windowsSeparator = `uses \ between names; write /`

// globs checks a list of globs, and spells each as the matcher takes it.
func (b *builder) globs(s Setting) []string {
	return b.each(s, func(v Value) (string, string) {
		glob := strings.TrimPrefix(v.Text, "./")
		if home := b.machine.Home; home != "" && strings.HasPrefix(v.Text+"/", "~/") {
			glob = escapeGlob(home) + glob[1:]
		}
		if strings.HasSuffix(glob, "/") { // a directory, as in .gitignore
			glob += "**"
		}
		switch parts := strings.Split(strings.TrimPrefix(glob, "/"), "/"); {
		case glob == "" || !doublestar.ValidatePattern(glob):
			return "", `is not a valid glob; close each [ and {, or put \ before it`
		case glob[0] == '!':
			return "", "cannot be negated with !; list it under except_globs"
		case slices.Contains(parts, "") || slices.Contains(parts, ".") || slices.Contains(parts, ".."):
			return "", "would never match a real path; remove the //, . or .."
		case escapesAny(glob, func(r rune) bool { return isWordCharacter(r) || r == '.' }):
			return "", windowsSeparator
		case strings.Count(glob, "{") > 8:
			return "", "has more than 8 groups in braces; split it into several globs"
		}
		return glob, ""
	})
}

// denyGlobs never protects less than its author may have meant. A glob with two
// readings gets both, and one that is written in another notation is an error.
// Exceptions need neither: read too narrowly, they only refuse more.
func (b *builder) denyGlobs(s Setting) []string {
	b.each(s, func(v Value) (string, string) { return v.Text, b.otherNotation(v.Text) })
	globs := b.globs(s)
	for i, glob := range globs {
		for _, reading := range b.readings(glob, s.Values[i].Text) {
			if !slices.Contains(globs, reading) {
				globs = append(globs, reading)
			}
		}
	}
	return globs
}

// readings lists what may be meant by a glob, which the manifest has as written.
func (b *builder) readings(glob, written string) []string {
	all := []string{glob}
	name := strings.TrimSuffix(written, "/")
	switch {
	case strings.HasPrefix(glob, "/"):
		all = append(all, b.absoluteReadings(glob)...)
	case name != "**" && !strings.Contains(outsideGroups(name), "/"):
		all = append(all, "**/"+name) // at any depth, as in .gitignore
	}
	for _, respell := range []func(string) string{crossingDirectories, literalBrackets, norm.NFC.String, norm.NFD.String} {
		for _, reading := range all {
			if other := respell(reading); other != reading && doublestar.ValidatePattern(other) {
				all = append(all, other)
			}
		}
	}
	return all
}

// absoluteReadings adds the real path, which is all that the matcher sees, and
// the reading of .gitignore, where /customers lies at the top of the workspace.
func (b *builder) absoluteReadings(glob string) (readings []string) {
	dir, rest := doublestar.SplitPattern(glob + "/*")
	rest = strings.TrimSuffix("/"+rest, "/*")
	if found := b.machine.Resolve(dir); len(found.Links) > 0 {
		readings = append(readings, strings.TrimSuffix(escapeGlob(found.Path), "/")+rest)
	}
	if !workspace.WithinAny(dir, []string{b.machine.Root, b.machine.Home}) {
		readings = append(readings, glob[1:])
	}
	return readings
}

// crossingDirectories reads data/**.csv as data/**/*.csv. To the matcher, a **
// that is not a whole name is a mere *.
func crossingDirectories(glob string) string {
	parts := strings.Split(glob, "/")
	for i, part := range parts {
		before, after, found := strings.Cut(part, "**")
		if after = strings.TrimLeft(after, "*"); !found || after == "" {
			continue
		}
		parts[i] = "**/*" + after
		if before != "" {
			parts[i] = before + "*/" + parts[i]
		}
	}
	return strings.Join(parts, "/")
}

// literalBrackets reads app/[id] and {{project}} as the directories of those names.
func literalBrackets(glob string) string {
	special := "[]{}"
	if strings.Contains(glob, ",") {
		special = "[]"
	}
	var out strings.Builder
	for i := range len(glob) {
		escaped := i > 0 && glob[i-1] == '\\'
		if !escaped && strings.IndexByte(special, glob[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(glob[i])
	}
	return out.String()
}

// otherNotation says why text, a valid glob perhaps, would not match what it seems to.
func (b *builder) otherNotation(text string) string {
	bare := outsideGroups(text)
	first, _, _ := strings.Cut(text, "/")
	switch {
	case strings.ContainsFunc(text, isInvisible):
		return `holds a line break or an invisible character; give each glob its own item, with / and no \`
	case escapesAny(text, func(r rune) bool { return !strings.ContainsRune(`[]{}()?,;|!#~^$%'" `, r) }):
		return windowsSeparator + ", or [*] for a star in a name"
	case strings.ContainsAny(bare, ",;|") || hasSpacedGlobs(bare):
		return `looks like several globs; give each its own item, or put \ before a separator that is part of a name`
	case strings.Contains(text, ", ") && strings.Contains(text, "{"):
		return "has a space after a comma, which would be part of the name; remove it"
	case strings.Contains(text, "{/") || strings.Contains(text, ",/") || strings.Contains(text, "{./"):
		return "has a choice in braces that starts with / or ./; give it its own item"
	case strings.Contains(bare, " #") || strings.Trim(bare, "'\"`") != bare:
		return `holds a comment or quotes; remove them, or put \ before one that is part of a name`
	case strings.HasPrefix(bare, "^") || strings.HasSuffix(bare, "$") || hasExtendedGlob(bare):
		return "looks like a regular expression or an extended glob; use only *, **, ?, [a-z] and {a,b}"
	case isUnreplacedVariable(first):
		return "starts with a variable that would not be replaced; write ${NAME}"
	case len(first) == 2 && first[1] == ':', first == "file:":
		return "is no path of this machine; start it at the workspace, or with /"
	case first == "~" && b.machine.Home == "", strings.HasPrefix(first, "~") && isVariableName(first[1:]):
		return "has a ~ that would not be replaced; write the whole path"
	}
	return ""
}

// isInvisible is true of control characters, and of any space but the plain one.
func isInvisible(r rune) bool {
	return r != ' ' && (unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf))
}

// hasSpacedGlobs finds "*.pem *.key" and "a/ b/", but not "**/My Documents/**".
func hasSpacedGlobs(glob string) bool {
	words := strings.Fields(glob)
	for i := 1; i < len(words); i++ {
		lastName := words[i-1][strings.LastIndexByte(words[i-1], '/')+1:]
		endsGlob := lastName == "" || lastName == "**" || strings.HasPrefix(lastName, "*.")
		if endsGlob || strings.HasPrefix(words[i], "**/") || strings.HasPrefix(words[i], "*.") {
			return true
		}
	}
	return false
}

func hasExtendedGlob(glob string) bool {
	return strings.Contains(glob, "@(") || strings.Contains(glob, "!(") || strings.Contains(glob, "+(")
}

// isUnreplacedVariable finds $HOME and %USERPROFILE%, but not a route's $id.
func isUnreplacedVariable(word string) bool {
	name := strings.Trim(word, "$%()")
	return strings.IndexAny(word, "$%") == 0 && isVariableName(name) && name == strings.ToUpper(name)
}

// escapesAny reports whether a backslash stands before a character that is wanted.
func escapesAny(glob string, wanted func(rune) bool) bool {
	escaped := false
	for _, r := range glob {
		if escaped && wanted(r) {
			return true
		}
		escaped = !escaped && r == '\\'
	}
	return false
}

// outsideGroups returns glob with a _ for each character that is escaped, or
// stands in braces or brackets.
func outsideGroups(glob string) string {
	depth, escaped := 0, false
	return strings.Map(func(r rune) rune {
		switch {
		case escaped || r == '\\':
			escaped = !escaped
		case r == '{' || r == '[':
			depth++
		case (r == '}' || r == ']') && depth > 0:
			depth--
		case depth == 0:
			return r
		}
		return '_'
	}, glob)
}
