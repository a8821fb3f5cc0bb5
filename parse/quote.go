package parse

import "strings"

// Quote spells an argv as the script that means the same to sh, bash and zsh.
func Quote(argv ...string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@+,"
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = word
		if word == "" || strings.Trim(word, bare) != "" {
			words[i] = quote(word)
		}
	}
	return strings.Join(words, " ")
}
