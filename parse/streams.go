package parse

import (
	"path"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// stream is the bytes in a pipe or file. A nil stream is one that the script
// did not make: reading gives unknown text, and what is written is lost.
type stream struct {
	first  string          // the first write, which is usually the only one and is not copied
	text   strings.Builder // all of it, after a second
	traces string          // the downloads and checksums in text

	copyOf string // the file that this is a copy of, or a link to
	fifo   string // for a named pipe, the hole for what is written later
}

func (s *stream) String() string {
	if s == nil {
		return unknown
	}
	if s.text.Len() == 0 {
		return s.first
	}
	return s.text.String()
}

func (s *stream) content() Content {
	if s == nil {
		return Content{Text: unknown}
	}
	return Content{s.String(), s.copyOf}
}

func (s *stream) traced() string {
	if s == nil {
		return ""
	}
	return s.traces
}

func (in *interpreter) write(s *stream, text string) {
	if s == nil {
		return
	}
	switch {
	case s.first == "":
		in.spendBytes(len(text) / 32)
		s.first = text
	case s.text.Len() == 0:
		in.spendBytes(len(s.first) + len(text))
		s.text.WriteString(s.first)
		s.text.WriteString(text)
	default:
		in.spendBytes(len(text))
		s.text.WriteString(text)
	}
	s.copyOf = ""
	s.traces = in.addTraces(s.traces, text)
	// A named pipe's reader may stand before its writer, as in a reverse shell.
	in.eachHole(s.fifo, func(_ string, h *hole) {
		if h.runner != nil {
			in.evaluate(h.runner, in.downloads(text))
		}
	})
}

func (in *interpreter) print(text string) { in.write(in.fds[1], text) }

// printDerived prints unknown text that is computed from text.
func (in *interpreter) printDerived(text string) {
	if in.fds[1] != nil {
		in.print(in.derive(text))
	}
}

func (in *interpreter) streamOf(text string) *stream {
	s := new(stream)
	in.write(s, text)
	return s
}

// descriptors holds 0 to 9, and one more for all the others.
type descriptors [namedDescriptor + 1]*stream

const (
	namedDescriptor     = 10
	namedDescriptorText = "10"
)

func descriptorNumber(text string) (int, bool) {
	n, err := strconv.Atoi(text)
	return min(n, namedDescriptor), err == nil && n >= 0
}

// descriptorAt returns the descriptor that a path such as /dev/stdin stands for.
func descriptorAt(file string) (int, bool) {
	switch file {
	case "/dev/stdin":
		return 0, true
	case "/dev/stdout":
		return 1, true
	case "/dev/stderr":
		return 2, true
	}
	dir, base := path.Split(file)
	if dir == "/dev/fd/" || (strings.HasPrefix(dir, "/proc/") && strings.HasSuffix(dir, "/fd/")) {
		return descriptorNumber(base)
	}
	return 0, false
}

func (in *interpreter) key(name string) string {
	return in.host + Resolve(in.dir(), name)
}

// open returns the stream that reading a file gives.
func (in *interpreter) open(name string) *stream {
	key := in.key(name)
	if s := in.model.files[key]; s != nil {
		return s
	}
	if fd, ok := descriptorAt(key[len(in.host):]); ok {
		return in.fds[fd]
	}
	if in.model.patterns[name] {
		return in.openMatching(key)
	}
	dir, base := path.Split(key)
	onlyBaseIsKnown := strings.Contains(name, "/") && Known(base) && !Known(dir[len(in.host):])
	if onlyBaseIsKnown && in.downloaded != "" {
		return in.openMatching("*/" + base) // as from find -name
	}
	return nil
}

// openMatching returns the downloads among the files that a glob matches.
func (in *interpreter) openMatching(pattern string) *stream {
	in.spendSteps(len(in.model.files))
	var first string
	for key, s := range in.model.files {
		if s.traces != "" && Match(pattern, key) && (first == "" || key < first) {
			first = key
		}
	}
	return in.model.files[first]
}

// copyInto writes what a file holds, and remembers which file where that is not known.
func (in *interpreter) copyInto(target, source *stream, name string) {
	if target == nil || target == source {
		return
	}
	first := target.first == ""
	in.write(target, in.contents(source))
	if first && source != nil {
		target.copyOf = source.copyOf
	} else if first && name != "-" {
		target.copyOf = in.key(name)
	}
}

// input is open, for programs that take "-" for standard input.
func (in *interpreter) input(name string) *stream {
	if name == "-" {
		return in.fds[0]
	}
	return in.open(name)
}

// create returns the stream that writing a file fills.
func (in *interpreter) create(name string, appending bool) *stream {
	key := in.key(name)
	old := in.model.files[key]
	if old != nil && (appending || old.fifo != "") {
		return old
	}
	if fd, ok := descriptorAt(key[len(in.host):]); ok {
		return in.fds[fd]
	}
	if key[len(in.host):] == "/dev/null" || strings.Contains(key, unknown) {
		return nil
	}
	s := new(stream)
	switch {
	case appending:
		s.first = unknown + "\n"
	case in.branches > 0 && old.traced() != "":
		in.write(s, old.traces+"\n") // the branch may not be taken
	}
	in.store(key, s)
	return s
}

func (in *interpreter) store(key string, s *stream) {
	if in.model.files == nil {
		in.model.files = map[string]*stream{}
	}
	in.model.files[key] = s
}

// save writes a file on a command's behalf.
func (in *interpreter) save(by *Command, name, text string) {
	in.use(by, FileUse{Name: name, Access: Write})
	in.write(in.create(name, false), text)
}

// use records what a command does to a file.
func (in *interpreter) use(by *Command, u FileUse) {
	if in.host != "" || u.Name == "" || (by != nil && u.Name == "-") {
		return
	}
	if u.By = by; by != nil {
		u.Span = by.Span
	}
	u.Dir, u.Embedded, u.Pattern = in.dir(), in.embedded, u.Pattern || in.model.patterns[u.Name]
	coversTree := u.Pattern && strings.HasSuffix(u.Name, EveryFile)
	u.Recursive = u.Recursive || (coversTree && by != nil && by.Name != "mv")
	u.Tested = in.tested != nil && in.tested[u.Path()]
	in.model.Files = append(in.model.Files, u)
}

// noteTest records a test of whether a file is there.
func (in *interpreter) noteTest(operator, name string) {
	if !OneOf(operator, "-e -f -r -s -w -x") {
		return
	}
	if in.tested == nil {
		in.tested = map[string]bool{}
	}
	in.tested[in.key(name)] = true
}

func (in *interpreter) uses(by *Command, access Access, names ...string) {
	for _, name := range names {
		in.use(by, FileUse{Name: name, Access: access})
	}
}

// sink is a process substitution >(...), which runs once its input is known.
type sink struct {
	stmts []*syntax.Stmt
	src   *source
	input *stream
}

func (in *interpreter) processSubstitution(subst *syntax.ProcSubst) string {
	s := new(stream)
	if subst.Op == syntax.CmdOut {
		s.fifo = unknown
		in.sinks = append(in.sinks, sink{subst.Stmts, in.src, s})
	} else {
		s = in.capture(subst.Stmts)
	}
	name := "/dev/fd/" + strconv.Itoa(63+len(in.model.files))
	in.store(in.host+name, s)
	return name
}

func (in *interpreter) drainSinks(from int) {
	for len(in.sinks) > from {
		last, src := in.sinks[len(in.sinks)-1], in.src
		in.sinks = in.sinks[:len(in.sinks)-1]
		in.subshell(func() {
			in.src, in.fds[0] = last.src, last.input
			in.statements(last.stmts)
		})
		in.src = src
	}
}

// capture runs statements in a subshell and returns what they print.
func (in *interpreter) capture(stmts []*syntax.Stmt) *stream {
	output, span, verified := new(stream), in.span, in.verified
	in.subshell(func() {
		in.fds[1] = output
		if len(stmts) == 1 && stmts[0].Cmd == nil { // $(<file)
			in.redirect(stmts[0].Redirs, Span{})
			in.print(in.contents(in.fds[0]))
			return
		}
		in.statements(stmts)
	})
	in.span, in.verified = span, verified
	return output
}

// contents is String, with a hole of its own for a stream that is not known.
func (in *interpreter) contents(s *stream) string {
	if s == nil {
		return in.fresh()
	}
	return s.String()
}
