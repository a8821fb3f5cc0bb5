package hook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"lena-exec/internal/sandbox"
	"lena-exec/internal/undo"
)

// saveForUndo saves the files that the client's tool is about to change, under the id of the call's first part.
func (j judge) saveForUndo(tool builtin, id string) error {
	var edits []undo.Edit
	add := func(untrustedPath string, edit undo.Edit) {
		paths, _ := j.readings(untrustedPath) // each has been judged
		// The client takes the first reading that there is.
		i := slices.IndexFunc(paths, func(path string) bool { _, err := os.Lstat(path); return err == nil })
		if len(paths) > 0 {
			edit.Path = paths[max(i, 0)]
			edits = append(edits, edit)
		}
	}
	input := j.call.input
	switch tool.kind {
	case write:
		add(input.text(tool.target), undo.Edit{Result: func([]byte) ([]byte, bool) {
			return []byte(input.text(tool.detail)), true
		}})
	case edit:
		add(input.text(tool.target), undo.Edit{Result: replacementsIn(input).apply})
	case patch:
		text := input.text(tool.target)
		files := parsePatch(text)
		for _, path := range slices.Concat(files.created, files.changed) {
			add(path, undo.Edit{Removes: slices.Contains(files.removed, path), Result: hunksFor(path, text).apply})
		}
	default:
		return nil
	}
	say := func(message string) { fmt.Fprint(os.Stderr, sandbox.Failure(message)) }
	if err := j.Session.SaveForClient(id, j.call.session, edits, say); err != nil {
		return fmt.Errorf("cannot save the file for undo: %w", err)
	}
	return nil
}

// No hook runs after a tool. Knowing what it will write lets undo tell its edit from one that the user makes later.
type replacement struct {
	old, new string
	all      bool
}

type replacements []replacement

// replacementsIn reads an edit tool's arguments, in each client's spelling.
func replacementsIn(input fields) (all replacements) {
	edits := []fields{input}
	if several, found := input["edits"]; found && json.Unmarshal(several, &edits) != nil {
		return nil
	}
	for _, e := range edits {
		if e["new_string"] == nil && e["newString"] == nil {
			return nil
		}
		isAll := func(key string) bool { return e[key] != nil && string(e[key]) != "false" }
		all = append(all, replacement{
			cmp.Or(e.text("old_string"), e.text("oldString")), cmp.Or(e.text("new_string"), e.text("newString")),
			slices.ContainsFunc([]string{"replace_all", "replaceAll", "allow_multiple", "expected_replacements"}, isAll),
		})
	}
	return all
}

// hunksFor reads what an apply_patch text does to one file.
func hunksFor(path, patch string) (all replacements) {
	inFile, inHunk := false, false
	for line := range strings.Lines(patch) {
		switch {
		case strings.HasPrefix(line, "*** ") && !strings.HasPrefix(line, "*** End of File"):
			inFile, inHunk = strings.HasSuffix(strings.TrimFunc(line, isSpace), " File: "+path), false
		case !inFile || !strings.Contains(" +-", line[:1]):
			inHunk = false
		default:
			if !inHunk {
				all, inHunk = append(all, replacement{}), true
			}
			hunk := &all[len(all)-1]
			if line[0] != '+' {
				hunk.old += line[1:]
			}
			if line[0] != '-' {
				hunk.new += line[1:]
			}
		}
	}
	return all
}

// apply gives up where a client would have to guess, since each guesses in its own way.
func (all replacements) apply(old []byte) (content []byte, known bool) {
	text := string(old)
	for _, r := range all {
		found := strings.Count(text, r.old) // an empty text holds the empty string once
		if found == 0 || (found > 1 && (!r.all || r.old == "")) {
			return nil, false
		}
		text = strings.ReplaceAll(text, r.old, r.new)
	}
	return []byte(text), len(all) > 0
}
