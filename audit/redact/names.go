package redact

import (
	"slices"
	"strings"
)

// reach says where a word marks a name as a credential's.
type reach uint8

const (
	// anywhere: at the end of any name, also with no separator, as in PGPASSWORD.
	anywhere reach = iota
	// variableEnding: likewise, but too common in prose and code to count outside a variable's name.
	variableEnding
	// variableWord: only as a whole word of a variable's name, since it also ends other words (BYPASS).
	variableWord
)

// credentialWords is the one list of words that name a credential.
var credentialWords = [...]struct {
	reach reach
	words []string
}{
	{anywhere, []string{
		"password", "passwd", "passphrase", "passcode", "secret", "token", "credential", "credentials",
		"authorization", "cookie", "amzsignature", "oauth2bearer",
		"apikey", "accesskey", "secretkey", "privatekey", "accountkey", "signingkey", "encryptionkey", "masterkey",
		"subscriptionkey", "authkey", "licensekey",
	}},
	{variableEnding, []string{"secrets", "passwords", "privkey", "sshkey"}},
	{variableWord, []string{
		"key", "keys", "tokens", "pass", "pw", "pwd", "pat", "psk", "pin", "auth", "oauth", "bearer", "jwt", "creds",
		"cookies", "dsn", "salt", "pepper", "mnemonic", "webhook", "sshpass", "pgpass", "dbpass", "otp", "totp",
		"connectionstring", "connectionstrings",
	}},
}

// NamesCredential reports whether a variable's name says that it holds a
// credential. It goes by words, so AUTHOR is not AUTH and TOKENIZERS is not TOKEN.
func NamesCredential(variable string) bool {
	if variable == "PWD" || variable == "OLDPWD" || strings.HasPrefix(variable, "BASH_FUNC_") {
		return false
	}
	words := nameWords(variable)
	previous := ""
	for i, word := range words {
		isLast := i == len(words)-1
		if isCredentialWord(previous, word) && (isLast || !isFactAboutCredential(words[len(words)-1])) {
			return true
		}
		previous = word
	}
	return false
}

// nameWords splits at punctuation, digits and camelCase, and gives lower case.
func nameWords(name string) []string {
	words := make([]string, 0, 8)
	for i := 0; i < len(name); {
		if !isLetter(name[i]) {
			i++
			continue
		}
		start := i
		for i++; isLetter(byteAt(name, i)); i++ {
			if name[i-1] >= 'a' && name[i] < 'a' {
				break // a capital after a small letter
			}
		}
		words = append(words, strings.ToLower(name[start:i]))
	}
	return words
}

// isCredentialWord judges a word of a variable's name. The word before it can change its meaning.
func isCredentialWord(previous, word string) bool {
	switch word {
	case "key", "keys":
		switch previous {
		case "config", "public", "pub", "publishable", "cache", "sort", "primary", "partition", "project", "routing",
			"gpg": // GPG_KEY is a fingerprint in Docker's official images
			return false
		}
	case "token", "tokens":
		switch previous {
		case "max", "input", "output", "thinking":
			return false
		}
	case "pin":
		return previous != "auto"
	case "session":
		return previous == "op" || previous == "bw" // unlocked password managers
	case "string", "strings", "str":
		return previous == "connection" || previous == "conn"
	}
	for _, row := range &credentialWords {
		if slices.Contains(row.words, word) || (row.reach != variableWord && endsInAny(word, row.words)) {
			return true
		}
	}
	return false
}

func endsInAny(word string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}

// isFactAboutCredential knows the last words of TOKEN_LIMIT, AUTH_ENABLED and PASSWORD_MIN_LENGTH.
func isFactAboutCredential(lastWord string) bool {
	switch lastWord {
	case "limit", "count", "length", "size", "ttl", "timeout", "expiry", "expiration", "lifetime",
		"enabled", "disabled", "required", "type", "mode", "method", "algorithm", "provider", "providers", "backend",
		"helper", "name", "prefix", "domain", "host", "port", "issuer", "audience", "env", "through":
		return true
	}
	return false
}

// nameKind says what a name found in text (a flag, a header, a key) implies about its value.
type nameKind uint8

const (
	plainName nameKind = iota
	// vagueName is also a word of prose and of source code, such as "token".
	vagueName
	secretName
)

// kindOfName looks only at a name's end, without letter case, "-" and "_".
func kindOfName(name string) nameKind {
	var buffer [16]byte // holds the longest ending
	at := len(buffer)
	for i := len(name) - 1; i >= 0 && at > 0; i-- {
		if isAlnum(name[i]) {
			at--
			buffer[at] = name[i] | 0x20
		}
	}
	folded := string(buffer[at:])
	switch folded {
	case "token", "secret", "cookie", "credential", "credentials", "auth", "pass":
		return vagueName
	}
	for _, row := range &credentialWords {
		if row.reach == anywhere && endsInAny(folded, row.words) {
			return secretName
		}
	}
	// These end other words too (bypass, OLDPWD), so they must stand apart.
	last := name[strings.LastIndexAny(name, "_-")+1:]
	isPassword := strings.EqualFold(last, "pass") || strings.EqualFold(last, "pwd")
	if (isPassword && last != name) || name == "SSHPASS" {
		return secretName
	}
	return plainName
}
