// Package shellargs reads a command line as bash does.
package shellargs

import (
	"errors"
	"fmt"
	"strings"
)

// Source is where a shell gets its commands.
type Source uint8

// The sources.
const (
	Inline      Source = iota // the operand of -c
	File                      // a script file
	Stdin                     // standard input, to its end
	Interactive               // a person or a program at a prompt
)

// Invocation is a call of a shell.
type Invocation struct {
	Name    string   // "bash" or "sh"; empty is bash
	Options []string // without -c and -s
	Source  Source
	Operand string   // the script for Inline, the file for File
	Params  []string // for Inline from $0, else from $1
}

// Parse reads the arguments that follow a shell's name.
func Parse(name string, args []string, stdinIsTerminal bool) (Invocation, error) {
	in := Invocation{Name: name}
	letters := ""
	for len(args) > 0 && len(args[0]) > 0 && (args[0][0] == '-' || args[0][0] == '+') {
		option := args[0]
		args = args[1:]
		if option == "--" || option == "-" {
			break
		}
		operands, err := countOperands(option)
		if err != nil {
			return in, err
		} else if operands > len(args) {
			return in, fmt.Errorf("%s needs an argument", option)
		}
		if !strings.HasPrefix(option, "--") {
			letters += option[1:] // bash takes +c for -c
			option = strings.NewReplacer("c", "", "s", "").Replace(option)
		}
		if len(option) > 1 {
			in.Options = append(append(in.Options, option), args[:operands]...)
		}
		args = args[operands:]
	}
	switch has := func(letter string) bool { return strings.Contains(letters, letter) }; {
	case has("c") && len(args) == 0:
		return in, errors.New("-c needs a script")
	case has("c"):
		in.Operand, in.Params = args[0], args[1:]
	case len(args) > 0 && !has("s"):
		in.Source, in.Operand, in.Params = File, args[0], args[1:]
	case has("i") || stdinIsTerminal:
		in.Source, in.Params = Interactive, args
	default:
		in.Source, in.Params = Stdin, args
	}
	return in, nil
}

func countOperands(option string) (int, error) {
	switch option {
	case "--rcfile", "--init-file":
		return 1, nil
	case "--login", "--noprofile", "--norc", "--noediting", "--posix", "--restricted", "--verbose":
		return 0, nil
	}
	if strings.Trim(option[1:], "abcefhiklmnoprstuvxBCEHOPT") != "" || strings.HasPrefix(option, "--") {
		return 0, fmt.Errorf("unknown option %s; see `lena-exec --help`", option)
	}
	return strings.Count(strings.ToLower(option), "o"), nil
}
