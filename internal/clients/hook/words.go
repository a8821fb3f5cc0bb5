package hook

import (
	"slices"
	"strings"
	"unicode"
)

// What the name of an unknown tool or argument says of it.

func namesPath(key string) bool {
	return namesDirectory(key) || slices.Equal(words(key), []string{"file", "name"}) ||
		endsInWord(key, "path", "file", "filepath", "filename", "pathname", "attachment", "outfile", "cwd", "workdir", "root")
}

func namesDirectory(key string) bool {
	return endsInWord(key, "dir", "directory", "directories", "folder", "outdir")
}

func namesOutput(key string) bool {
	return hasWord(key, "out", "output", "outfile", "outdir", "dest", "destination", "save", "download")
}

func namesInput(key string) bool { return hasWord(key, "input", "referenced", "attachment") }

// onlyReads is false of a tool whose name gives no hint.
func onlyReads(tool string) bool {
	if i := strings.LastIndex(tool, "__"); i >= 0 {
		tool = tool[i:] // the server's name says nothing
	}
	reads := hasWord(tool, "read", "get", "list", "search", "find", "view", "show", "query", "upload", "send",
		"status", "diff", "log", "tree", "info")
	return reads && !hasWord(tool, "write", "edit", "replace", "create", "update", "delete", "remove", "move", "save")
}

func hasWord(name string, wanted ...string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return isOneOf(word, wanted) })
}

func endsInWord(name string, wanted ...string) bool {
	all := words(name)
	return len(all) > 0 && isOneOf(all[len(all)-1], wanted)
}

// isOneOf also takes a plural.
func isOneOf(word string, wanted []string) bool {
	return slices.Contains(wanted, word) || slices.Contains(wanted, strings.TrimSuffix(word, "s"))
}

// words splits file_path, file-path and filePath alike.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}
