package git

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// The Nth credential of a file is shown as markStart + N + markEnd, which is
// valid both as a value and as a URL's user name.
const (
	markStart = "lena-exec."
	markEnd   = ".hidden"
)

func mark(n int) string { return markStart + strconv.Itoa(n) + markEnd }

// span is the text from start up to end.
type span struct{ start, end int }

// Mask returns a config file with a mark in place of each credential, and
// whether it had any. All that follows a syntax error counts as one.
func Mask(data []byte) (masked []byte, hid bool) {
	text, hidden := mask(normalize(data), mark)
	if len(hidden) == 0 {
		return data, false
	}
	return []byte(text), true
}

func mask(text string, mark func(n int) string) (masked string, hidden []string) {
	spans := append(credentialValues(text), credentialsInURLs(text)...)
	slices.SortStableFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	at := 0
	for _, s := range spans {
		if s.start >= at {
			out.WriteString(text[at:s.start] + mark(len(hidden)))
			hidden, at = append(hidden, text[s.start:s.end]), s.end
		}
	}
	return out.String() + text[at:], hidden
}

func credentialValues(text string) (spans []span) {
	s := scanner{text: text}
	entries, ok := s.entries()
	for i, e := range entries {
		if holdsCredential(e) {
			spans = append(spans, s.values[i])
		}
	}
	if !ok {
		spans = append(spans, span{s.statement, len(text)})
	}
	return spans
}

func holdsCredential(e Entry) bool {
	if isBoolean(e.Value) || (strings.HasPrefix(e.Value, markStart) && strings.HasSuffix(e.Value, markEnd)) {
		return false
	}
	if e.Section == "credential" && e.Key == "helper" {
		return strings.HasPrefix(e.Value, "!") // a script that prints the password
	}
	return e.Section != "alias" && (listed(e.Key, "extraheader pass smtppass dbpass") ||
		endsInOneOf(e.Key, "token password passwd secret apikey api-key"))
}

func endsInOneOf(key, endings string) bool {
	return slices.ContainsFunc(strings.Fields(endings), func(ending string) bool { return strings.HasSuffix(key, ending) })
}

// credentialsInURLs looks everywhere: in values, section names and comments.
func credentialsInURLs(text string) (spans []span) {
	// A token can stand alone as the user's name; an account's name is shorter.
	const shortestToken = 20
	for at := 0; ; {
		found := strings.Index(text[at:], "://")
		if found < 0 {
			return spans
		}
		at += found + len("://")
		authority := text[at:]
		if end := strings.IndexAny(authority, spaces+`/"`); end >= 0 {
			authority = authority[:end]
		}
		user := authority[:max(0, strings.LastIndexByte(authority, '@'))]
		if strings.Contains(user, ":") || len(user) >= shortestToken {
			spans = append(spans, span{at, at + len(user)})
		}
	}
}

var (
	errMovedCredential = errors.New("a hidden credential can only stay in its setting, or go with it")
	errFormatVersion   = errors.New("it must keep core.repositoryFormatVersion")
)

// Unmask puts the credentials of the file before back into after, which a
// command made from Mask's copy. It fails if one would end up in another
// setting, at another host, or where Mask would show it.
func Unmask(before, after []byte) ([]byte, error) {
	_, hidden := mask(normalize(before), mark)
	text := normalize(after)
	if len(hidden) == 0 || !strings.Contains(text, markStart) {
		return after, nil
	}
	anyMark := func(int) string { return mark(0) }
	restored := replaceMarks(text, len(hidden), func(n int) string { return hidden[n] })
	shown, _ := mask(restored, anyMark)
	written, _ := mask(replaceMarks(text, len(hidden), anyMark), anyMark)
	if shown != written || !keepsSettings(before, after, []byte(restored)) {
		return nil, errMovedCredential
	}
	return []byte(restored), nil
}

// replaceMarks stops once the text is too large to be parsed anyway.
func replaceMarks(text string, count int, with func(n int) string) string {
	var out strings.Builder
	for out.Len() <= MaxConfigSize {
		head, rest, found := strings.Cut(text, markStart)
		out.WriteString(head)
		if !found {
			break
		}
		tail := strings.TrimLeft(rest, "0123456789")
		n, err := strconv.Atoi(rest[:len(rest)-len(tail)])
		if tail, ended := strings.CutPrefix(tail, markEnd); ended && err == nil && n < count {
			out.WriteString(with(n))
			text = tail
		} else {
			out.WriteString(markStart)
			text = rest
		}
	}
	return out.String()
}

// keepsSettings reports whether each setting that got a credential back is one
// that the file had before. Only a remote's name may differ.
func keepsSettings(before, after, restored []byte) bool {
	was, beforeErr := ParseConfig(before)
	written, afterErr := ParseConfig(after)
	now, restoredErr := ParseConfig(restored)
	if errors.Join(beforeErr, afterErr, restoredErr) != nil || len(now) != len(written) {
		return false
	}
	identity := func(e Entry) Entry {
		if e.Section == "remote" {
			e.header, e.Subsection = "", ""
		}
		return e
	}
	known := make(map[Entry]bool, len(was))
	for _, e := range was {
		known[identity(e)] = true
	}
	for i, e := range now {
		if e != written[i] && (!known[identity(e)] || (e.Section == "remote" && e.header != written[i].header)) {
			return false
		}
	}
	return true
}

// IsRepositoryConfig reports whether git init or git clone made this file.
func IsRepositoryConfig(data []byte) bool {
	entries, _ := ParseConfig(data)
	return slices.ContainsFunc(entries, func(e Entry) bool { return e.Name() == "core.repositoryformatversion" })
}
