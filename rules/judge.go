// Package rules judges a command before it runs, by asking short questions of
// the model that package parse builds. It gives an early, clear refusal and is
// not the boundary: what cannot be known from the text is left to the sandbox.
package rules

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"lena-exec/parse"
	"lena-exec/workspace"
)

// Judge gives verdicts under one policy, for commands that start in Cwd.
type Judge struct {
	Config Config
	Paths  *workspace.Policy // nil: no path rules
	Cwd    string            // empty if it is not known
	Env    []string          // what the command will see
	// LeavesEdits says that a sandbox will judge what is written to protected files, and ask a person if need be.
	LeavesEdits bool

	alone bool // the whole command is one program that a rule runs outside
}

// Script judges a bash script. The params are $0, $1 and so on.
func (j Judge) Script(text string, params ...string) Verdict {
	model, err := parse.Script(j.context(), text, params...)
	wrapped, ok := parse.Unwrap(text)
	if err == nil && ok {
		// To the wrapper it is a string, and bash would run it up to its first mistake.
		err = parse.CheckSyntax(wrapped.Command)
	}
	if err != nil {
		return unreadable(err)
	}
	in := j.inspect(model)
	in.commands(model.Commands)
	in.flows()
	in.paths(wrapped)
	verdict := in.verdict()
	verdict.Argv = parse.Literal(text, j.Env)
	return verdict
}

// Argv judges a program and its arguments, which no shell will expand.
func (j Judge) Argv(argv []string) Verdict {
	model, err := parse.Argv(j.context(), argv)
	if err != nil {
		return unreadable(err)
	}
	in := j.inspect(model)
	in.commands(model.Commands)
	in.flows()
	in.paths(parse.Wrapped{})
	return in.verdict()
}

// Exec judges one program as it really starts; Cwd must be that process's
// own, or empty. What the program goes on to start is judged in its turn, so
// a branch of a recipe that is not taken costs nothing. Only download-exec
// looks further, since no single program of a pipeline shows it.
func (j Judge) Exec(argv []string) Verdict {
	if len(argv) == 0 || !WatchesProgram(j.Config, argv[0]) {
		return Verdict{Finding: Finding{Decision: Allow}}
	}
	model, err := parse.Argv(j.context(), argv)
	if err != nil {
		// Code past a limit must not hide the program that it was given to.
		model = &parse.Model{Commands: []*parse.Command{{Name: path.Base(argv[0]), Args: argv[1:], Dir: j.Cwd}}}
	}
	program := model.Commands[0]
	program.Builtin = false
	model.Exports = nil
	model.Files = slices.DeleteFunc(model.Files, func(u parse.FileUse) bool { return u.By != program })
	in := j.inspect(model)
	in.commands(model.Commands[:1])
	in.flows()
	return in.verdict()
}

// WatchesProgram reports whether Exec could refuse a program of this name.
func WatchesProgram(c Config, name string) bool {
	name = path.Base(name)
	hasBuiltInRule := checkFor(name) != nil || parse.IsShell(name) || parse.IsInterpreter(name) || wipesFiles(name)
	watches := func(r UserRule) bool { return r.Decision != Allow && matchText(r.Program, name) }
	return hasBuiltInRule || slices.ContainsFunc(c.User, watches) || slices.ContainsFunc(c.Required, watches)
}

func (j Judge) context() parse.Context {
	ctx := parse.Context{Dir: j.Cwd, Env: j.Env}
	if j.Paths == nil {
		return ctx
	}
	if workspace.Within(j.Cwd, j.Paths.Root()) {
		ctx.WorkTree = j.Paths.Root()
	}
	if j.variable("HOME") == "" && j.Paths.Home() != "" {
		ctx.Env = append(slices.Clip(ctx.Env), "HOME="+j.Paths.Home())
	}
	return ctx
}

func (j Judge) variable(name string) string {
	value, _ := parse.LookupEnv(j.Env, name)
	return value
}

func unreadable(err error) Verdict {
	f := Finding{
		Decision: Deny,
		Rule:     Limit,
		What:     err.Error(),
		Hint:     "split it into smaller commands, or put the data in a file",
	}
	if e, ok := errors.AsType[*parse.SyntaxError](err); ok {
		f.Rule, f.What, f.Hint = Syntax, "the script cannot be parsed: "+shorten(e.Problem), e.Rewrite
		f.locate(e.Span)
	} else if e, ok := errors.AsType[*parse.LimitError](err); ok {
		f.locate(e.Span)
	}
	return Verdict{Finding: f, Findings: []Finding{f}}
}

// inspection is the judging of one model.
type inspection struct {
	Judge
	model         *parse.Model
	root, home    string
	findings      []Finding
	answered      bool // one of the user's rules allows the command in hand
	perRule       map[string]int
	made          map[string]bool // the directories that the script makes
	manifestsRead int
	manifests     map[string]bool // the container manifests that have been read
}

func (j Judge) inspect(model *parse.Model) *inspection {
	in := &inspection{Judge: j, model: model, root: j.Cwd, home: j.variable("HOME")}
	if j.Paths != nil {
		in.root, in.home = j.Paths.Root(), cmp.Or(in.home, j.Paths.Home())
	}
	return in
}

// maxFindings bounds the findings of one rule, each of which costs a pass over the script.
const maxFindings = 20

// report records what a built-in rule has found, as the manifest sets that rule.
func (in *inspection) report(rule string, at parse.Span, what, hint string) {
	decision := Deny
	if setting, ok := in.Config.Builtin[rule]; setting == off {
		return
	} else if (ok && setting == string(Ask)) || (!ok && rule == HighImpact) {
		decision = Ask
	}
	if decision == Deny || !in.answered || in.Config.isRequired(rule) {
		in.add(Finding{Decision: decision, Rule: rule, What: what, Hint: hint}, at)
	}
}

func (in *inspection) add(f Finding, at parse.Span) {
	if in.perRule == nil {
		in.perRule = map[string]int{}
	}
	if in.perRule[f.Rule]++; in.perRule[f.Rule] > maxFindings {
		return
	}
	f.locate(at)
	f.Required = in.Config.isRequired(f.Rule)
	if !slices.Contains(in.findings, f) {
		in.findings = append(in.findings, f)
	}
}

func (in *inspection) verdict() Verdict {
	v := Verdict{Finding: Finding{Decision: Allow}, Findings: in.findings, Variables: in.model.Variables}
	// A question must never stand for a refusal: approving it would run both.
	slices.SortStableFunc(v.Findings, func(a, b Finding) int {
		return cmp.Or(-cmp.Compare(a.Decision, b.Decision), a.requiredFirst()-b.requiredFirst(),
			cmp.Compare(rank(a.Rule), rank(b.Rule)))
	})
	if len(v.Findings) > 0 {
		v.Finding = v.Findings[0]
	}
	return v
}
