package parse

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// interpreter walks a script as bash would, with holes for what it cannot know.
type interpreter struct {
	model  Model
	start  Context
	parser *syntax.Parser
	left   budget
	holes  []hole

	bindings map[string]binding
	journal  []change // how to undo each change to bindings

	growingArrays map[string][]string // the latest values that += has made
	growingTexts  map[string]*strings.Builder

	src  *source
	span Span // of the command in hand
	fds  descriptors

	verified   string          // the downloads whose checksum must have matched for this code to run
	host       string          // a hole for the container or host that runs this code, if it is not ours
	embedded   bool            // this code was found in another language's
	branches   int             // how many branches that may not be taken enclose this code
	conditions int             // how many tests enclose it, in which set -e has no effect
	rounds     int             // how many commands had been left when the walk began
	running    []string        // the functions, aliases and code that are being walked
	read       map[string]bool // variables
	tested     map[string]bool // files
	sinks      []sink
	archives   []archive
	downloaded string // the latest downloads that were saved
}

// binding is the value of a variable, or of other state that a subshell keeps to itself.
type binding struct {
	values   []string
	function *function
	exists   bool // the script has set or unset it
}

type function struct {
	body *syntax.Stmt
	src  *source
}

type change struct {
	name  string
	value binding
}

// Names of bindings that no variable can have.
const (
	dirKey      = "."
	paramsKey   = "@"
	errexitKey  = "-e"
	functionKey = "()" // followed by the name
	aliasKey    = "="  // followed by the name
)

func newInterpreter(ctx Context, size int) *interpreter {
	in := &interpreter{start: ctx, left: newBudget(size), holes: make([]hole, 1, 8), bindings: map[string]binding{}}
	in.rounds = in.left.commands
	if ctx.Dir == "" {
		ctx.Dir = in.fresh()
	}
	in.set(dirKey, ctx.Dir)
	return in
}

func (in *interpreter) bind(name string, value binding) {
	value.exists = true
	in.journal = append(in.journal, change{name, in.bindings[name]})
	in.bindings[name] = value
}

func (in *interpreter) set(name string, values ...string) { in.bind(name, binding{values: values}) }

func (in *interpreter) get(name string) string {
	if values := in.bindings[name].values; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (in *interpreter) dir() string { return in.get(dirKey) }

func (in *interpreter) changeDir(name string) {
	in.set("OLDPWD", in.dir())
	dir := Resolve(in.dir(), name)
	if len(dir) > MaxPath {
		dir = in.fresh()
	}
	in.set(dirKey, dir)
}

func (in *interpreter) setParams(params []string) {
	if len(params) == 0 {
		params = []string{"bash"}
	}
	in.set("0", params[0])
	in.set(paramsKey, params[1:]...)
}

func (in *interpreter) export(name, value string) {
	in.set(name, value)
	if in.host == "" {
		in.model.Exports = append(in.model.Exports, Export{name, value, in.span})
	}
}

// variable returns a variable's elements; none if it is not set.
func (in *interpreter) variable(name string) []string {
	if b := in.bindings[name]; b.exists {
		return b.values
	}
	switch name {
	case "PWD":
		return []string{in.dir()}
	case "IFS":
		return []string{defaultIFS}
	case "BASH":
		return []string{"/bin/bash"}
	case "$", "!", "?", "-", "_", "RANDOM", "SRANDOM", "SECONDS", "LINENO", "BASHPID", "PPID", "UID", "EUID",
		"HOSTNAME", "OSTYPE", "HOSTTYPE", "MACHTYPE", "BASH_VERSION", "BASH_SOURCE", "BASH_REMATCH", "PIPESTATUS",
		"FUNCNAME", "EPOCHSECONDS", "EPOCHREALTIME", "OPTARG", "OPTIND":
		return []string{in.standIn(name, hole{})}
	}
	in.noteRead(name)
	if value, ok := in.inherited(name); ok {
		return []string{value}
	}
	if name == "SHELL" {
		return []string{"/bin/bash"}
	}
	return nil
}

func (in *interpreter) inherited(name string) (string, bool) {
	if in.host != "" {
		return "", false
	}
	value, found := LookupEnv(in.start.Env, name)
	return withoutHoles(value), found
}

// lookup returns a variable's value without counting that as a read by the script.
func (in *interpreter) lookup(name string) string {
	if in.bindings[name].exists {
		return in.get(name)
	}
	value, _ := in.inherited(name)
	return value
}

func (in *interpreter) noteRead(name string) {
	if in.read[name] || in.host != "" || in.bindings[name].exists || !syntax.ValidName(name) {
		return
	}
	if in.read == nil {
		in.read = map[string]bool{}
	}
	in.read[name] = true
	in.model.Variables = append(in.model.Variables, name)
}

// standIn returns the one hole that stands for a name throughout the script.
func (in *interpreter) standIn(name string, h hole) string {
	key := "?" + name
	if !in.bindings[key].exists {
		in.bindings[key] = binding{values: []string{in.newHole(h)}, exists: true}
	}
	return in.get(key)
}

// subshell runs code whose changes to variables and directory do not outlast it.
func (in *interpreter) subshell(code func()) {
	mark, fds := len(in.journal), in.fds
	code()
	in.undo(mark)
	in.fds = fds
}

func (in *interpreter) undo(mark int) {
	for _, c := range slices.Backward(in.journal[mark:]) {
		in.bindings[c.name] = c.value
	}
	in.journal = in.journal[:mark]
}

// branch runs code that may not be reached, undoes its changes and returns
// them for merge. A branch that exits has none that matter.
func (in *interpreter) branch(verified string, code func() outcome) (outcome, []change) {
	mark, before := len(in.journal), in.verified
	in.vouch(verified)
	in.branches++
	result := code()
	in.branches--
	in.verified = before
	var changes []change
	if !result.exits {
		in.spendSteps(len(in.journal[mark:]))
		for _, c := range in.journal[mark:] {
			changes = append(changes, change{c.name, in.bindings[c.name]})
		}
	}
	in.undo(mark)
	return result, changes
}

// merge applies the changes of branches. What may have two values becomes unknown.
func (in *interpreter) merge(changes []change) {
	for _, c := range changes {
		old := in.bindings[c.name]
		if value, ok := in.inherited(c.name); ok && !old.exists {
			old.values = []string{value}
		}
		if len(old.values) == 0 || slices.Equal(old.values, c.value.values) || sameTool(old.values, c.value.values) {
			in.bind(c.name, c.value)
			continue
		}
		both := strings.Join(old.values, "") + strings.Join(c.value.values, "")
		in.spendBytes(len(both))
		in.set(c.name, in.derive(both))
	}
}

// sameTool reports whether two values are ways to do one job, as get=curl and get=wget are.
func sameTool(a, b []string) bool {
	kind := func(values []string) string {
		if len(values) == 0 {
			return ""
		}
		switch name := path.Base(firstWord(values[0])); {
		case name == "curl" || name == "wget":
			return "downloader"
		case IsShell(name) || IsInterpreter(name):
			return "interpreter"
		}
		return ""
	}
	return kind(a) != "" && kind(a) == kind(b)
}

// once walks a function or piece of code unless that is being walked already.
func (in *interpreter) once(what string, walk func()) {
	if slices.Contains(in.running, what) {
		return
	}
	in.running = append(in.running, what)
	walk()
	in.running = in.running[:len(in.running)-1]
}

// elsewhere runs code in a container or on another host.
func (in *interpreter) elsewhere(code func()) {
	host := in.host
	in.host = in.fresh()
	in.subshell(func() {
		in.set(dirKey, in.fresh())
		code()
	})
	in.host = host
}
