package parse

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// dialect is one of bash's slightly different sets of backslash escapes.
type dialect uint8

const (
	ansiC    dialect = iota // $'...' and printf's format
	echoFlag                // echo -e and printf's %b, where octal starts with \0
)

func decodeEscapes(text string, d dialect) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	const names, values = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' || i+1 == len(text) {
			out = append(out, text[i])
			continue
		}
		c, rest := text[i+1], text[i+2:]
		if at := strings.IndexByte(names, c); at >= 0 && (d == ansiC || at <= strings.IndexByte(names, '\\')) {
			out, i = append(out, values[at]), i+1
			continue
		}
		n, digits := 0, 0
		switch {
		case c == 'x':
			n, digits = leadingNumber(rest, 16, 2)
		case c == 'u':
			n, digits = leadingNumber(rest, 16, 4)
		case c == 'U':
			n, digits = leadingNumber(rest, 16, 8)
		case d == echoFlag:
			if c == '0' {
				n, digits = leadingNumber(text[i+1:], 8, 4)
				i--
			}
		default:
			if n, digits = leadingNumber(text[i+1:], 8, 3); digits > 0 {
				i--
			}
		}
		switch {
		case digits == 0:
			out = append(out, '\\')
			continue
		case c == 'u' || c == 'U':
			out = utf8.AppendRune(out, rune(min(n, firstHole)))
		default:
			out = append(out, byte(n))
		}
		i += 1 + digits
	}
	return string(out)
}

func leadingNumber(text string, base, most int) (n, digits int) {
	for digits < min(most, len(text)) {
		digit, err := strconv.ParseUint(text[digits:digits+1], base, 8)
		if err != nil {
			break
		}
		n, digits = n*base+int(digit), digits+1
	}
	return n, digits
}

func echo(args []string) string {
	newline, escapes := "\n", false
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
		for _, flag := range args[0][1:] {
			if flag == 'n' {
				newline = ""
			} else {
				escapes = flag == 'e'
			}
		}
		args = args[1:]
	}
	text := strings.Join(args, " ")
	if escapes {
		text = decodeEscapes(text, echoFlag)
	}
	return text + newline
}

// printf formats strings exactly; numbers and padding are unknown.
func (in *interpreter) printf(format string, args []string) string {
	var out strings.Builder
	for {
		in.spendBytes(len(format) * 8)
		before := len(args)
		for rest := format; rest != ""; {
			text, directive, found := strings.Cut(rest, "%")
			out.WriteString(decodeEscapes(text, ansiC))
			verb := strings.TrimLeft(directive, "-+ #0123456789.*")
			if !found || verb == "" {
				break
			}
			if rest = verb[1:]; verb[0] == '%' {
				out.WriteByte('%')
				continue
			}
			var arg string
			if len(args) > 0 {
				arg, args = args[0], args[1:]
			}
			switch plain := verb == directive; {
			case plain && verb[0] == 's':
				out.WriteString(arg)
			case plain && verb[0] == 'b':
				out.WriteString(decodeEscapes(arg, echoFlag))
			case verb[0] == 'q':
				out.WriteString(quote(arg))
			case verb[0] == 's':
				out.WriteString(in.derive(arg))
			default:
				out.WriteString(unknown)
			}
		}
		if len(args) == 0 || len(args) == before {
			return out.String()
		}
	}
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}
