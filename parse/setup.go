package parse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Setup is what a client's wrapper, and the snapshot that it sources, do to the shell around a command.
type Setup struct {
	Defined []string // the names of functions and aliases
	Path    string   // the new PATH, if one is set
}

// ReadSetup reports whether a wrapper and its snapshot run only builtins beside the model's command,
// and leave globs and the environment's effect on programs as they are.
func ReadSetup(script string, wrapped Wrapped, snapshot string) (setup Setup, ok bool) {
	var err error
	defer catchLimit(&err)
	r := setupReader{in: newInterpreter(Context{}, len(script)+len(snapshot)), wrapped: wrapped}
	if wrapped.Client == "gemini" {
		script, _, _ = strings.Cut(script, "\n(\n  trap ") // the rest is fixed text around the command
	}
	ok = r.read(script) && r.read(snapshot)
	return r.Setup, ok
}

type setupReader struct {
	Setup
	in      *interpreter
	wrapped Wrapped
}

func (r *setupReader) read(text string) bool {
	r.in.descend()
	defer r.in.ascend()
	stmts, ok := r.in.exactly(text)
	for _, stmt := range stmts {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.FuncDecl:
				r.Defined = append(r.Defined, node.Name.Value)
				return false
			case *syntax.IfClause:
				// Claude Code supplies an rg of its own only where there is none.
				condition := text[node.Pos().Offset():max(node.ThenPos.Offset(), node.Pos().Offset())]
				return !strings.HasPrefix(condition, "if ! ") || !strings.Contains(condition, "command -v rg")
			case *syntax.Assign:
				ok = ok && r.assign(node)
			case *syntax.CallExpr:
				ok = ok && r.call(node.Args)
			}
			return ok
		})
	}
	return ok
}

func (r *setupReader) assign(assign *syntax.Assign) (ok bool) {
	if assign.Name == nil {
		return false
	}
	if assign.Name.Value != "PATH" {
		return OneOf(assign.Name.Value, "_bgpids_file BUN_OPTIONS")
	}
	r.Path, ok = r.literal(assign.Value)
	return ok
}

// literal returns a word's text, if nothing in it is expanded.
func (r *setupReader) literal(word *syntax.Word) (text string, ok bool) {
	if word == nil {
		return "", false
	}
	ok = true
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node.(type) {
		case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		default:
			ok = false
		}
		return ok
	})
	if ok {
		text = r.in.text(word)
	}
	return text, ok
}

func (r *setupReader) call(words []*syntax.Word) bool {
	var argv []string
	for _, word := range words {
		text, ok := r.literal(word)
		if !ok {
			text = unknown
		}
		if text != "--" && (argv != nil || text != "builtin") {
			argv = append(argv, text)
		}
	}
	if argv == nil {
		return true
	}
	switch args := strings.Join(argv[1:], " "); argv[0] {
	case "eval":
		return args == r.wrapped.Command || r.read(args)
	case "source":
		return args == r.wrapped.Snapshot
	case "alias":
		for _, definition := range argv[1:] {
			name, _, _ := strings.Cut(definition, "=")
			r.Defined = append(r.Defined, name)
		}
		return Known(args)
	case "export":
		return strings.HasPrefix(args, "BUN_OPTIONS") || r.read("export "+args)
	case "shopt", "set":
		for _, option := range argv[1:] {
			if argv[1] != "-u" && OneOf(option, "nullglob dotglob nocaseglob globstar noglob -f cdable_vars") {
				return false
			}
		}
		return true
	}
	return OneOf(argv[0], "true : pwd setopt unalias unset printf echo exit")
}
