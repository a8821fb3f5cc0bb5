package parse

import "strings"

// token is a piece of a program in a language other than the shell's. The
// lexer knows just enough of them all to tell code from strings and comments.
type token struct {
	kind tokenKind
	text string // a string's is decoded; a name's has its qualifiers, joined by dots
}

type tokenKind uint8

const (
	punctuation tokenKind = iota
	identifier
	literal
	backquoted // a shell command, in Perl, Ruby and PHP
)

func (t token) is(mark string) bool { return t.kind == punctuation && t.text == mark }

func isNameByte(c byte) bool {
	isDigit, isLetter := c >= '0' && c <= '9', c|0x20 >= 'a' && c|0x20 <= 'z'
	isSigil := c == '$' || c == '@'
	return isLetter || isDigit || isSigil || c == '_'
}

func tokenize(text, lang string) (tokens []token) {
	for text != "" {
		width := 1
		switch c := text[0]; {
		case c == ' ' || c == '\t' || c == '\r':
		case startsComment(text, lang):
			if width = strings.IndexByte(text, '\n'); width < 0 {
				return tokens
			}
		case c == '"' || c == '\'' || c == '`':
			var t token
			t, width = lexString(text, lang)
			tokens = appendString(tokens, t, lang)
		case c == '/' && regexpWidth(text, lang, tokens) > 0:
			width = regexpWidth(text, lang, tokens)
			tokens = append(tokens, token{punctuation, "/"})
		case isNameByte(c) || startsMember(text, lang):
			width = nameWidth(text, lang)
			name := strings.ReplaceAll(strings.ReplaceAll(text[:width], "::", "."), "->", ".")
			tokens = append(tokens, token{identifier, name})
		case startsWithHole(text):
			width = holeWidth
			tokens = append(tokens, token{identifier, text[:width]})
		default:
			if len(text) > 1 && OneOf(text[:2], "== != <= >= => <> += .= := ||") {
				width = 2
			}
			tokens = append(tokens, token{punctuation, text[:width]})
		}
		text = text[width:]
	}
	return tokens
}

// startsMember finds ".name", except where a dot joins strings.
func startsMember(text, lang string) bool {
	dotJoinsStrings := lang == perl || lang == php
	return text[0] == '.' && len(text) > 1 && isNameByte(text[1]) && !dotJoinsStrings
}

// appendString adds a quoted token. It takes in Python's prefix, as in f"{x}",
// and the string that it is joined to, as in "cu" + "rl".
func appendString(tokens []token, t token, lang string) []token {
	last := len(tokens) - 1
	if lang == python && last >= 0 && tokens[last].kind == identifier && OneOf(tokens[last].text, "f r b rb fr rf") {
		if before, _, ok := strings.Cut(t.text, "{"); ok && strings.Contains(tokens[last].text, "f") {
			t.text = before + unknown + t.text[strings.LastIndexByte(t.text, '}')+1:]
		}
		tokens = tokens[:last]
	}
	if n := len(tokens); n > 1 && t.kind == literal {
		left, operator := tokens[n-2], tokens[n-1]
		if left.kind == literal && len(left.text) < maxEdited && (operator.is("+") || operator.is(".")) {
			t.text, tokens = left.text+t.text, tokens[:n-2]
		}
	}
	return append(tokens, t)
}

// regexpWidth measures /.../ or s/.../.../ where a value may start, and is 0 for a division.
func regexpWidth(text, lang string, before []token) int {
	if lang != perl && lang != ruby && lang != awk && lang != javascript {
		return 0
	}
	parts := 1
	if len(before) > 0 {
		switch last := before[len(before)-1]; {
		case last.kind == identifier && lang == perl && OneOf(last.text, "s y tr"):
			parts = 2
		case last.kind == identifier && !OneOf(last.text, "if unless and or not while when return split grep m qr"),
			last.kind == literal, last.is(")"), last.is("]"):
			return 0
		}
	}
	const longest = 256
	for i := 1; i < min(len(text), longest) && text[i] != '\n'; i++ {
		switch text[i] {
		case '\\':
			i++
		case '/':
			if parts--; parts == 0 {
				return i + 1
			}
		}
	}
	return 0
}

func startsComment(text, lang string) bool {
	switch lang {
	case javascript:
		return strings.HasPrefix(text, "//")
	case "lua":
		return strings.HasPrefix(text, "--")
	}
	return text[0] == '#'
}

func nameWidth(text, lang string) int {
	i := 1
	for i < len(text) {
		switch rest := text[i:]; {
		case isNameByte(rest[0]), rest[0] == '.' && lang != perl && lang != php, rest[0] == '-' && lang == powershell:
			i++
		case strings.HasPrefix(rest, "::") || strings.HasPrefix(rest, "->"):
			i += 2
		default:
			return i
		}
	}
	return i
}

func lexString(text, lang string) (t token, width int) {
	closer := text[:1]
	if triple := strings.Repeat(closer, 3); lang == python && strings.HasPrefix(text, triple) {
		closer = triple
	}
	// Where a string cannot span lines, a stray quote in a regular expression costs one line.
	hasOneLineStrings := lang == python || lang == javascript || lang == awk
	oneLine := hasOneLineStrings && len(closer) == 1 && closer != "`"
	end := len(closer)
	for end < len(text) && !strings.HasPrefix(text[end:], closer) && (!oneLine || text[end] != '\n') {
		if text[end] == '\\' {
			end++
		}
		end++
	}
	end = min(end, len(text))
	t = token{literal, decodeEscapes(text[len(closer):end], ansiC)}
	if closer == "`" && (lang == perl || lang == ruby || lang == php) {
		t.kind = backquoted
	}
	if strings.HasPrefix(text[end:], closer) {
		end += len(closer)
	}
	return t, end
}
