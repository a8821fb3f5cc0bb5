package parse

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call runs a simple command whose words have been formed.
func (in *interpreter) call(assigns []*syntax.Assign, args []string) (result outcome) {
	if len(args) == 0 {
		for _, assign := range assigns {
			in.assign(assign)
		}
		return result
	}
	saved := make([]change, 0, len(assigns))
	for _, assign := range assigns {
		name := assign.Name.Value
		saved = append(saved, change{name, in.bindings[name]})
		in.assign(assign)
		in.export(name, in.get(name))
	}
	name := args[0]
	switch {
	case in.bindings[functionKey+name].function != nil:
		result = in.callFunction(args)
	case in.get(aliasKey+name) != "" && !slices.Contains(in.running, aliasKey+name):
		in.once(aliasKey+name, func() {
			result = in.code(in.record(args), in.get(aliasKey+name)+" "+quoteAll(args[1:]))
		})
	case strings.HasPrefix(name, "!(") && strings.HasSuffix(name, ")"):
		// Without extglob, which is off by default, this negates a subshell.
		in.subshell(func() { in.code(in.record(args), name[2:len(name)-1]) })
	default:
		result = in.run(args)
	}
	for _, c := range slices.Backward(saved) {
		in.journal = append(in.journal, change{c.name, in.bindings[c.name]})
		in.bindings[c.name] = c.value
	}
	return result
}

func (in *interpreter) assign(assign *syntax.Assign) {
	name := assign.Name.Value
	var values []string
	if assign.Array != nil {
		for _, elem := range assign.Array.Elems {
			if elem.Value != nil {
				values = append(values, in.fields([]*syntax.Word{elem.Value})...)
			}
		}
	} else {
		values = []string{in.text(assign.Value)}
	}
	switch old := in.bindings[name].values; {
	case assign.Index != nil:
		in.arithmetic(assign.Index)
		in.spendBytes(len(old))
		values = []string{in.derive(strings.Join(old, "") + strings.Join(values, ""))}
	case assign.Append && assign.Array != nil:
		values = in.appendElements(name, old, values)
	case assign.Append:
		values[0] = in.appendText(name, in.lookup(name), values[0])
	}
	in.set(name, values...)
}

// declare runs export, local, declare and their kin.
func (in *interpreter) declare(clause *syntax.DeclClause) {
	exports, refers := clause.Variant.Value == "export", false
	for _, arg := range clause.Args {
		var names []string
		if arg.Name != nil {
			if names = []string{arg.Name.Value}; !arg.Naked {
				in.assign(arg)
			}
			if refers && syntax.ValidName(in.get(names[0])) {
				in.set(names[0], in.bindings[in.get(names[0])].values...)
			}
		} else {
			for _, word := range in.fields([]*syntax.Word{arg.Value}) {
				exports = exports || (strings.HasPrefix(word, "-") && strings.Contains(word, "x"))
				refers = refers || (word == "-n" && !exports)
				if name, value, ok := strings.Cut(word, "="); ok && syntax.ValidName(name) {
					in.set(name, value)
					names = append(names, name)
				}
			}
		}
		for _, name := range names {
			if exports && len(in.bindings[name].values) == 1 {
				in.span = in.between(clause.Pos(), arg.End())
				in.export(name, in.get(name))
			}
		}
	}
}

func (in *interpreter) callFunction(args []string) (result outcome) {
	f, src, params := in.bindings[functionKey+args[0]].function, in.src, in.bindings[paramsKey].values
	if pipesIntoItself(args[0], f.body) {
		in.record(args).ForkBomb = true
	}
	in.once(functionKey+args[0], func() {
		in.src = f.src
		in.set(paramsKey, args[1:]...)
		result = in.statement(f.body)
		in.set(paramsKey, params...)
		in.src = src
	})
	return result
}

func pipesIntoItself(name string, body *syntax.Stmt) bool {
	block, ok := body.Cmd.(*syntax.Block)
	if !ok || len(block.Stmts) != 1 {
		return false
	}
	calls := func(stmt *syntax.Stmt) bool {
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		return ok && len(call.Args) == 1 && call.Args[0].Lit() == name
	}
	pipe, ok := block.Stmts[0].Cmd.(*syntax.BinaryCmd)
	return ok && isPipe(pipe) && calls(pipe.X) && calls(pipe.Y)
}

func (in *interpreter) record(args []string) *Command {
	c := &Command{
		Name: in.programName(args[0]), Args: args[1:], Dir: in.dir(), Span: in.span,
		Builtin: isBuiltin(args[0]), Elsewhere: in.host != "", Input: in.fds[0].content(),
	}
	in.model.Commands = append(in.model.Commands, c)
	return c
}

// programName sees through paths, unset variables, copies and globs, by which
// `/bin/s?do` or `cp /bin/sh x; ./x` would evade every table.
func (in *interpreter) programName(word string) string {
	if strings.Contains(word, "/") {
		if s := in.model.files[in.key(word)]; s != nil && s.copyOf != "" {
			word = s.copyOf
		}
	}
	name := strings.TrimSuffix(path.Base(in.withoutUnset(word)), ".exe")
	if in.model.patterns[word] && strings.Trim(name, "*?") != "" {
		const dangerous = "sh bash curl wget nc sudo su docker podman rm cat chmod python3 perl node"
		for candidate := range strings.FieldsSeq(dangerous) {
			if Match(name, candidate) {
				return candidate
			}
		}
	}
	return name
}

// run runs a builtin or a program.
func (in *interpreter) run(args []string) (result outcome) {
	// `$SUDO docker ...` runs docker when the variable is not set.
	for len(args) > 1 && args[0] != "" && in.withoutUnset(args[0]) == "" {
		args = args[1:]
	}
	if len(args) == 0 {
		return result
	}
	in.descend()
	defer in.ascend()
	in.spendBytes(len(args) * 16)
	c := in.record(args)
	if c.Builtin {
		return in.builtin(c)
	}
	if startsWithHole(args[0]) && !strings.Contains(args[0], "/") {
		in.evaluate(c, args[0])
	}
	in.evaluate(c, in.preloaded())
	if in.runFile(c, args[0]) {
		return result
	}
	in.subshell(func() { result = in.program(c) })
	result.exits = false
	return result
}

// program models what an external program does.
func (in *interpreter) program(c *Command) outcome {
	if result, ok := in.wrapper(c); ok {
		return result
	}
	if result, ok := in.checksum(c); ok {
		return result
	}
	if runsCode := in.shell(c) || in.interpret(c); runsCode || in.fetch(c) || in.transfer(c) || in.filter(c) {
		return outcome{}
	}
	return in.ordinary(c)
}

// preloaded returns the traces of files that the environment makes a program load as code.
func (in *interpreter) preloaded() (traces string) {
	if len(in.model.files) == 0 {
		return ""
	}
	for _, name := range [...]string{"LD_PRELOAD", "BASH_ENV"} {
		if file := in.get(name); file != "" {
			traces += in.open(file).traced()
		}
	}
	return traces
}

// runFile follows a program that the script itself has put in place.
func (in *interpreter) runFile(c *Command, name string) bool {
	if len(in.model.files) == 0 && len(in.archives) == 0 {
		return false
	}
	var file *stream
	if strings.Contains(name, "/") || startsWithHole(name) {
		file = in.openCode(name)
	} else {
		search := in.lookup("PATH") + ":/usr/local/bin:/usr/bin"
		in.spendBytes(len(search) * 8)
		for dir := range strings.SplitSeq(search, ":") {
			if file == nil && dir != "" {
				file = in.open(dir + "/" + name)
			}
		}
	}
	if file == nil || file.copyOf != "" {
		return false
	}
	text := file.String()
	if line, ok := strings.CutPrefix(text, "#!"); ok {
		line, _, _ = strings.Cut(line[:min(len(line), 256)], "\n")
		in.once("#!"+name, func() { in.run(slices.Concat(strings.Fields(line), []string{name}, c.Args)) })
		return true
	}
	in.childShell(c, text, slices.Concat([]string{name}, c.Args))
	return true
}
