package redact

import "strings"

// privateKey removes the base64 lines next to a PEM boundary, given the place
// of its word PRIVATE. It removes nothing else: otherwise two boundaries in
// comments would hide the commands between them from the log.
func (s *search) privateKey(word int) {
	label, _, closed := strings.Cut(s.text[word:min(len(s.text), word+32)], "-----")
	before := s.text[max(0, word-32):word]
	dashes := strings.LastIndex(before, "-----")
	if !closed || dashes < 0 || !strings.HasPrefix(label, "PRIVATE KEY") {
		return
	}
	boundary := span{word - len(before) + dashes, word + len(label) + len("-----")}
	key := boundary
	if strings.HasPrefix(before[dashes:], "-----BEGIN") {
		if key.end = s.keyEnd(boundary.end); s.text[key.end-1] != '-' || key == boundary {
			s.scatteredKey(key.end)
		}
	} else {
		key.start = s.keyStart(boundary.start)
	}
	if key != boundary || s.classifying {
		s.found = append(s.found, key)
	}
	s.shapeEnd = key.end
}

// minKeyLine is longer than the words of a command.
const minKeyLine = 16

func (s *search) keyEnd(end int) int {
	for at := end; ; {
		rest := s.text[at:]
		line := s.leading(rest, "+/=")
		switch last := lastKeyLine(rest); {
		case strings.HasPrefix(rest, "-----END"):
			at += len("-----")
			return s.skip(at+len(s.leading(s.text[at:], " ")), "-")
		case strings.HasPrefix(rest, `\n`) || strings.HasPrefix(rest, `\r`):
			at += 2
		case rest != "" && isSpace(rest[0]):
			at++
		case isKeyHeader(line, rest[len(line):]):
			at += len(s.leading(rest, "-:, ."))
		case last != "":
			at += len(last)
		case len(line) >= minKeyLine || strings.Contains(line, "="):
			at += len(line)
			end = at
		default:
			return end
		}
	}
}

// lastKeyLine returns the word at the start of text, if the key's end follows it.
func lastKeyLine(text string) string {
	line, _, found := strings.Cut(text[:min(len(text), 96)], "-----END")
	line = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(line, " \r\n"), `\n`), `\r`)
	if !found || leading(line, "+/=_-.") != line {
		return ""
	}
	return line
}

func isKeyHeader(word, after string) bool {
	switch word {
	case "Proc", "DEK":
		return strings.HasPrefix(after, "-Type:") || strings.HasPrefix(after, "-Info:")
	case "Version", "Comment":
		return strings.HasPrefix(after, ":")
	}
	return false
}

// keyStart serves a key whose beginning is missing, as in the output of tail.
func (s *search) keyStart(start int) int {
	for last := true; ; last = false {
		before := strings.TrimRight(s.text[s.shapeEnd:max(start, s.shapeEnd)], "\r\n")
		line := before[strings.LastIndexByte(before, '\n')+1:]
		s.lookedAhead += len(line)
		if line == "" || leading(line, "+/=") != line || (len(line) < minKeyLine && !last) {
			return start
		}
		start = s.shapeEnd + len(before) - len(line)
	}
}

// scatteredKey finds the lines of a key that stand in quotes or comments.
func (s *search) scatteredKey(at int) {
	const longestKey, fullLine = 16 << 10, 40
	for limit := min(len(s.text), at+longestKey); at < limit && !strings.HasPrefix(s.text[at:], "-----"); {
		line := s.leading(s.text[at:], "+/=")
		if len(line) >= fullLine && line != strings.ToLower(line) {
			s.found = append(s.found, span{at, at + len(line)})
		}
		at += max(1, len(line))
	}
}
