package git

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// namesProgram reports whether git runs a setting's value in the course of
// everyday commands. An alias is left out: its user means to run it.
func namesProgram(e Entry) bool {
	const keys = "hook.command core.fsmonitor core.sshcommand core.editor core.pager core.askpass core.gitproxy " +
		"core.alternaterefscommand sequence.editor credential.helper filter.clean filter.smudge filter.process " +
		"diff.external diff.command diff.textconv merge.driver difftool.cmd difftool.path mergetool.cmd " +
		"mergetool.path gpg.program gpg.defaultkeycommand interactive.difffilter trailer.cmd trailer.command " +
		"gc.recentobjectshook submodule.update remote.uploadpack remote.receivepack lfs.path lfs.clean lfs.smudge"
	return !isBoolean(e.Value) && (e.Section == "pager" || listed(e.Section+"."+e.Key, keys))
}

// scriptsIn returns the files that a shell command runs by name. What those
// run in turn cannot be known.
func scriptsIn(command string) (files []string) {
	command = strings.TrimPrefix(strings.TrimPrefix(command, "!"), optionalPrefix)
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil // nor can the shell run it
	}
	syntax.Walk(script, func(node syntax.Node) bool {
		if call, isCall := node.(*syntax.CallExpr); isCall {
			files = append(files, scriptsOfCall(call.Args)...)
		}
		return true
	})
	return files
}

// scriptsOfCall looks through wrappers and interpreters, up to the first word that is neither.
func scriptsOfCall(args []*syntax.Word) (files []string) {
	const runners = "env exec command nice time timeout xargs . source sh bash dash zsh python node deno bun " +
		"tsx npx ruby perl php lua uv poetry bundle go run"
	for i, arg := range args {
		word := likelyText(arg.Parts)
		name := strings.TrimRight(path.Base(word), "0123456789.")
		isRunner := name == "" || listed(name, runners)
		switch {
		case i > 0 && likelyText(args[i-1].Parts) == "-c":
			return append(files, scriptsIn(word)...)
		case strings.HasPrefix(word, "-"), strings.Contains(word, "="):
			continue
		case strings.Contains(word, "/"), i > 0 && !isRunner:
			files = append(files, word)
		}
		if !isRunner {
			break
		}
	}
	return files
}

// likelyText takes any expansion but $HOME for the work tree, which is what
// $PWD and $(git rev-parse --show-toplevel) give.
func likelyText(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += strings.ReplaceAll(part.Value, `\`, "")
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			text += likelyText(part.Parts)
		case *syntax.ParamExp:
			if part.Param != nil && part.Param.Value == "HOME" {
				text += "~"
			} else {
				text += "."
			}
		default:
			text += "."
		}
	}
	return text
}
