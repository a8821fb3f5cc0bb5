package parse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Literal returns a script's words if bash would do nothing with it but start
// one external program with them, and nil at the least doubt. Callers skip
// bash on its word, so it reads the text itself and allows only what it lists.
func Literal(script string, env []string) []string {
	var words []string
	var word []byte
	started := false
	script = strings.TrimRight(script, " \t\n") + " "
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case c == ' ' || c == '\t':
			if started {
				words = append(words, string(word))
			}
			word, started = word[:0], false
		case c == '\'' || c == '"':
			quoted, _, closed := strings.Cut(script[i+1:], script[i:i+1])
			if !closed || !plainlyQuoted(quoted, c) {
				return nil
			}
			word, started, i = append(word, quoted...), true, i+len(quoted)+1
		case c != '$' && isNameByte(c), strings.IndexByte("-./:,+", c) >= 0, (c == '=' || c == '%') && len(words) > 0:
			word, started = append(word, c), true
		default:
			return nil
		}
	}
	if len(words) == 0 || !namesProgram(words[0]) || changesBash(env) {
		return nil
	}
	return words
}

// namesProgram reports whether bash would look for a command's first word on disk.
func namesProgram(word string) bool {
	isJobOrOption := strings.HasPrefix(word, "%") || strings.HasPrefix(word, "-")
	isKeyword := syntax.IsKeyword(word) || word == "elif"
	return word != "" && !isJobOrOption && !isKeyword && !isBuiltin(word)
}

func plainlyQuoted(text string, quote byte) bool {
	for _, c := range []byte(text) {
		isControl := c < ' ' && c != '\n' && c != '\t'
		expands := quote == '"' && strings.IndexByte("$`\\!", c) >= 0
		// In some locales a byte past ASCII makes one character with the quote after it.
		if isControl || expands || c >= 0x7f {
			return false
		}
	}
	return true
}

// changesBash reports whether the environment makes bash run code, set options or find other programs.
func changesBash(env []string) bool {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		const others = "SHELLOPTS ENV POSIXLY_CORRECT EXECIGNORE SSH_CLIENT SSH2_CLIENT"
		if strings.HasPrefix(name, "BASH") || OneOf(name, others) {
			return true
		}
	}
	return false
}
