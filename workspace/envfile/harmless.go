package envfile

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"lena-exec/audit/redact"
)

// isHarmless reports whether a value is plainly no secret. It accepts listed words and
// small numbers, and the names by which an application finds its own code and data.
func isHarmless(name, value string) bool {
	words := strings.Split(strings.ToLower(name), "_")
	if value == "" {
		return true
	}
	if isListed(strings.ToLower(value), "true false yes no on off 0 1") {
		return !redact.NamesCredential(name) || isListed(words[len(words)-1], "auth oauth jwt cookies secure")
	}
	if redact.NamesCredential(name) {
		return false
	}
	if namesOwnCode(name, value) || isDatabaseFile(value) {
		return true
	}
	if isPort(value) {
		return slices.ContainsFunc(words, namesQuantity)
	}
	if a, isURL := splitURL(value); isURL {
		return !a.hasLogin && isLoopback(a.host) && isWellKnownPath(a.path)
	}
	for item := range strings.SplitSeq(value, ",") {
		if !isLoopback(item) && !isListed(strings.ToLower(item), wellKnownWords) {
			return false
		}
	}
	return true
}

// namesOwnCode knows the keys whose meaning a framework or the C library fixes: a module, a path, a
// time zone or a locale. An application cannot start with a placeholder there. Whether the value names
// a file is not asked, since a command could then test guesses by making files.
func namesOwnCode(name, value string) bool {
	const keys = "FLASK_APP QUART_APP CELERY_APP UVICORN_APP LITESTAR_APP DJANGO_SETTINGS_MODULE " +
		"DJANGO_CONFIGURATION PYTHONPATH NODE_PATH TS_NODE_PROJECT COMPOSE_FILE SPRING_PROFILES_ACTIVE TZ LANG LC_ALL"
	return isListed(name, keys) && isPlainPath(strings.ReplaceAll(strings.TrimSuffix(value, "()"), ":", "/"))
}

// isDatabaseFile knows SQLite's URLs. With a masked name, an application would quietly start a new, empty database.
func isDatabaseFile(value string) bool {
	scheme, file, _ := strings.Cut(value, ":")
	isFileName := isPlainPath(file) && isListed(path.Ext(file), ".db .sqlite .sqlite3")
	isMemory := strings.Trim(file, "/:") == "memory"
	return isListed(scheme, "file sqlite sqlite3 sqlite+aiosqlite") && (isFileName || isMemory)
}

// isPlainPath accepts short words between separators, which leaves no room for a login, a query or a token.
func isPlainPath(text string) bool {
	const longestPath, longestWord = 100, 15
	words := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune("/._-,", c) })
	isOdd := func(word string) bool {
		return len(word) > longestWord || !consistsOf(strings.TrimRight(word, digits)+"x", letters)
	}
	return len(text) <= longestPath && !slices.ContainsFunc(words, isOdd)
}

// wellKnownWords name stages, levels, drivers, formats and locales.
const wellKnownWords = "development dev production prod staging stage test testing local preview ci sandbox " +
	"trace debug verbose info notice warn warning error critical fatal silent quiet " +
	"none null auto default enabled disabled always never strict lax require prefer disable " +
	"sqlite sqlite3 mysql mariadb pgsql postgres postgresql mongodb redis memcached memory array file database " +
	"sync stack single daily stderr stdout console log smtp s3 http https tls ssl " +
	"json text pretty utf8 utf-8 utf8mb4 utc en en-us en_us hs256 rs256 " +
	"us-east-1 us-east-2 us-west-1 us-west-2 eu-west-1 eu-west-2 eu-central-1"

func namesQuantity(word string) bool {
	return strings.HasSuffix(word, "port") || isListed(word, "timeout ttl interval delay seconds minutes ms "+
		"size limit max min count workers threads concurrency retries rounds pool level version")
}

func isListed(word, list string) bool {
	return word != "" && !strings.Contains(word, " ") && strings.Contains(" "+list+" ", " "+word+" ")
}

func isPort(text string) bool {
	number, err := strconv.ParseUint(text, 10, 16)
	return err == nil && strconv.FormatUint(number, 10) == text
}

// isLoopback takes a host with or without a port.
func isLoopback(host string) bool {
	if colon := strings.LastIndexByte(host, ':'); colon > 1 && isPort(host[colon+1:]) {
		host = host[:colon]
	}
	return isListed(host, "localhost 127.0.0.1 0.0.0.0 ::1 [::1]")
}

func isWellKnownPath(path string) bool {
	for step := range strings.SplitSeq(path, "/") {
		if step != "" && !isListed(step, "api v1 v2 v3 graphql auth callback app ws postgres test dev 0 1 2") {
			return false
		}
	}
	return true
}
