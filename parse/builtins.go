package parse

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func isBuiltin(name string) bool {
	switch name {
	case ".", ":", "[", "alias", "bg", "bind", "break", "builtin", "caller", "cd", "command", "compgen", "complete",
		"compopt", "continue", "declare", "dirs", "disown", "echo", "enable", "eval", "exec", "exit", "export",
		"false", "fc", "fg", "getopts", "hash", "help", "history", "jobs", "kill", "let", "local", "logout",
		"mapfile", "popd", "printf", "pushd", "pwd", "read", "readarray", "readonly", "return", "set", "shift",
		"shopt", "source", "suspend", "test", "times", "trap", "true", "type", "typeset", "ulimit", "umask",
		"unalias", "unset", "wait":
		return true
	}
	return false
}

const dirStackKey = "pushd"

func (in *interpreter) builtin(c *Command) (result outcome) {
	switch c.Name {
	case "echo", "printf", "pwd", "type":
		in.printer(c)
	case "cd", "pushd", "popd":
		in.move(c)
	case "eval":
		return in.code(c, strings.Join(withoutDashes(c.Args), " "))
	case "source", ".":
		return in.source(c)
	case "trap":
		if args := withoutDashes(c.Args); len(args) > 1 && !strings.HasPrefix(args[0], "-") {
			in.subshell(func() {
				in.set(dirKey, in.fresh()) // it runs later, wherever the script is by then
				in.code(c, args[0])
			})
		}
	case "exec", "command", "builtin":
		a := Grammar{Short: "a", InOrder: true}.Parse(c.Args)
		if a.Has("-v -V") {
			in.printLocation(a.Operand(0))
			break
		}
		return in.run(a.Operands)
	case "read", "mapfile", "readarray":
		in.readInput(c)
	case "test", "[":
		for i := 1; i < len(c.Args); i++ {
			in.noteTest(c.Args[i-1], c.Args[i])
		}
		return in.compare(c.Args)
	case "exit", "return", "continue", "break":
		return outcome{
			exits: c.Name == "exit" || in.branches > 0 || in.conditions > 0,
			fails: len(c.Args) > 0 && c.Args[0] != "0",
		}
	case "false":
		return outcome{fails: true}
	default:
		in.changeState(c)
	}
	return result
}

func withoutDashes(args []string) []string {
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
}

// printer models echo and its like, which are both builtins and programs.
func (in *interpreter) printer(c *Command) {
	switch args := withoutDashes(c.Args); {
	case c.Name == "printf" && len(args) > 2 && args[0] == "-v":
		in.set(args[1], in.printf(args[2], args[3:]))
	case in.fds[1] == nil:
	case c.Name == "echo":
		in.print(echo(c.Args))
	case c.Name == "pwd":
		in.print(in.dir() + "\n")
	case len(args) == 0:
	case c.Name == "printf":
		in.print(in.printf(args[0], args[1:]))
	default:
		in.printLocation(args[len(args)-1])
	}
}

func (in *interpreter) printLocation(program string) {
	in.print(in.standIn("bin", hole{}) + "/" + path.Base(program) + "\n")
}

func (in *interpreter) move(c *Command) {
	a := Grammar{InOrder: true}.Parse(c.Args)
	target, stack := a.Operand(0), in.bindings[dirStackKey].values
	in.spendBytes(len(stack) * 16)
	switch {
	case c.Name == "popd" && len(stack) > 0:
		target = stack[len(stack)-1]
		in.set(dirStackKey, stack[:len(stack)-1]...)
	case c.Name == "pushd":
		in.set(dirStackKey, append(slices.Clone(stack), in.dir())...)
	case target == "-":
		target = in.get("OLDPWD")
	case c.Name == "cd" && len(a.Operands) == 0:
		target = in.lookup("HOME")
	}
	if target == "" || in.model.patterns[target] {
		target = in.fresh()
	}
	in.changeDir(target)
}

func (in *interpreter) source(c *Command) (result outcome) {
	args := withoutDashes(c.Args)
	if len(args) == 0 {
		return result
	}
	in.uses(c, Read, args[0])
	if file := in.openCode(args[0]); file != nil {
		result = in.code(c, file.String())
	}
	return result
}

func (in *interpreter) readInput(c *Command) {
	a := Grammar{Short: "dnuCcOs"}.Parse(c.Args)
	if c.Name == "read" {
		a = Grammar{Short: "adinNptu"}.Parse(c.Args)
	}
	input := in.fds[0]
	if fd, ok := descriptorNumber(a.Value("-u")); ok {
		input = in.fds[fd]
	}
	names := slices.Concat(a.Operands, a.Values("-a"))
	if len(names) == 0 {
		names = []string{"REPLY", "MAPFILE"}
	}
	text := input.String()
	line, rest, _ := strings.Cut(text[:min(len(text), maxEdited)], "\n")
	isOneKnownLine := rest == "" && len(text) < maxEdited && line != unknown
	takesWholeLine := len(a.Operands) == 1 && !a.Has("-d -n -N")
	for _, name := range names {
		if isOneKnownLine && takesWholeLine {
			in.set(name, strings.TrimSpace(line))
		} else if syntax.ValidName(name) {
			in.set(name, in.derive(input.traced()))
		}
	}
}

// changeState models the builtins that only change the shell's own state.
func (in *interpreter) changeState(c *Command) {
	switch c.Name {
	case "set":
		in.setOptions(c.Args)
	case "shift":
		n := 1
		if len(c.Args) > 0 {
			n, _ = strconv.Atoi(c.Args[0])
		}
		if params := in.bindings[paramsKey].values; n >= 0 && n <= len(params) {
			in.set(paramsKey, params[n:]...)
		}
	case "unset":
		a := Grammar{}.Parse(c.Args)
		functions := a.Has("-f")
		for _, name := range a.Operands {
			if functions {
				in.set(functionKey + name)
			} else if syntax.ValidName(name) {
				in.set(name)
			}
		}
	case "getopts":
		if len(c.Args) > 1 && syntax.ValidName(c.Args[1]) {
			in.set(c.Args[1], in.fresh())
		}
	case "alias", "export", "declare", "local", "readonly", "typeset":
		for _, word := range c.Args {
			if name, value, ok := strings.Cut(word, "="); ok && c.Name == "alias" {
				in.set(aliasKey+name, value)
			} else if ok && syntax.ValidName(name) {
				in.export(name, value)
			}
		}
	}
}

func (in *interpreter) setOptions(args []string) {
	for i := 0; i < len(args); i++ {
		word := args[i]
		if word == "--" || word == "" || (word[0] != '-' && word[0] != '+') {
			in.set(paramsKey, withoutDashes(args[i:])...)
			return
		}
		errexit := strings.Contains(word, "e")
		if strings.HasSuffix(word, "o") && i+1 < len(args) {
			i++
			errexit = errexit || args[i] == "errexit"
		}
		if errexit && word[0] == '-' {
			in.set(errexitKey, "on")
		} else if errexit {
			in.set(errexitKey, "off")
		}
	}
}
