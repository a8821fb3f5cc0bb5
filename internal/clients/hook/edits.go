package hook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lena-exec/workspace"
)

// A protected file is judged by what it will hold, so the hook works that out as the
// client will. Clients also guess at an edit that does not fit; such a one is refused.

// rewrite returns a file's next content. It is not exact if the client might write something else.
type rewrite func(content string) (next string, exact bool)

// editsOf returns an edit for each protected file that a client might take the path for.
// Without a rewrite, the file is removed.
func (j judge) editsOf(untrustedPath string, change rewrite) (edits []workspace.Edit, err error) {
	paths, err := j.readings(untrustedPath)
	access := workspace.Write
	if change == nil {
		access = workspace.Remove
	}
	for _, path := range paths {
		denial := j.Session.Paths.Check(workspace.Tool, access, path)
		if denial == nil || !denial.Reviewable || slices.ContainsFunc(edits, isEditOf(denial.Path)) {
			continue
		}
		edit := workspace.Edit{Path: denial.Path}
		if edit.From, err = workspace.VersionAt(edit.Path); err != nil {
			return nil, fmt.Errorf("%s is protected, and cannot be read: %w", edit.Path, err)
		}
		if change != nil {
			next, exact := keepingLineEnds(change, string(edit.From.Content))
			if !exact {
				return nil, unclearEdit(edit.Path)
			}
			edit.To = workspace.FileVersion([]byte(next), cmp.Or(edit.From.Mode, 0o644))
		}
		edits = append(edits, edit)
	}
	return edits, err
}

func isEditOf(realPath string) func(workspace.Edit) bool {
	return func(edit workspace.Edit) bool { return edit.Path == realPath }
}

// unclearEdit is the path of a protected file whose next content is not certain.
type unclearEdit string

func (e unclearEdit) Error() string {
	return string(e) + " is a protected file, and what this call would leave in it is not certain"
}

// keepingLineEnds tries an edit that does not fit again without the CRs, as clients do.
func keepingLineEnds(change rewrite, content string) (next string, exact bool) {
	if next, exact = change(content); exact || !strings.Contains(content, "\r\n") {
		return next, exact
	}
	next, exact = change(strings.ReplaceAll(content, "\r\n", "\n"))
	return strings.ReplaceAll(next, "\n", "\r\n"), exact
}

// rewriteBy returns what a tool that writes or edits one file does to it.
func (j judge) rewriteBy(tool builtin) rewrite {
	return func(content string) (string, bool) {
		input := j.call.input
		if tool.kind == write {
			text, err := input.optional(tool.detail)
			return text, err == nil && j.writesAsGiven(text)
		}
		steps := []fields{input}
		if tool.detail == "edits" && json.Unmarshal(input["edits"], &steps) != nil {
			return "", false
		}
		exact := true
		for i := 0; exact && i < len(steps); i++ {
			content, exact = j.replaceIn(content, steps[i])
		}
		return content, exact
	}
}

// writesAsGiven is false where Gemini CLI may take backslashes for a model's mistake, and resolve them.
func (j judge) writesAsGiven(text string) bool {
	return j.client != Gemini || !strings.Contains(text, `\`)
}

func (j judge) replaceIn(content string, step fields) (next string, exact bool) {
	oldKey, newKey, allKey := "old_string", "new_string", "replace_all"
	switch j.client {
	case OpenCode:
		oldKey, newKey, allKey = "oldString", "newString", "replaceAll"
	case Copilot:
		oldKey, newKey = "old_str", "new_str"
	case Gemini:
		allKey = "allow_multiple"
	default:
	}
	var old, replacement string
	if json.Unmarshal(step[oldKey], &old) != nil || json.Unmarshal(step[newKey], &replacement) != nil {
		return "", false
	}
	// JavaScript's replace gives these a meaning.
	isPattern := func(pattern string) bool { return strings.Contains(replacement, pattern) }
	if !j.writesAsGiven(replacement) || slices.ContainsFunc([]string{"$$", "$&", "$`", "$'"}, isPattern) {
		return "", false
	}
	if old == "" {
		return replacement, content == ""
	}
	count := strings.Count(content, old)
	deletesLine := replacement == "" && !strings.HasSuffix(old, "\n") && strings.Contains(content, old+"\n")
	if j.client == Claude && deletesLine {
		old += "\n"
	}
	return strings.ReplaceAll(content, old, replacement), count == 1 || (count > 1 && string(step[allKey]) == "true")
}
