package redact

import (
	"strings"
	"unicode"
)

// MentionsLogin reports whether text has a word that goes with a credential.
func MentionsLogin(text string) bool {
	text = strings.ToLower(text)
	for word := range strings.FieldsSeq("passw passphrase sshpass token secret credential authoriz apikey api_key " +
		"api-key bearer -auth --user") {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

// IsPlainCommand reports whether a command line from the user's settings
// consists only of options, paths, variables and ordinary words, none about a login.
func IsPlainCommand(command string) bool {
	if MentionsLogin(command) || LooksLikeCredential(command) || WithoutLogins(command) != command {
		return false
	}
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsSeq(command) {
		isPath := strings.HasPrefix(word, "/") || strings.HasPrefix(word, "~/")
		if isPath || strings.Contains(word, "$") {
			continue
		}
		for part := range strings.FieldsFuncSeq(word, isSeparator) {
			if !isOrdinaryWord(part) {
				return false
			}
		}
	}
	return true
}

// isOrdinaryWord accepts "python3", "HEAD" and "IdentitiesOnly", but not "hunter2x9" or a long run of capitals.
func isOrdinaryWord(word string) bool {
	const shortestSecret, longestWord = 6, 24
	letters := strings.TrimRight(word, "0123456789")
	hasFewDigits := !strings.ContainsAny(letters, "0123456789") && len(word)-len(letters) <= 1
	readsAsWord := hasFewDigits && len(word) <= longestWord && letters != strings.ToUpper(letters)
	return len(word) < shortestSecret || word == "ed25519" || readsAsWord
}

// WithoutLogins returns text with each URL in it cut down to its address: no
// user, password or query, and "withheld" for a part of the path that looks like a token.
func WithoutLogins(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		end := strings.IndexAny(rest+" ", " \t\r\n\"'")
		if next := strings.Index(rest[:end], "://"); next >= 0 { // a list, as in GOPROXY
			if comma := strings.LastIndexAny(rest[:next], ",|"); comma >= 0 {
				end = comma
			}
		}
		out.WriteString("://" + bareAddress(rest[:end], strings.HasSuffix(before, "ssh")))
		text = rest[end:]
	}
}

func bareAddress(address string, isSSH bool) string {
	authority, _, _ := strings.Cut(address, "/")
	at := strings.LastIndexByte(authority, '@')
	_, afterColon, _ := strings.Cut(authority[strings.LastIndexByte(authority, ']')+1:], ":")
	if at < 0 && strings.Trim(afterColon, "0123456789") != "" {
		at = strings.LastIndexByte(address, '@') // no port, so a password with a slash in it
	}
	if isAccount := isSSH && !strings.Contains(address[:at+1], ":"); !isAccount {
		address = address[at+1:]
	}
	address, _, _ = strings.Cut(address, "?")
	parts := strings.Split(address, "/")
	for i := 1; i < len(parts); i++ {
		isCondaToken := parts[i-1] == "t" && i == 2
		if isCondaToken || looksRandom(parts[i]) {
			parts[i] = "withheld"
		}
	}
	return strings.Join(parts, "/")
}

// looksRandom finds a long run of letters and digits that changes kind often.
func looksRandom(part string) bool {
	const shortest, fewestChanges = 16, 6
	changes := 0
	for i := 1; i < len(part); i++ {
		if isLetter(part[i]) != isLetter(part[i-1]) || (part[i] < 'a' && part[i-1] >= 'a') {
			changes++
		}
	}
	hasWords := strings.Count(part, "-")+strings.Count(part, "_")+strings.Count(part, ".") > 1
	isOneCase := part == strings.ToLower(part)
	return len(part) >= shortest && changes >= fewestChanges && (!hasWords || !isOneCase)
}
