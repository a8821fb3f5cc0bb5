package git

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// MaxConfigSize is the largest config file that is parsed.
const MaxConfigSize = 4 << 20

const maxHeaderSize = 4096

// Entry is one setting. Section and Key are in lower case.
type Entry struct {
	Section, Subsection, Key, Value string
	// NoValue marks a key without "=", which git takes as true.
	NoValue bool

	// header tells [core] from [core ""], which git does too.
	header string
}

// Name is the setting's name as "git config --list" prints it.
func (e Entry) Name() string {
	if e.header == "" {
		return e.Key
	}
	return e.header + "." + e.Key
}

// ParseConfig returns a config file's settings in order, by git's grammar. As
// in git 2.45 and later, white space inside a value is kept as it is.
func ParseConfig(data []byte) ([]Entry, error) {
	if len(data) > MaxConfigSize {
		return nil, fmt.Errorf("git config is larger than %d MiB", MaxConfigSize>>20)
	}
	// Git cuts a name at a NUL, so [core "x"] with one could spell another key.
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("git config holds a NUL byte")
	}
	text := normalize(data)
	s := scanner{text: text}
	entries, ok := s.entries()
	if !ok {
		line := 1 + strings.Count(text[:min(s.at-1, len(text))], "\n")
		return nil, fmt.Errorf("git config has bad syntax on line %d", line)
	}
	return entries, nil
}

func normalize(data []byte) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}

type scanner struct {
	text      string
	at        int
	statement int    // where the header or setting last read starts
	values    []span // for each setting, from its value to the end of the line
}

// next returns the next byte, and newlines for ever after the last.
func (s *scanner) next() byte {
	s.at++
	if s.at > len(s.text) {
		return '\n'
	}
	return s.text[s.at-1]
}

// word returns the bytes that fit, in lower case, and the byte after them.
func (s *scanner) word(fits func(byte) bool) (word string, after byte) {
	start := s.at
	for after = s.next(); fits(after); {
		after = s.next()
	}
	return strings.ToLower(s.text[start : s.at-1]), after
}

func (s *scanner) skipLine() {
	for s.next() != '\n' {
		continue
	}
}

// entries returns the settings before the first error.
func (s *scanner) entries() (entries []Entry, ok bool) {
	var header string
	for s.at < len(s.text) {
		s.statement = s.at
		switch c := s.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			s.skipLine()
		case c == '[':
			if header, ok = s.header(); !ok || header == "" || len(header) > maxHeaderSize {
				return entries, false
			}
		case isLetter(c):
			s.at--
			entry, ok := s.setting(header)
			if !ok {
				return entries, false
			}
			entries = append(entries, entry)
		default:
			return entries, false
		}
	}
	return entries, true
}

// header reads `section]`, `section.sub]` or `section "sub"]`.
func (s *scanner) header() (string, bool) {
	section, c := s.word(func(c byte) bool { return isNameByte(c) || c == '.' })
	if !isSpace(c) {
		return section, c == ']'
	}
	for isSpace(c) && c != '\n' {
		c = s.next()
	}
	if c != '"' {
		return "", false
	}
	header := []byte(section + ".")
	for c = s.next(); c != '"'; c = s.next() {
		if c == '\\' {
			c = s.next()
		}
		if c == '\n' {
			return "", false
		}
		header = append(header, c)
	}
	return string(header), s.next() == ']'
}

func (s *scanner) setting(header string) (entry Entry, ok bool) {
	key, c := s.word(isNameByte)
	entry = Entry{Key: key, header: header}
	entry.Section, entry.Subsection, _ = strings.Cut(header, ".")
	for c == ' ' || c == '\t' {
		c = s.next()
	}
	if c != '=' {
		entry.NoValue = true
		s.values = append(s.values, span{})
		return entry, c == '\n'
	}
	start := len(s.text) - len(strings.TrimLeft(s.text[s.at:], " \t"))
	entry.Value, ok = s.value()
	s.values = append(s.values, span{start, min(s.at-1, len(s.text))})
	return entry, ok
}

func (s *scanner) value() (string, bool) {
	var value []byte
	end := 0 // of the value without its trailing white space
	quoted := false
	for {
		switch c := s.next(); {
		case c == '\n':
			return string(value[:end]), !quoted
		case !quoted && (c == '#' || c == ';'):
			s.skipLine()
			return string(value[:end]), true
		case !quoted && isSpace(c):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			value = append(value, c)
		default:
			c = s.next()
			if i := strings.IndexByte(escapeLetters, c); i >= 0 {
				value = append(value, escapedBytes[i])
			} else if c != '\n' {
				return "", false
			}
		}
		end = len(value)
	}
}

// A backslash and escapeLetters[i] stand for escapedBytes[i] in a value.
const (
	escapeLetters = `ntb"\`
	escapedBytes  = "\n\t\b\"\\"
)

// spaces are white space to git, which counts no form feed or vertical tab.
const spaces = " \t\n\r"

func isSpace(c byte) bool    { return strings.IndexByte(spaces, c) >= 0 }
func isLetter(c byte) bool   { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isNameByte(c byte) bool { return isLetter(c) || ('0' <= c && c <= '9') || c == '-' }
