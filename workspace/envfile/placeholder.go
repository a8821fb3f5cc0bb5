package envfile

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"lena-exec/audit/redact"
)

// Placeholder returns a value of the same kind, so that a program's validation
// passes. It depends on the name, and on the value's kind, length and well-known
// parts alone. It is never longer than the value, and needs no quotes.
func Placeholder(name, value string) string {
	const shortestKey, hexDigits = 16, digits + "abcdefABCDEF"
	if address, isURL := splitURL(value); isURL {
		return address.masked(name)
	}
	size := len(value)
	switch {
	case value == "":
		return ""
	case consistsOf(value, digits):
		return "1" + strings.Repeat("0", size-1)
	case size >= shortestKey && consistsOf(value, hexDigits):
		return noise(name, size)
	case size == 36 && strings.Count(value, "-") == 4 && consistsOf(value, hexDigits+"-"):
		return "00000000-0000-4000-8000-" + noise(name, 12)
	case value[0] == '{' && value[size-1] == '}':
		return "{}"
	case value[0] == '[' && value[size-1] == ']':
		return "[]"
	case isMailAddress(value):
		return firstThatFits(size, "masked@"+maskedHost, "x@x.invalid", "x@x.xx")
	}
	prefix := knownPrefix(value)
	padding := min(2, size-len(strings.TrimRight(value, "=")), size-len(prefix)) // by which base64 gives its length
	return prefix + filler(name, size-len(prefix)-padding) + "=="[:padding]
}

// CredentialPlaceholder returns a placeholder that can be found again in a request:
// a token with the value's known prefix and length, or longer if the value is short.
func CredentialPlaceholder(name, value string) string {
	const shortestBody = 12 // the mark, and enough to tell names apart
	prefix := redact.TokenPrefix(value)
	return prefix + filler(name, max(len(value)-len(prefix), shortestBody))
}

// maskedHost is under a top-level domain that never resolves.
const maskedHost = "masked.invalid"

func knownPrefix(value string) string {
	for _, prefix := range []string{"base64:", "pk_live_", "pk_test_"} { // Laravel's key, Stripe's public ones
		if strings.HasPrefix(value, prefix) {
			return prefix
		}
	}
	return redact.TokenPrefix(value)
}

// filler returns size letters and digits that redaction knows for a placeholder.
func filler(name string, size int) string {
	return (redact.PlaceholderMark + strings.ToUpper(noise(name, size)))[:size]
}

// noise differs from name to name, since some programs refuse two equal keys.
func noise(name string, size int) string {
	sum := sha256.Sum256([]byte(name))
	return strings.Repeat(hex.EncodeToString(sum[:]), size/len(sum)+1)[:size]
}

func isMailAddress(value string) bool {
	_, domain, found := strings.Cut(value, "@")
	return found && strings.Contains(domain, ".") && consistsOf(value, letters+digits+"@._+-")
}

func firstThatFits(size int, choices ...string) string {
	for _, choice := range choices {
		if len(choice) <= size {
			return choice
		}
	}
	return strings.Repeat("x", size)
}

// address is a URL in parts. net/url refuses many that people write, such as one with "#" in its password.
type address struct {
	scheme, login, host, path string
	hasLogin                  bool
}

// splitURL knows only listed schemes: any other text before "://" could be a part of the secret.
func splitURL(value string) (a address, isURL bool) {
	const schemes = "http https ws wss grpc ftp sftp ssh git file s3 gs jdbc sqlite sqlite3 postgres postgresql psql " +
		"postgis pgsql mysql mysql2 mariadb mssql sqlserver oracle mongodb srv redis rediss memcached amqp amqps kafka " +
		"nats mqtt smtp smtps ldap ldaps neo4j bolt clickhouse libsql prisma cloudinary " +
		"asyncpg psycopg psycopg2 pymysql aiosqlite tcp udp unix"
	var rest string
	a.scheme, rest, isURL = strings.Cut(value, "://")
	for part := range strings.SplitSeq(strings.ReplaceAll(a.scheme, ":", "+"), "+") {
		isURL = isURL && isListed(part, schemes)
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		a.login, rest, a.hasLogin = rest[:at], rest[at+1:], true
	}
	end := strings.IndexAny(rest+"/", "/?#")
	a.host, a.path = rest[:end], rest[end:]
	return a, isURL
}

func (a address) masked(name string) string {
	url := a.scheme + "://"
	if a.hasLogin {
		user, password, hasPassword := strings.Cut(a.login, ":")
		if url += filler(name, len(user)); hasPassword {
			url += ":" + filler(name, len(password))
		}
		url += "@"
	}
	if isLoopback(a.host) {
		url += a.host
	} else {
		url += firstThatFits(len(a.host), maskedHost, "x.invalid")
	}
	switch path, _, _ := strings.Cut(a.path, "?"); {
	case !strings.HasPrefix(path, "/"):
		return url
	case isWellKnownPath(path):
		return url + path
	case consistsOf(path[1:], digits): // as Sentry's project is
		return url + "/1"
	default:
		return url + "/" + filler(name, len(path)-1)
	}
}
