package parse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// code runs text as shell code in the current shell.
func (in *interpreter) code(runner *Command, text string) (result outcome) {
	if isHole(text) || strings.TrimSpace(text) == "" {
		in.evaluate(runner, text)
		return result
	}
	in.once(text, func() {
		in.spendSteps(len(text))
		stmts, err := in.parseLeniently(text)
		if !Known(text) && (err != nil || !onlyQuoted(stmts, text)) {
			in.evaluate(runner, text)
		}
		src, span := in.src, in.span
		in.src = &source{text: text, nested: true, parent: runner.Span}
		result = in.statements(stmts)
		in.src, in.span = src, span
	})
	return result
}

// onlyQuoted reports whether every hole of code lies in quotes, as a token does
// in a header. The code is then fixed, and the walk finds what it does with them.
func onlyQuoted(stmts []*syntax.Stmt, code string) bool {
	const maxWalked = 64 << 10 // syntax.Walk recurses as deep as a list is long
	if len(code) > maxWalked {
		return false
	}
	bare := false
	for _, stmt := range stmts {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.DblQuoted:
				return false
			case *syntax.Lit:
				bare = bare || !Known(node.Value)
			}
			return true
		})
		if stmt.Cmd == nil {
			return false
		}
	}
	return !bare && len(stmts) > 0 && !strings.Contains(code, "#")
}

// childShell runs text in a new shell; params are $0, $1 and so on.
func (in *interpreter) childShell(runner *Command, text string, params []string, options ...string) {
	verified, conditions := in.verified, in.conditions
	in.conditions = 0
	in.subshell(func() {
		in.set(errexitKey, "off")
		in.set("IFS", defaultIFS)
		in.setOptions(options)
		in.setParams(params)
		in.code(runner, text)
	})
	in.verified, in.conditions = verified, conditions
}

// shellOnInput runs a shell that takes its commands from standard input.
func (in *interpreter) shellOnInput(runner *Command, params []string, options ...string) {
	input := in.fds[0]
	in.fds[0] = nil
	in.childShell(runner, input.String(), params, options...)
	in.fds[0] = input
}

// IsShell reports whether a program's base name is that of a shell.
func IsShell(name string) bool {
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "ksh93", "mksh", "ash", "hush", "rbash", "yash", "posh", "oksh",
		"csh", "tcsh", "fish", "nu", "elvish", "xonsh", "osh":
		return true
	}
	return false
}

func (in *interpreter) shell(c *Command) bool {
	if !IsShell(c.Name) {
		return false
	}
	var options []string
	var letters string
	args := c.Args
	for len(args) > 0 && args[0] != "" && (args[0][0] == '-' || args[0][0] == '+') {
		word := args[0]
		if args = args[1:]; word == "-" || word == "--" {
			break
		}
		switch {
		case OneOf(word, "--version --help"):
			return true
		case word == "--command":
			letters += "c"
		case OneOf(word, "--rcfile --init-file") && len(args) > 0:
			in.evaluate(c, in.openCode(args[0]).traced())
			args = args[1:]
		case !strings.HasPrefix(word, "--"):
			if options = append(options, word); word[0] == '-' {
				letters += word[1:min(len(word), 32)]
			}
			if strings.ContainsAny(word, "oO") && len(args) > 0 {
				options, args = append(options, args[0]), args[1:]
			}
		}
		in.spendBytes(len(letters))
	}
	options = slices.DeleteFunc(options, func(word string) bool {
		return !strings.Contains(word, "e") && !strings.HasSuffix(word, "o")
	})
	switch checksOnly := strings.Contains(letters, "n"); {
	case strings.Contains(letters, "c"):
		if len(args) > 0 && !checksOnly {
			in.childShell(c, args[0], args[1:], options...)
		}
	case len(args) == 0 || strings.Contains(letters, "s"):
		if !checksOnly {
			in.shellOnInput(c, slices.Concat([]string{c.Name}, args), options...)
		}
	default:
		in.uses(c, Read, args[0])
		if !checksOnly {
			in.shellScript(c, args, options)
		}
	}
	return true
}

func (in *interpreter) shellScript(c *Command, args, options []string) {
	if file := in.openCode(args[0]); file != nil {
		in.childShell(c, file.String(), args, options...)
		return
	}
	if isHole(args[0]) { // it may be "-c" and a command
		in.evaluate(c, args[0])
	}
	in.printDerived(in.fds[0].traced())
}
