package parse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Wrapped is what an agent client's wrapper script holds. The text may be
// forged, so the paths are claims that the caller must check.
type Wrapped struct {
	Client   string // "claude" or "gemini"
	Command  string // the model's own command
	Snapshot string // the file that the wrapper sources, if any
	CwdFile  string // the file to which it writes the last working directory, if any
	PidFile  string // the file to which it writes the pids of background jobs, if any
}

// Unwrap recognises a client's wrapper around the model's command. Forged text
// may hold other commands beside that one, so it is the whole script that must
// be judged and logged. A path that depends on a variable is left empty.
func Unwrap(script string) (Wrapped, bool) {
	if strings.HasPrefix(script, "shopt -u ") && strings.Contains(script, "_bgpids_file=") {
		return unwrapGemini(script)
	}
	if len(script) <= MaxSize && strings.Contains(script, "pwd -P >") && strings.Contains(script, "eval ") {
		w, err := unwrapClaude(script)
		return w, err == nil && w.Client != ""
	}
	return Wrapped{}, false
}

func unwrapGemini(script string) (Wrapped, bool) {
	head, rest, opens := strings.Cut(script, "\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n")
	command, closes := strings.CutSuffix(strings.TrimSuffix(rest, "\n"), "\n)\n__code=$?\nexit $__code")
	_, value, _ := strings.Cut(head, "_bgpids_file=")
	if !opens || !closes {
		return Wrapped{}, false
	}
	w := Wrapped{Client: "gemini", Command: command}
	if words := Literal("x "+value, nil); len(words) == 2 {
		w.PidFile = words[1]
	}
	return w, true
}

// unwrapClaude reads `source SNAPSHOT && ... && eval COMMAND && pwd -P >| FILE`.
func unwrapClaude(script string) (w Wrapped, err error) {
	defer catchLimit(&err)
	in := newInterpreter(Context{}, len(script))
	src, stmts, err := in.parse(script)
	if err != nil || len(stmts) == 0 {
		return w, err
	}
	list, ok := stmts[len(stmts)-1].Cmd.(*syntax.BinaryCmd)
	if !ok {
		return w, nil
	}
	in.src = src
	words := func(stmt *syntax.Stmt) []string {
		if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
			stmt, _ = chain(pipe)
		}
		if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
			return in.fields(call.Args)
		}
		return nil
	}
	ifKnown := func(text string) string {
		if Known(text) {
			return text
		}
		return ""
	}
	first, links := chain(list)
	if len(links) > 1 {
		if args := words(first); len(args) == 2 && args[0] == "source" {
			w.Snapshot = ifKnown(args[1])
		}
		first = links[len(links)-2].Y
	}
	eval, last := words(first), list.Y
	if len(eval) < 2 || eval[0] != "eval" || strings.Join(words(last), " ") != "pwd -P" || len(last.Redirs) != 1 {
		return Wrapped{}, nil
	}
	w.Client, w.Command = "claude", Fill(strings.Join(eval[1:], " "), "…")
	w.CwdFile = ifKnown(in.text(last.Redirs[0].Word))
	return w, nil
}
