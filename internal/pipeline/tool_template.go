package pipeline

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"lena-exec/internal/manifest"
	"lena-exec/rules"
)

// expand fills in a tool's run. A value stays inside its word, and is never
// searched for placeholders itself. A word that names an absent argument is dropped.
func expand(tool manifest.Tool, args map[string]string) (argv []string, refusal *rules.Finding) {
	for i, template := range tool.Run {
		word, uses := fill(template, tool.Args, args)
		if slices.ContainsFunc(uses, func(u placeholder) bool { return !u.given }) {
			continue
		}
		for _, u := range uses {
			if finding := checkPlaceholder(tool, i, word, u); finding != nil {
				return nil, finding
			}
		}
		argv = append(argv, word)
	}
	return argv, nil
}

// placeholder is one {name} of a template, and the part of the word that its value became.
type placeholder struct {
	arg        string
	given      bool
	start, end int
}

func fill(template string, declared map[string]manifest.Constraint, args map[string]string) (string, []placeholder) {
	var uses []placeholder
	parts := strings.Split(template, "{")
	word := parts[0]
	for _, part := range parts[1:] {
		arg, after, closed := strings.Cut(part, "}")
		if _, known := declared[arg]; !closed || !known {
			word += "{" + part
			continue
		}
		value, given := args[arg]
		uses = append(uses, placeholder{arg, given, len(word), len(word) + len(value)})
		word += value + after
	}
	return word, uses
}

func checkPlaceholder(tool manifest.Tool, index int, word string, u placeholder) *rules.Finding {
	before, value := word[:u.start], word[u.start:u.end]
	switch {
	case strings.ContainsRune(value, 0):
		return deny(rules.Tool, u.arg+" holds a NUL byte", "leave it out")
	case len(word) > maxArgument:
		hint := fmt.Sprintf("keep it under %d KiB", (maxArgument+1)>>10)
		return deny(rules.Limit, u.arg+" is too long to pass to a program", hint)
	case isFixed(tool.Args[u.arg]):
		return nil // the manifest's own words
	case isShellScript(tool.Run, index):
		return deny(rules.Tool, "the manifest puts "+u.arg+" inside a shell script, where it would run as code",
			`the operator must pass it after the script: run: [sh, -c, 'prog "$1"', sh, "{`+u.arg+`}"]`)
	case slices.Contains(tool.Run[:index], "--"):
		return nil
	// Compilers, linkers and curl read the file that follows an @.
	case strings.Trim(before, "-") == "" && strings.HasPrefix(word, "-"), before == "" && strings.HasPrefix(word, "@"):
		const hint = "do not start it with - or @; for a file, put ./ in front"
		return deny(rules.Tool, u.arg+" would become an option: "+Excerpt(word), hint)
	}
	return nil
}

// isShellScript reports whether run[index] is what a shell's -c takes.
func isShellScript(run []string, index int) bool {
	shell := slices.IndexFunc(run[:index], func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ash", "zsh", "ksh"}, path.Base(word))
	})
	if shell < 0 {
		return false
	}
	takesScript := false
	for i := shell + 1; i < index; i++ {
		switch word := run[i]; {
		case strings.HasPrefix(word, "--"):
		case strings.HasPrefix(word, "-"):
			takesScript = takesScript || strings.Contains(word, "c")
			if strings.HasSuffix(word, "o") {
				i++ // -o pipefail
			}
		default:
			return false // the script, or its file, came earlier
		}
	}
	return takesScript
}
