package tools

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"unicode"

	"lena-exec/audit"
	"lena-exec/internal/host/environ"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/rules"
)

func checkCredentials(
	s *pipeline.Session,
	tool string,
	constraints map[string]manifest.Constraint,
	args map[string]string,
) *rules.Finding {
	// With DB_PASSWORD=postgres, ordinary commands, paths and files hold the
	// password by chance. It counts only for tools that may send it somewhere.
	local := IsBuiltin(tool) && tool != manifest.HTTPGet
	for _, arg := range slices.Sorted(maps.Keys(args)) {
		if isFixed(constraints[arg]) || !holdsCredential(s.Redactor(), args[arg]) ||
			(local && !holdsCredential(withoutWords(s), args[arg])) {
			continue
		}
		return deny(
			ruleCredential,
			"the argument "+excerpt(arg)+" holds a withheld credential",
			"leave it out; a tool that needs one gets it from the manifest",
		)
	}
	return nil
}

// withoutWords knows the session's credentials but for those that could be an ordinary word.
func withoutWords(s *pipeline.Session) *audit.Redactor {
	const longestWord = 12
	return audit.NewRedactor(
		slices.DeleteFunc(environ.Credentials(s.Env, s.Policy.Env.Reserved...), func(value string) bool {
			return len(value) <= longestWord && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
		}),
	)
}

// holdsCredential undoes what a model does by heart or with one common program.
// It is a last net, and no boundary: an invented code gets through.
func holdsCredential(redactor *audit.Redactor, text string) bool {
	// The redactor itself knows the standard base64 and hex spellings.
	if redactor.Contains(text) {
		return true
	}
	joined := strings.Map(withoutSpace, text)
	backwards := []byte(joined)
	slices.Reverse(backwards)
	readings := []string{joined, string(backwards), strings.Map(rot13, joined), unescape(joined),
		strings.NewReplacer("-", "+", "_", "/").Replace(joined),
		keep(strings.NewReplacer("0x", "", `\x`, "").Replace(strings.ToLower(joined)), "0123456789abcdef"),
	}
	if slices.ContainsFunc(readings, redactor.ContainsDistinctive) {
		return true
	}
	const upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return decodesToCredential(
		redactor,
		keep(joined, upper+"234567"),
		8,
		base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString,
	) ||
		decodesToCredential(redactor, keep(joined, upper+strings.ToLower(upper)+"0123456789+/"), 4, base64.RawStdEncoding.DecodeString)
}

// decodesToCredential tries each place in a group at which the encoding may have started.
func decodesToCredential(redactor *audit.Redactor, digits string, group int, decode func(string) ([]byte, error)) bool {
	for start := range min(group, len(digits)) {
		rest := digits[start:]
		decoded, _ := decode(rest + strings.Repeat("A", group-len(rest)%group)) // whole groups of digits always decode
		if redactor.ContainsDistinctive(string(decoded)) {
			return true
		}
	}
	return false
}

func withoutSpace(r rune) rune {
	if unicode.IsSpace(r) || !unicode.IsPrint(r) {
		return -1
	}
	return r
}

func keep(text, alphabet string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(alphabet, r) {
			return r
		}
		return -1
	}, text)
}

func rot13(r rune) rune {
	switch lower := r | 0x20; {
	case lower >= 'a' && lower <= 'm':
		return r + 13
	case lower >= 'n' && lower <= 'z':
		return r - 13
	}
	return r
}

// unescape decodes each %XX and, unlike net/url, carries on past a stray "%".
func unescape(text string) string {
	before, rest, found := strings.Cut(text, "%")
	plain := []byte(before)
	for found {
		before, rest, found = strings.Cut(rest, "%")
		if escaped, err := hex.DecodeString(before[:min(2, len(before))]); err == nil && len(escaped) == 1 {
			plain = append(append(plain, escaped...), before[2:]...)
		} else {
			plain = append(append(plain, '%'), before...)
		}
	}
	return string(plain)
}

// Scrub takes credentials out of a request's reason and, if it is refused, out
// of its arguments: the log's own redaction knows fewer spellings.
func Scrub(redactor *audit.Redactor, request *pipeline.Request) {
	scrubbed := func(text string) string {
		if holdsCredential(redactor, redactor.Text(text)) {
			return audit.Redacted
		}
		return text
	}
	if request.Reason = scrubbed(request.Reason); !isRefusal(request.Denied) {
		return
	}
	request.Args = maps.Clone(request.Args)
	for arg, value := range request.Args {
		request.Args[arg] = scrubbed(value)
	}
}
