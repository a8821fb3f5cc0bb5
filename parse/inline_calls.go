package parse

import (
	"path"
	"slices"
	"strings"
)

// runsCode reports whether a function runs its first argument as code.
func (r *reading) runsCode(name string) bool {
	switch name {
	case "eval",
		"Function",
		"execfile",
		"builtins.exec",
		"__builtins__.exec",
		"pickle.load",
		"pickle.loads",
		"marshal.loads",
		"Marshal.load",
		"Kernel.eval",
		"global.eval",
		"globalThis.eval",
		"vm.Script",
		"create_function",
		"loadstring",
		"dofile":
		return true
	case "exec":
		return r.name == python
	case "load", "require", "include", "source", "import":
		if r.name == javascript {
			return name == "import" || name == "require"
		}
		return r.name != python && r.name != awk
	case "do":
		return r.name == perl
	}
	return OneOf(lastName(name), "runInThisContext runInNewContext runInContext instance_eval class_eval run_path") ||
		(r.name == powershell && OneOf(strings.ToLower(name), "iex invoke-expression"))
}

// runsCommand reports whether a function starts the command in its first argument.
func (r *reading) runsCommand(name string) bool {
	if OneOf(name, "exec cp.exec .exec spawn cp.spawn .spawn") {
		return r.name != python && (r.name != javascript || r.children)
	}
	const starters = "system popen Popen check_output check_call getoutput execSync spawnSync execFileSync " +
		"shell_exec passthru"
	isStarter := OneOf(lastName(name), starters) && name != "platform.system"
	return isStarter || strings.HasPrefix(name, "subprocess.") || strings.HasPrefix(name, "os.exec") ||
		OneOf(name, "pty.spawn child_process.exec")
}

// call models the function whose name is at an index of a statement.
func (r *reading) call(tokens []token, at int, traces string, hasURL bool) {
	name := tokens[at].text
	r.dials = r.dials || OneOf(name, "os.dup2 fsockopen TCPSocket.open TCPSocket.new sockaddr_in")
	if OneOf(lastName(name), "chmod chmodSync") {
		r.chmod(tokens[at:min(at+8, len(tokens))])
	}
	removes := OneOf(lastName(name), "rmtree rm_rf rm_r rmSync")
	if !removes && !r.runsCode(name) && !r.runsCommand(name) {
		return
	}
	args := r.firstArgument(tokens[at+1:])
	switch {
	case removes:
		r.remove(args)
	case r.runsCommand(name):
		rest := tokens[min(at+4, len(tokens)):]
		listFollows := len(args) == 1 && len(rest) > 1 && rest[0].is("[") // spawn("sh", ["-c", ...])
		if r.name == javascript && listFollows {
			list := r.firstArgument(slices.Concat([]token{{punctuation, "("}}, rest[:min(len(rest), 64)]))
			args = slices.Concat(args, []token{{punctuation, ","}}, list[1:max(len(list)-1, 1)])
		}
		r.command(args, traces)
	case len(args) > 0 && args[0].is("{"): // Perl's eval of a block catches errors
	case r.name == powershell:
		r.in.evaluate(r.by, traces)
	case len(args) == 1 && args[0].kind == literal && isURL(args[0].text):
		r.in.evaluate(r.by, r.fetch())
	case len(args) > 0:
		if args[0].kind != literal || len(args) == 1 {
			r.in.evaluate(r.by, r.traces(args, hasURL))
		}
	case r.loops || r.name == perl:
		r.in.evaluate(r.by, r.input)
	default: // passed as a callback, or at the end of a pipe
		r.in.evaluate(r.by, traces)
	}
}

// firstArgument returns the first argument of a call, given what follows the function's name.
func (r *reading) firstArgument(tokens []token) []token {
	if len(tokens) > 0 && tokens[0].is("(") {
		tokens = tokens[1:]
	} else if r.name == python || r.name == javascript {
		return nil
	}
	depth := 0
	commaEnds := r.name != perl && r.name != ruby // there, a command's words are separate arguments
	for i, t := range tokens {
		r.in.spendSteps(1)
		endsArgument := t.is(")") || t.is("}") || (t.is(",") && commaEnds)
		switch {
		case t.is("(") || t.is("["):
			depth++
		case depth == 0 && endsArgument:
			return tokens[:i]
		case t.is(")") || t.is("]"):
			depth--
		}
	}
	return tokens
}

// command follows a call such as system(...); traces are those of its whole statement.
func (r *reading) command(args []token, traces string) {
	if r.dials {
		traces += r.fetch() // a reverse shell
	}
	if traces == "" {
		traces = r.input // which the command inherits
	}
	args = slices.DeleteFunc(slices.Clone(args), func(t token) bool { return t.is("\n") })
	switch {
	case len(args) == 0:
	case args[0].kind == literal && len(args) == 1:
		r.withInput(traces, func() { r.shellText(args[0].text) })
	case args[0].kind == literal && !args[1].is(","):
		if text, _, formats := strings.Cut(args[0].text, "%s"); formats || !strings.Contains(text, "{") {
			r.shellText(text + unknown)
		}
	case args[0].kind == literal:
		r.withInput(traces, func() { r.embed(func() { r.in.run(r.words(args)) }) })
	case args[0].is("["):
		r.withInput(traces, func() { r.embed(func() { r.in.run(r.words(args[1:max(len(args)-1, 1)])) }) })
	default:
		r.in.evaluate(r.by, r.traces(args, false))
	}
}

// words turns the items of a list into a command's words.
func (r *reading) words(items []token) (words []string) {
	for len(items) > 0 {
		end := slices.IndexFunc(items, func(t token) bool { return t.is(",") })
		if end < 0 {
			end = len(items)
		}
		if end == 1 && items[0].kind == literal {
			words = append(words, items[0].text)
		} else if end == 1 && items[0].text == "sys.executable" {
			words = append(words, python)
		} else {
			words = append(words, r.in.derive(r.traces(items[:end], false)))
		}
		items = items[min(end+1, len(items)):]
	}
	return words
}

func (r *reading) chmod(call []token) {
	for _, t := range call {
		if mode := strings.TrimLeft(t.text, "0o"); t.kind == identifier && t.text[0] == '0' && len(mode) == 4 {
			r.embed(func() { r.in.run([]string{"chmod", mode, unknown}) })
		}
	}
}

func (r *reading) remove(args []token) {
	var name string
	for _, t := range args {
		switch {
		case t.kind == literal && name == "":
			name = t.text
		case OneOf(t.text, "os.homedir Path.home Dir.home process.env.HOME") && name == "":
			name = "~"
		case t.kind != punctuation && t.text != "os.path.expanduser", t.is("+"), t.is("/") && name != "":
			return
		}
	}
	if name == "~" {
		name = r.in.lookup("HOME")
	}
	if path.IsAbs(name) || !r.moves {
		r.embed(func() { r.in.use(r.by, FileUse{Name: name, Access: Remove, Recursive: true}) })
	}
}

func (r *reading) withInput(traces string, run func()) {
	r.in.subshell(func() {
		r.in.fds[0] = r.in.streamOf(r.in.derive(traces))
		run()
	})
}

func (r *reading) shellText(code string) { r.embed(func() { r.in.childShell(r.by, code, nil) }) }

func (r *reading) embed(run func()) {
	embedded := r.in.embedded
	r.in.embedded = true
	r.in.subshell(func() {
		if r.moves {
			r.in.set(dirKey, r.in.fresh())
		}
		run()
	})
	r.in.embedded = embedded
}
