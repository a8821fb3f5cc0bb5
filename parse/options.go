package parse

import "strings"

// Grammar says how a program reads its options, in getopt's manner.
type Grammar struct {
	Short    string // letters that take a value
	Attached string // letters whose value, if any, is the rest of the word
	Long     string // names that take a value, separated by spaces and without dashes
	Switches string // if set, any other long option takes the next word, unless that is one too
	InOrder  bool   // the first operand ends the options
}

// Option is one option as given, such as "-o" or "--output".
type Option struct{ Name, Value string }

// Arguments are a command's words, sorted into options and operands. Its
// methods take the spellings of an option separated by spaces: "-o --output".
type Arguments struct {
	Options  []Option
	Operands []string
}

// takesValue reports whether a long option uses the first of the words that follow it.
func (g Grammar) takesValue(name string, following []string) bool {
	unlisted := g.Switches != "" && !OneOf(name, g.Switches)
	valueFollows := len(following) > 0 && !strings.HasPrefix(following[0], "--")
	return OneOf(name, g.Long) || (unlisted && valueFollows)
}

// Parse sorts the words that follow a program's name.
func (g Grammar) Parse(args []string) (a Arguments) {
	value := func() (next string) {
		if len(args) > 0 {
			next, args = args[0], args[1:]
		}
		return next
	}
	for len(args) > 0 {
		if isOperand := len(args[0]) < 2 || args[0][0] != '-'; isOperand && g.InOrder {
			a.Operands = args
			return a
		} else if isOperand {
			a.Operands = append(a.Operands, value())
			continue
		}
		switch word := value(); {
		case word == "--":
			a.Operands = append(a.Operands, args...)
			return a
		case word[1] == '-':
			name, attached, ok := strings.Cut(word, "=")
			if !ok && g.takesValue(name[2:], args) {
				attached = value()
			}
			a.Options = append(a.Options, Option{name, attached})
		default:
			for i := 1; i < len(word); i++ {
				option, rest := Option{Name: shortName(word[i])}, word[i+1:]
				valued := strings.IndexByte(g.Short, word[i]) >= 0
				if valued || strings.IndexByte(g.Attached, word[i]) >= 0 || strings.HasPrefix(rest, "=") {
					if option.Value, i = strings.TrimPrefix(rest, "="), len(word); rest == "" && valued {
						option.Value = value()
					}
				}
				a.Options = append(a.Options, option)
			}
		}
	}
	return a
}

func shortName(letter byte) string { return string([]byte{'-', letter}) }

// Has reports whether the option was given.
func (a Arguments) Has(names string) bool {
	for _, option := range a.Options {
		if OneOf(option.Name, names) {
			return true
		}
	}
	return false
}

// Values returns each value given to the option.
func (a Arguments) Values(names string) (values []string) {
	for _, option := range a.Options {
		if OneOf(option.Name, names) {
			values = append(values, option.Value)
		}
	}
	return values
}

// Value returns the last value given to the option.
func (a Arguments) Value(names string) (value string) {
	for _, option := range a.Options {
		if OneOf(option.Name, names) {
			value = option.Value
		}
	}
	return value
}

// Operand returns the operand at an index, or "".
func (a Arguments) Operand(i int) string {
	if i < 0 || i >= len(a.Operands) {
		return ""
	}
	return a.Operands[i]
}

// From returns the operands from an index on.
func (a Arguments) From(i int) []string { return a.Operands[min(i, len(a.Operands)):] }

// OneOf reports whether a list of words separated by spaces holds word. Tables
// are kept in this form because it costs nothing at start-up.
func OneOf(word, list string) bool {
	for from := 0; word != ""; {
		i := strings.Index(list[from:], word)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(word)
		if (start == 0 || list[start-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return !strings.Contains(word, " ")
		}
		from = start + 1
	}
	return false
}
