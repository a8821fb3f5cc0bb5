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
	dials   bool              // it has tied its descriptors to a socket

	sockets, children, moves bool // it mentions sockets, child processes, or changing directory
}

// inline follows a program, and returns the traces of what it may print besides its input.
func (in *interpreter) inline(p program) string {
	if p.text == "" || isHole(p.text) {
		in.evaluate(p.by, p.text)
		return ""
	}
	in.spendSteps(len(p.text))
	r := reading{program: p, in: in, names: map[string]string{}}
	tokens := tokenize(p.text, p.name)
	p.by.Dials = socketsDialled(tokens)
	r.sockets, r.children = strings.Contains(p.text, "ocket"), strings.Contains(p.text, "child_process")
	r.moves = strings.Contains(p.text, "chdir") || strings.Contains(p.text, "cwd")
	in.once(p.text, func() {
		start, depth := 0, 0
		for i, t := range tokens {
			switch {
			case t.is("(") || t.is("["):
				depth++
			case t.is(")") || t.is("]"):
				depth = max(depth-1, 0)
			case depth == 0 && endsStatement(t, tokens[i+1:]):
				r.statement(tokens[start:i])
				start = i + 1
			}
		}
		r.statement(tokens[start:])
	})
	return r.fetched
}

// endsStatement knows that a line which starts with a dot goes on with a chain of calls.
func endsStatement(t token, rest []token) bool {
	chainGoesOn := len(rest) > 0 && strings.HasPrefix(rest[0].text, ".")
	return t.is(";") || (t.is("\n") && !chainGoesOn)
}

func (r *reading) statement(tokens []token) {
	hasURL := slices.ContainsFunc(tokens, func(t token) bool { return t.kind == literal && isURL(t.text) })
	if len(tokens) == 3 && tokens[1].is("=") && tokens[2].kind == literal {
		delete(r.names, tokens[0].text)
	}
	traces := r.traces(tokens, hasURL)
	if traces != "" {
		r.bind(tokens, traces)
	}
	for i, t := range tokens {
		isImported := r.name == python && i > 0 && OneOf(tokens[i-1].text, "import from")
		switch {
		case t.kind == backquoted:
			if word := firstWord(t.text); word != "" {
				r.in.evaluate(r.by, r.names[word]+r.sourceNamed(word, false))
			}
			r.shellText(t.text)
		case t.is("|") && r.name == awk && i+1 < len(tokens) && tokens[i+1].kind == literal:
			r.withInput(r.input, func() { r.shellText(tokens[i+1].text) })
		case t.kind == identifier && isHole(t.text):
			r.in.evaluate(r.by, t.text)
		case t.kind == identifier && isImported && len(r.in.model.files) > 0:
			r.in.evaluate(r.by, r.in.open(t.text+".py").traced())
		case t.kind == identifier:
			r.call(tokens, i, traces, hasURL)
		}
	}
}

// socketsDialled returns the socket paths that a program holds, if it connects to anything.
func socketsDialled(tokens []token) (sockets []string) {
	dials := false
	for _, t := range tokens {
		if t.kind == literal && strings.Contains(t.text, ".sock") && !strings.ContainsAny(t.text, " \n") {
			sockets = append(sockets, t.text)
			dials = dials || strings.HasPrefix(t.text, "http+unix:")
		}
	}
	const dialers = "connect createConnection socketPath DockerClient APIClient open_unix_connection uds Peer " +
		"fsockopen stream_socket_client"
	isDialer := func(t token) bool {
		return t.kind == identifier && (strings.HasPrefix(t.text, "UNIXSocket") || OneOf(lastName(t.text), dialers))
	}
	if len(sockets) == 0 || dials || slices.ContainsFunc(tokens, isDialer) {
		return sockets
	}
	return nil
}

// traces returns the downloads that some tokens draw on.
func (r *reading) traces(tokens []token, hasURL bool) (traces string) {
	for i, t := range tokens {
		var found string
		switch t.kind {
		case identifier:
			if t.text == "pickle.dumps" || t.text == "repr" { // what follows becomes data, whatever it was
				return traces
			}
			root, _, _ := strings.Cut(t.text, ".")
			found = r.names[root] + r.sourceNamed(t.text, hasURL)
			if t.text == "0" && i > 1 && tokens[i-1].is("(") && opensFile(tokens[i-2].text) {
				found += r.input
			}
		case literal, backquoted:
			found = r.sourceQuoted(t.text)
			isArgument := (i > 1 && r.runsCommand(tokens[i-2].text)) || (i > 2 && r.runsCommand(tokens[i-3].text))
			if (t.kind == backquoted || isArgument) && OneOf(firstWord(t.text), "curl wget") {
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
	case strings.Contains(lower, "stdin"),
		OneOf(name, "input raw_input gets readline ARGF ARGF.read io.read io.lines $input $argn"),
		strings.HasPrefix(name, "fileinput."),
		name == "$_" || (name == "$" && r.name == ruby),
		r.name == awk && name[0] == '$':
		return r.input
	case strings.Contains(lower, "argv"):
		return r.arguments
	case strings.HasPrefix(name, "process.env."):
		return r.in.get(lastName(name))
	case OneOf(last, "urlopen urlretrieve getstore curl_exec"),
		OneOf(last, "downloadstring iwr irm invoke-webrequest invoke-restmethod"),
		name == "fetch" && r.name == javascript, last == "recv" && r.sockets,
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
		return t.kind == identifier &&
			OneOf(lastName(t.text), "urlretrieve getstore write writeFileSync write_text write_bytes file_put_contents")
	})
	for i, t := range tokens {
		before, after := at(i-1), at(i+1)
		switch {
		case t.kind == literal && saves && looksLikeFileName(t.text):
			r.in.write(r.in.create(t.text, false), traces)
		case t.kind != identifier:
		case after.is("=") && (at(i+2).kind == literal || (at(i+2).is("[") && at(i+3).kind == literal)):
			// A fixed command or expression, with data in it.
		case after.is("=") && !before.is(",") && !before.is("("),
			after.is("+="),
			after.is(".="),
			after.is(":="),
			after.is("=>"),
			after.is(")") && (at(i+2).is("=>") || at(i-2).text == "function"),
			before.is("|") && after.is("|"),
			before.kind == identifier && OneOf(before.text, "for as"),
			r.name == javascript && after.text == "of":
			r.names[t.text] = traces
		}
	}
}

func looksLikeFileName(text string) bool {
	return path.Ext(text) != "" && len(text) < maxEdited && !strings.ContainsAny(text, " :\n")
}
