package parse

import (
	"slices"
	"strings"
)

// language describes how an interpreter is given its program.
type language struct {
	name string
	Grammar
	inline    string // options whose value is the program
	file      string // options whose value is a file of code
	inert     string // options with which it runs nothing
	loops     string // options with which the program is applied to each line of input
	needsName bool   // without an operand it does not read a program from standard input
}

// The languages whose programs differ in how they are read.
const (
	python     = "python"
	javascript = "javascript"
	perl       = "perl"
	ruby       = "ruby"
	php        = "php"
	awk        = "awk"
	powershell = "powershell"
)

func languageOf(program string) (l language, ok bool) {
	switch name := strings.TrimRight(program, "0123456789."); name {
	case "python", "pypy", "ipython", "py", "micropython", "jython":
		l = language{name: python, Grammar: Grammar{Short: "cmWXQ"}, inline: "-c", inert: "-V -h"}
	case "node", "nodejs", "bun", "tsx", "ts-node", "zx", "qjs", "deno":
		l = language{
			name:      javascript,
			Grammar:   Grammar{Short: "erC", Long: "eval require import loader input-type env-file conditions config"},
			inline:    "-e --eval",
			file:      "-r --require --import",
			inert:     "-v -c --check --test",
			needsName: name == "bun",
		}
	case "perl":
		l = language{
			name:    perl,
			Grammar: Grammar{Short: "eEI", Attached: "MmiFxCdDV"},
			inline:  "-e -E",
			inert:   "-v -V -c",
			loops:   "-n -p",
		}
	case "ruby", "jruby", "irb":
		l = language{
			name:    ruby,
			Grammar: Grammar{Short: "erICE", Attached: "iFxW"},
			inline:  "-e",
			file:    "-r",
			inert:   "-c",
			loops:   "-n -p",
		}
	case "php":
		l = language{
			name: php, Grammar: Grammar{Short: "rRfdcSt"}, inline: "-r -R", file: "-f", inert: "-v -l -S -m -i",
		}
	case "lua", "luajit":
		l = language{name: "lua", Grammar: Grammar{Short: "el"}, inline: "-e", inert: "-v"}
	case "awk", "gawk", "mawk", "nawk":
		l = language{
			name:    awk,
			Grammar: Grammar{Short: "Fvfei", Long: "field-separator assign file source"},
			inline:  "-e --source",
			file:    "-f --file",
		}
	case "pwsh", "powershell":
		l = language{name: powershell}
	case "Rscript", "R", "julia", "tclsh", "wish", "expect", "guile", "racket", "groovy", "elixir",
		"osascript", "swift",
		"scala", "raku", "runghc", "jshell", "bb":
		l = language{name: name, Grammar: Grammar{Short: "ecf"}, inline: "-e -c", file: "-f"}
	case "java":
		l = language{name: name, needsName: true}
	default:
		return l, false
	}
	l.InOrder = true
	return l, true
}

// IsInterpreter reports whether a program's base name is that of an interpreter other than a shell.
func IsInterpreter(name string) bool {
	_, ok := languageOf(name)
	return ok
}

// interpret follows an interpreter to its program.
func (in *interpreter) interpret(c *Command) bool {
	l, ok := languageOf(c.Name)
	if !ok {
		return false
	}
	a := l.arguments(c)
	if a.Has(l.inert) || a.Has("--version --help") || (slices.Equal(c.Args, []string{"-v"}) && l.name != python) {
		in.printDerived("")
		return true
	}
	for _, name := range a.Values(l.file) {
		in.evaluate(c, in.input(name).traced())
	}
	args := a.Operands
	p := program{language: l, by: c, loops: l.name == awk || a.Has(l.loops), input: in.fds[0].traced()}
	switch {
	case l.name == python && a.Has("-m"):
		in.pythonModule(c, a.Value("-m"), args)
		return true
	case a.Has(l.inline):
		p.text = strings.Join(a.Values(l.inline), "\n")
	case l.name == awk && !a.Has(l.file) && len(args) > 0:
		p.text, args = args[0], args[1:]
	case a.Has(l.file) && l.name != javascript && l.name != ruby, len(args) == 0 && l.needsName:
	case len(args) == 0 || args[0] == "-":
		p.text, p.input = in.fds[0].String(), ""
	case isURL(args[0]) && l.name == javascript:
		p.text = in.download(c)
	default:
		if l.name != "java" {
			in.uses(c, Read, args[0])
		}
		file := in.openCode(args[0])
		if file == nil && l.name == javascript {
			file = in.open(args[0] + ".js")
		}
		p.text, args = file.String(), args[1:]
	}
	if p.loops {
		files := slices.DeleteFunc(slices.Clone(args), func(word string) bool { return strings.Contains(word, "=") })
		p.input = in.tracesOf(files)
		in.uses(c, Read, files...)
		if l.name != awk && a.Has("-i") {
			in.uses(c, Write, files...)
		}
	}
	p.arguments = in.addTraces(in.tracesOf(slices.Concat(args, []string{"/dev/null"})), strings.Join(args, ""))
	in.printDerived(p.input + p.arguments + in.inline(p))
	return true
}

// arguments reads an interpreter's words, bringing odd grammars to the common form.
func (l *language) arguments(c *Command) Arguments {
	args := c.Args
	switch l.name {
	case powershell:
		l.inline = "-c"
		for i, word := range args {
			isPolicyName := i > 0 && strings.EqualFold(args[i-1], "-ExecutionPolicy")
			switch word = strings.ToLower(word); {
			case word == "-" || (!strings.HasPrefix(word, "-") && !isPolicyName):
				return Arguments{Operands: args[i:]}
			case len(word) > 1 && strings.HasPrefix("-command", word) && !slices.Equal(args[i+1:], []string{"-"}):
				return Arguments{Options: []Option{{"-c", strings.Join(args[i+1:], " ")}}}
			}
		}
		return Arguments{}
	case "java":
		at := slices.IndexFunc(args, func(word string) bool {
			return strings.HasSuffix(word, ".jar") || strings.HasSuffix(word, ".java")
		})
		if at < 0 {
			return Arguments{}
		}
		return Arguments{Operands: args[at:]}
	case python: // -c and -m end the options
		at := slices.IndexFunc(args, func(word string) bool { return word == "-c" || word == "-m" })
		if at >= 0 && at+2 < len(args) {
			if a := l.Parse(args[:at+2]); len(a.Operands) == 0 {
				a.Operands = args[at+2:]
				return a
			}
		}
	case php: // what follows "--" is for the program on standard input
		if at := slices.Index(args, "--"); at >= 0 && len(l.Parse(args[:at]).Operands) == 0 {
			args = slices.Concat(args[:at], []string{"-"}, args[at+1:])
		}
	case javascript:
		a := l.Parse(args)
		verb := a.Operand(0)
		if OneOf(c.Name, "deno bun") && OneOf(verb, "run eval") {
			a = l.Parse(a.From(1))
		}
		if ((a.Has("-p --print") && !a.Has(l.inline)) || verb == "eval") && len(a.Operands) > 0 {
			a.Options, a.Operands = append(a.Options, Option{"-e", a.Operands[0]}), a.Operands[1:]
		}
		return a
	}
	return l.Parse(args)
}

func (in *interpreter) pythonModule(c *Command, module string, args []string) {
	switch module {
	case "twine", "poetry", "flit", "hatch", "pdm", "uv", "httpie", "wget":
		in.run(slices.Concat([]string{module}, args))
		return
	case "code", "asyncio":
		in.evaluate(c, in.fds[0].traced())
	case "json.tool", "base64":
		in.uses(c, Read, Grammar{Long: "indent"}.Parse(args).Operand(0))
	case "pdb", "cProfile", "runpy", "trace":
		in.evaluate(c, in.tracesOf(args))
	default:
		in.evaluate(c, in.open(module+".py").traced())
	}
	in.printDerived(in.fds[0].traced() + in.tracesOf(args))
}
