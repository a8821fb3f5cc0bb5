package clients

import "strings"

// Quote spells an argv for sh, bash and zsh alike, since a client may hand it
// to any of them. A word is left bare only if it can mean nothing else.
func Quote(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		if words[i] = word; word == "" || strings.ContainsFunc(word, IsSpecial) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// IsSpecial reports whether a shell or a glob might take r for more than itself.
func IsSpecial(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./", r)
}
