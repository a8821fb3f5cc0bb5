package manifest

import (
	"slices"
	"strings"

	"lena-exec/rules"
	"lena-exec/workspace"
)

// builtinArguments returns the arguments of a built-in tool, and nil for any other.
func builtinArguments(tool string) []string {
	switch tool {
	case ReadFile:
		return []string{"path", "offset", "limit"}
	case WriteFile:
		return []string{"path", "content"}
	case RunShell:
		return []string{"command", "cwd", "timeout"}
	case HTTPGet:
		return []string{"url"}
	}
	return nil
}

func (b *builder) applyTool(s Setting) {
	if len(s.Key) == 1 {
		return
	}
	name := s.Key[1]
	tool := b.Tools[name]
	key := ""
	if len(s.Key) > 2 {
		key = s.Key[2]
	}
	switch key {
	case "":
		if len(name) > 64 {
			b.fail(s.Origin, "a tool's name may have 64 characters at most; shorten ", excerpt(name))
		}
	case "allow":
		switch s.text() {
		case "true":
			tool.Decision = rules.Allow
		case "ask":
			tool.Decision = rules.Ask
		default:
			tool.Decision = rules.Deny
		}
	case "description":
		tool.Description = s.text()
	case "run":
		tool.Run = s.texts()
	case "timeout":
		tool.Timeout = b.duration(s)
	case "rate_limit":
		if tool.PerRun = b.count(s, 0); tool.PerRun == 0 {
			b.uncallable = append(b.uncallable, name)
		}
	case "args":
		if tool.Args == nil {
			tool.Args = map[string]Constraint{}
		}
		tool.Args[s.Key[3]] = b.constraint(tool.Args[s.Key[3]], s)
	default:
		b.applyGrant(&tool.Grant, s.Key[2:], s)
	}
	b.Tools[name] = tool
}

func (b *builder) constraint(c Constraint, s Setting) Constraint {
	if len(s.Key) == 4 {
		b.checkArgumentName(s)
		return c
	}
	b.checkTakesPath(s)
	switch s.Key[4] {
	case "must_be_within":
		c.Within = b.realPaths(s)
	case "deny_globs":
		c.DenyGlobs = b.denyGlobs(s)
	case "except_globs":
		c.ExceptGlobs = b.globs(s)
	case "equals":
		c.Equals, c.HasEquals = s.text(), true
	case "one_of":
		c.OneOf = s.texts()
	case "pattern":
		c.Pattern = b.pattern(s)
	case "max_length":
		c.MaxLength = b.count(s, 1)
	case "optional":
		c.Optional = s.text() == "true"
	case "description":
		c.Description = s.text()
	}
	if len(s.Values) == 0 && s.field().layering == replaces {
		b.uncallable = append(b.uncallable, s.Key[1])
	}
	return c
}

// checkArgumentName catches a constraint that would silently bind nothing.
func (b *builder) checkArgumentName(s Setting) {
	tool, name := s.Key[1], s.Key[3]
	switch known := builtinArguments(tool); {
	case known != nil && !slices.Contains(known, name):
		b.fail(s.Origin, tool, " has no argument ", excerpt(name), "; use ", oneOf(known))
	case name == "reason":
		b.fail(s.Origin, `an argument cannot be called "reason", which carries the model's reason for a call; rename it`)
	case !isArgumentName(name):
		b.fail(s.Origin, excerpt(name), " cannot be an argument's name; use letters, digits, _ and -, starting with a letter")
	}
}

// checkTakesPath catches deny_globs: ["rm *"] on a command, or a host's on a
// URL. The value would be matched as a file's name, and so hardly ever.
func (b *builder) checkTakesPath(s Setting) {
	tool, name := s.Key[1], s.Key[3]
	isPath := name == "path" || name == "cwd"
	if s.Key[4] == "deny_globs" && len(s.Values) > 0 && builtinArguments(tool) != nil && !isPath {
		b.fail(s.Origin, s.Name(), ": globs are for paths, and ", name, " is none; use rules, network.deny or pattern")
	}
}

func isArgumentName(name string) bool {
	return isVariableName(strings.ReplaceAll(name, "-", "0"))
}

func (b *builder) finishTools(all settings) {
	for _, s := range all {
		if s.Key[0] == "tools" && len(s.Key) == 2 {
			b.checkTool(s)
		} else if s.field() == toolField.child("run") {
			b.checkRun(s)
		}
	}
	for _, name := range b.uncallable {
		b.decide(name, rules.Deny)
	}
	b.Paths.Read, b.Paths.Write = b.scope(ReadFile), b.scope(WriteFile)
	// A shell that ran freely would do unasked what the file tool must ask for.
	if b.ToolDecision(RunShell) == rules.Allow &&
		(b.ToolDecision(ReadFile) == rules.Ask || b.ToolDecision(WriteFile) == rules.Ask) {
		b.decide(RunShell, rules.Ask)
		b.Settings = all.under(settings{says("implied by a file tool's ask", "tools.run_shell.allow", "ask")})
	}
}

func (b *builder) decide(name string, decision rules.Decision) {
	tool := b.Tools[name]
	tool.Decision = decision
	b.Tools[name] = tool
}

func (b *builder) checkTool(s Setting) {
	name := s.Key[1]
	tool := b.Tools[name]
	// A slip in one of these names would leave the real tool as it was: allowed, perhaps.
	for _, builtin := range [...]string{ReadFile, WriteFile, RunShell, HTTPGet} {
		if name != builtin && tool.Run == nil && b.ToolDecision(builtin) != rules.Deny &&
			editDistance(strings.ToLower(name), builtin) <= 1 {
			b.fail(s.Origin, "unknown tool ", excerpt(name), "; did you mean ", excerpt(builtin), "?")
		}
	}
	if tool.Decision == "" {
		b.fail(s.Origin, s.Name(), ` does not say whether it is allowed; add "allow: true", false or ask`)
	}
}

func (b *builder) checkRun(s Setting) {
	name := s.Key[1]
	switch {
	case builtinArguments(name) != nil:
		b.fail(s.Origin, name, " is built in and takes no run; give your tool another name")
		return
	case len(s.Values) == 0 || s.text() == "":
		b.fail(s.Origin, s.Name(), ` names no program; write it like ["prog", "{arg}"]`)
		return
	}
	for i, v := range s.Values {
		for _, after := range strings.Split(v.Text, "{")[1:] {
			word, _, closed := strings.Cut(after, "}")
			_, declared := b.Tools[name].Args[word]
			switch {
			case !closed:
			case declared && i == 0:
				b.reject(s, v, "would let the caller choose the program; name it here")
			case !declared && v.Text == "{"+word+"}" && isArgumentName(word):
				b.reject(s, v, "names no argument; declare "+word+" under args")
			}
		}
	}
}

// scope is the path policy that a file tool's entry sets for every process.
func (b *builder) scope(tool string) workspace.Scope {
	c := b.Tools[tool].Args["path"]
	scope := workspace.Scope{Within: c.Within, Deny: c.DenyGlobs, Except: c.ExceptGlobs}
	if b.ToolDecision(tool) == rules.Deny {
		scope.Within = nil
	} else if c.Within == nil {
		scope.Within = []string{b.machine.Root}
	}
	return scope
}
