// Package shellargs reads a command line as bash does.
package shellargs

import (
	"errors"
	"fmt"
	"slices"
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
		// Until the first letter, bash takes -login for --login.
		if _, isLong := longOperands("-" + option); isLong && letters == "" {
			option = "-" + option
		}
		operands, isLong := longOperands(option)
		if !isLong {
			if strings.Trim(option[1:], "abcefhiklmnoprstuvxBCDEHOPT") != "" {
				const hint = "lena-exec's own flags come before bash's, and `lena-exec --help` lists them"
				return in, fmt.Errorf("unknown option %q; %s", option, hint)
			}
			operands = strings.Count(strings.ToLower(option), "o")
			letters += option[1:] // bash takes +c for -c
			option = strings.NewReplacer("c", "", "s", "").Replace(option)
		}
		if operands > len(args) {
			return in, fmt.Errorf("%s needs an argument", option)
		}
		if len(option) > 1 {
			in.Options = append(append(in.Options, option), args[:operands]...)
		}
		if args = args[operands:]; option == "--version" || option == "--help" {
			return Invocation{Name: name, Options: []string{option}}, nil // bash answers, and runs nothing
		}
	}
	switch has := func(letter string) bool { return strings.Contains(letters, letter) }; {
	case has("c") && len(args) == 0:
		return in, errors.New("-c needs a script")
	case has("c"):
		in.Operand, in.Params = args[0], args[1:]
	case len(args) > 0 && !has("s") && slices.Contains([]string{"/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"}, args[0]):
		in.Source, in.Params = Stdin, args[1:] // it can be read only once, and judging it does that
	case len(args) > 0 && !has("s"):
		in.Source, in.Operand, in.Params = File, args[0], args[1:]
	case has("i") || stdinIsTerminal:
		in.Source, in.Params = Interactive, args
	default:
		in.Source, in.Params = Stdin, args
	}
	return in, nil
}

// longOperands says how many words follow one of bash's long options.
func longOperands(option string) (count int, isLong bool) {
	switch option {
	case "--rcfile", "--init-file":
		return 1, true
	case "--debug", "--debugger", "--dump-po-strings", "--dump-strings", "--help", "--login", "--noediting", "--noprofile",
		"--norc", "--posix", "--pretty-print", "--restricted", "--verbose", "--version":
		return 0, true
	}
	return 0, false
}
