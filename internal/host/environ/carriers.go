package environ

// A variable can carry other variables' secrets: as a tool's record of what it
// exported, as a list of headers, as JSON, or encoded.

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"unicode/utf8"

	"lena-exec/audit/redact"
)

// recordsEnvironment knows the variables in which tools keep a copy of what
// they exported, to undo it later. That may be a secret which is set no more,
// in a format that we cannot read.
func recordsEnvironment(name string) bool {
	switch name {
	case "DIRENV_DIFF", "DIRENV_WATCHES", "DIRENV_BACKUP",
		"__MISE_DIFF", "__MISE_SESSION", "__MISE_WATCH", "__RTX_DIFF", "__RTX_WATCH",
		"__shadowenv_data", "__FNOX_SESSION", "__VARLOCK_ENV":
		return true
	}
	return strings.HasSuffix(name, "_ENV_DIFF") || strings.HasSuffix(name, "_HOOK_DIFF")
}

// listsHeaders knows variables such as OTEL_EXPORTER_OTLP_HEADERS, which exist
// to authenticate, under whatever header the vendor chose.
func listsHeaders(name string) bool {
	name = strings.ToUpper(name)
	kind, isHeaders := strings.CutSuffix(name, "_HEADERS")
	if !isHeaders {
		return false
	}
	switch kind[strings.LastIndexByte(kind, '_')+1:] {
	case "OTLP", "CUSTOM", "EXTRA", "CLIENT":
		return true
	}
	return strings.HasPrefix(name, "OTEL_EXPORTER_")
}

// isBundlerLogin knows BUNDLE_GEMS__EXAMPLE__COM, Bundler's login for
// gems.example.com. A few of its settings are spelled with a dot, "__", too.
func isBundlerLogin(name string) bool {
	key, ofBundler := strings.CutPrefix(name, "BUNDLE_")
	first, rest, dotted := strings.Cut(key, "__")
	switch {
	case !ofBundler:
		return false
	case !dotted:
		return key == "LOCALHOST" || strings.Contains(key, "://")
	case first == "GEM":
		return strings.Contains(strings.ReplaceAll(rest, "___", "-"), "__") // gem.fury.io, but not gem.test
	}
	return first != "BUILD" && first != "LOCAL" && first != "MIRROR"
}

// carriesCredential reports whether a variable holds a credential that its name and plain text do not show.
func carriesCredential(name, value string) bool {
	if recordsEnvironment(name) || listsHeaders(name) || isBundlerLogin(name) {
		return true
	}
	for _, text := range readings(value) {
		if (text != value && redact.LooksLikeCredential(text)) || len(credentialsInJSON(text)) > 0 {
			return true
		}
	}
	return false
}

// carried returns the secrets inside a credential's value, each of which could be shown by itself.
func carried(name, value string) (secrets []string) {
	var found []string
	for _, text := range readings(value) {
		found = append(append(found, redact.Find(text)...), credentialsInJSON(text)...)
		if listsHeaders(name) || isBundlerLogin(name) {
			for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
				secret := pair[strings.IndexAny(pair, "=:")+1:]
				found = append(found, secret[strings.LastIndexByte(secret, ' ')+1:]) // after "Bearer"
			}
		}
	}
	for _, secret := range found {
		if secret != value && isDistinctive(secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// isDistinctive reports whether finding a secret's text elsewhere means a copy
// of it. A password such as "postgres" is also the name of a user and a directory.
func isDistinctive(secret string) bool {
	const shortest, longestWord = 8, 15
	isWord := len(secret) <= longestWord && strings.Trim(secret, "abcdefghijklmnopqrstuvwxyz_-") == ""
	isPath := strings.HasPrefix(secret, "/") && secret == strings.ToLower(secret)
	return len(secret) >= shortest && !isWord && !isPath
}

// readings returns a value, and what it says once URL escapes, base64, hex, zlib and gzip are undone.
func readings(value string) []string {
	const maxReadings = 16
	texts := []string{value}
	for i := 0; i < len(texts) && len(texts) < maxReadings; i++ {
		if text, err := url.PathUnescape(texts[i]); err == nil && text != texts[i] {
			texts = append(texts, text)
		} else if text, ok := decode(texts[i]); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// decode reads a value that is base64 or hex throughout, after a label such as "base64:".
func decode(value string) (text string, ok bool) {
	const shortest = 16
	digits := value[strings.LastIndexByte(value, ':')+1:]
	if len(digits) < shortest {
		return "", false
	}
	data, err := hex.DecodeString(digits)
	if err != nil {
		alphabet := base64.RawStdEncoding
		if strings.ContainsAny(digits, "-_") {
			alphabet = base64.RawURLEncoding
		}
		if data, err = alphabet.DecodeString(strings.TrimRight(digits, "=\r\n")); err != nil {
			return "", false
		}
	}
	if inflated := inflate(data); len(inflated) > 0 {
		return string(inflated), true
	}
	return string(data), utf8.Valid(data)
}

// inflate returns what can be read of zlib or gzip data, or nothing.
func inflate(data []byte) []byte {
	const maxSize = 1 << 20 // all of an environment fits
	var reader io.Reader
	var err error
	switch {
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}):
		reader, err = gzip.NewReader(bytes.NewReader(data))
	case bytes.HasPrefix(data, []byte{0x78}):
		reader, err = zlib.NewReader(bytes.NewReader(data))
	}
	if reader == nil || err != nil {
		return nil
	}
	inflated, _ := io.ReadAll(io.LimitReader(reader, maxSize))
	return inflated
}

// credentialsInJSON returns the strings that a JSON text holds under credentials' names.
func credentialsInJSON(text string) (secrets []string) {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	for name := ""; ; {
		token, err := decoder.Token()
		if err != nil {
			return secrets
		}
		word, _ := token.(string)
		isMemberName := strings.HasPrefix(strings.TrimSpace(text[decoder.InputOffset():]), ":")
		// In JSON, a bare "key" is seldom a credential's name.
		if !isMemberName && name != "key" && hasCredentialName(name, word) && isDistinctive(word) {
			secrets = append(secrets, word)
		}
		if name = ""; isMemberName {
			name = word
		}
	}
}
