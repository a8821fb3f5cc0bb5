package parse

import (
	"path"
	"slices"
	"strings"
)

// program is code in another language that the script spells out.
type program struct {
	language
	by        *Command
	text      string
	loops     bool   // it is applied to each line of input
	input     string // the traces of its standard input
	arguments string // the traces of its arguments, and of the files that they name
}

// reading follows downloads through a program, statement by statement: a
// statement that touches one passes it to each name that it binds. That is
// coarse, but it matters only where a name reaches a call that runs code.
type reading struct {
	program
	in      *interpreter
	names   map[string]string // the traces that each variable holds
	fetched string            // the hole for what the program itself downloads
	dials   bool              // it has opened a socket
}

// inline follows a program, and returns the traces of what it may print besides its input.
func (in *interpreter) inline(p program) string {
	if p.text == "" || isHole(p.text) {
		in.evaluate(p.by, p.text)
		return ""
	}
	in.spendBytes(len(p.text) * parseCost)
	r := reading{program: p, in: in, names: map[string]string{}}
	tokens := tokenize(p.text, p.name)
	in.once(p.text, func() {
		start, depth := 0, 0
		for i, t := range tokens {
			switch {
			case t.is("(") || t.is("["):
				depth++
			case t.is(")") || t.is("]"):
				depth = max(depth-1, 0)
			case depth == 0 && (t.is(";") || t.is("\n") && (i+1 == len(tokens) || !strings.HasPrefix(tokens[i+1].text, "."))):
				r.statement(tokens[start:i])
				start = i + 1
			}
		}
		r.statement(tokens[start:])
	})
	return r.fetched
}

func (r *reading) statement(tokens []token) {
	hasURL := slices.ContainsFunc(tokens, func(t token) bool { return t.kind == literal && isURL(t.text) })
	traces := r.traces(tokens, hasURL)
	if traces != "" {
		r.bind(tokens, traces)
	}
	for i, t := range tokens {
		switch {
		case t.kind == backquoted:
			r.in.evaluate(r.by, r.names[t.text])
			r.shellText(t.text)
		case t.is("|") && r.name == awk && i+1 < len(tokens) && tokens[i+1].kind == literal:
			r.withInput(r.input, func() { r.shellText(tokens[i+1].text) })
		case t.kind == identifier && isHole(t.text):
			r.in.evaluate(r.by, t.text)
		case t.kind == literal && strings.Contains(t.text, ".sock") && r.dialsWith(tokens[max(i-4, 0):i], t.text):
			r.by.Dials = append(r.by.Dials, t.text)
		case t.kind == identifier:
			r.call(tokens, i, traces, hasURL)
		}
	}
}

// dialsWith reports whether a string is an address to connect to, going by the tokens before it.
func (r *reading) dialsWith(before []token, text string) bool {
	return !strings.ContainsAny(text, " \n") && slices.ContainsFunc(before, func(t token) bool {
		name := strings.ToLower(t.text)
		return t.kind == identifier && (OneOf(lastName(name), "connect createconnection socketpath base_url uds peer fsockopen stream_socket_client") ||
			strings.HasPrefix(name, "unixsocket") || strings.HasSuffix(name, "client") || strings.HasPrefix(text, "http+unix:"))
	})
}

// traces returns the downloads that some tokens draw on.
func (r *reading) traces(tokens []token, hasURL bool) (traces string) {
	for i, t := range tokens {
		var found string
		switch t.kind {
		case identifier:
			root, _, _ := strings.Cut(t.text, ".")
			found = r.names[root] + r.sourceNamed(t.text, hasURL)
			if t.text == "0" && i > 1 && tokens[i-1].is("(") && opensFile(tokens[i-2].text) {
				found += r.input
			}
		case literal, backquoted:
			found = r.sourceQuoted(t.text)
			if isCommandText := t.kind == backquoted || i > 1 && r.runsCommand(tokens[max(i-2, 0)].text) ||
				i > 2 && r.runsCommand(tokens[i-3].text); isCommandText && OneOf(firstWord(t.text), "curl wget") {
				found += r.fetch()
			}
		case punctuation:
			if t.text == "<>" {
				found = r.input
			}
		}
		traces = r.in.addTraces(traces, found)
	}
	return traces
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}

func lastName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func opensFile(name string) bool {
	return OneOf(lastName(name), "open fdopen read readFileSync readFile")
}

func (r *reading) fetch() string {
	if r.fetched == "" {
		r.fetched = r.in.download(r.by)
	}
	return r.fetched
}

func (r *reading) sourceNamed(name string, hasURL bool) string {
	lower := strings.ToLower(name)
	last := lastName(lower)
	switch {
	case strings.Contains(lower, "stdin"), OneOf(name, "input raw_input gets readline ARGF ARGF.read io.read io.lines $input $argn"),
		strings.HasPrefix(name, "fileinput."), name == "$_" || name == "$" && r.name == ruby, r.name == awk && name[0] == '$':
		return r.input
	case strings.Contains(lower, "argv"):
		return r.arguments
	case strings.HasPrefix(name, "process.env."):
		return r.in.get(lastName(name))
	case OneOf(last, "urlopen urlretrieve fetch recv getstore curl_exec downloadstring iwr irm invoke-webrequest invoke-restmethod"),
		OneOf(lower, "requests.get requests.post httpx.get http.get https.get axios.get uri.open net.http.get"),
		hasURL && OneOf(last, "get open request file_get_contents fopen readlines source import include require"):
		return r.fetch()
	}
	return ""
}

func (r *reading) sourceQuoted(text string) string {
	switch {
	case text == "/dev/stdin" || text == "php://stdin" || text == "stdin":
		return r.input
	case !Known(text):
		return text
	case text == "" || len(text) > maxEdited:
		return ""
	case len(r.in.model.files) == 0:
		return r.in.get(text)
	}
	return r.in.get(text) + r.in.open(text).traced() // it may name a variable or a file
}

// bind passes traces to the names that a statement assigns, and to the files that it saves.
func (r *reading) bind(tokens []token, traces string) {
	at := func(i int) token {
		if i < 0 || i >= len(tokens) {
			return token{}
		}
		return tokens[i]
	}
	saves := slices.ContainsFunc(tokens, func(t token) bool {
		return t.kind == identifier && OneOf(lastName(t.text), "urlretrieve getstore write writeFileSync write_text write_bytes file_put_contents")
	})
	for i, t := range tokens {
		before, after := at(i-1), at(i+1)
		switch {
		case t.kind == literal && saves && path.Ext(t.text) != "" && len(t.text) < maxEdited && !strings.ContainsAny(t.text, " :\n"):
			r.in.write(r.in.create(t.text, false), traces)
		case t.kind != identifier:
		case after.is("=") && (at(i+2).kind == literal || at(i+2).is("[") && at(i+3).kind == literal):
			// A fixed command or expression, with data in it.
		case after.is("=") && !before.is(",") && !before.is("("), after.is("+="), after.is(".="), after.is(":="), after.is("=>"),
			after.is(")") && (at(i+2).is("=>") || at(i-2).text == "function"), before.is("|") && after.is("|"),
			before.kind == identifier && OneOf(before.text, "for as"), r.name == javascript && after.text == "of":
			r.names[t.text] = traces
		}
	}
}

// runsCode reports whether a function runs its first argument as code.
func (r *reading) runsCode(name string) bool {
	switch name {
	case "eval", "Function", "execfile", "builtins.exec", "__builtins__.exec", "pickle.load", "pickle.loads", "marshal.loads",
		"Marshal.load", "Kernel.eval", "global.eval", "globalThis.eval", "vm.Script", "create_function", "loadstring", "dofile":
		return true
	case "exec":
		return r.name == python
	case "load", "require", "include", "do", "source", "import":
		return r.name != python && r.name != awk && (r.name != javascript || name == "import")
	}
	return OneOf(lastName(name), "runInThisContext runInNewContext runInContext instance_eval class_eval run_path") ||
		r.name == powershell && OneOf(strings.ToLower(name), "iex invoke-expression")
}

// runsCommand reports whether a function starts the command in its first argument.
func (r *reading) runsCommand(name string) bool {
	if name == "exec" || name == "cp.exec" || name == ".exec" {
		return r.name != python && (r.name != javascript || strings.Contains(r.text, "child_process"))
	}
	return strings.HasPrefix(name, "subprocess.") || OneOf(name, "os.execute pty.spawn child_process.exec") ||
		name != "platform.system" &&
			OneOf(lastName(name), "system popen Popen check_output check_call getoutput execSync spawnSync execFileSync shell_exec passthru")
}

// call models the function whose name is at an index of a statement.
func (r *reading) call(tokens []token, at int, traces string, hasURL bool) {
	name := tokens[at].text
	r.dials = r.dials || OneOf(name, "os.dup2 fsockopen TCPSocket.open TCPSocket.new sockaddr_in")
	removes := OneOf(lastName(name), "rmtree rm_rf rm_r rmSync")
	if !removes && !r.runsCode(name) && !r.runsCommand(name) {
		return
	}
	args := r.firstArgument(tokens[at+1:])
	switch {
	case removes:
		r.remove(args)
	case r.runsCommand(name):
		r.command(args, traces)
	case len(args) > 0 && args[0].is("{"): // Perl's eval of a block catches errors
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
	for i, t := range tokens {
		r.in.spendBytes(parseCost)
		switch {
		case t.is("(") || t.is("["):
			depth++
		case depth == 0 && (t.is(")") || t.is("}") || t.is(",") && r.name != perl && r.name != ruby):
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

func (r *reading) remove(args []token) {
	var name string
	for _, t := range args {
		switch {
		case t.kind == literal && name == "":
			name = t.text
		case OneOf(t.text, "os.homedir Path.home Dir.home process.env.HOME") && name == "":
			name = "~"
		case t.kind != punctuation && t.text != "os.path.expanduser" || t.is("+") || t.is("/") && name != "":
			return
		}
	}
	if name == "~" {
		name = r.in.lookup("HOME")
	}
	if path.IsAbs(name) || !strings.Contains(r.text, "chdir") {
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
		r.in.spendBytes(len(r.text) / 16)
		if strings.Contains(r.text, "chdir") || strings.Contains(r.text, "cwd") {
			r.in.set(dirKey, r.in.fresh())
		}
		run()
	})
	r.in.embedded = embedded
}
