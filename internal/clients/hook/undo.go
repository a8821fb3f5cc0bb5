package hook

import (
	"fmt"
	"os"
	"slices"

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
	switch target := j.call.input.text(tool.target); tool.kind {
	case write, edit:
		add(target, undo.Edit{Result: resultOf(j.rewriteBy(tool))})
	case patch:
		removed := parsePatch(target).removed
		for _, section := range sectionsOf(target) {
			edit := undo.Edit{Removes: slices.Contains(removed, section.path)}
			if !section.unclear {
				edit.Result = resultOf(section.apply)
			}
			add(section.path, edit)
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

// resultOf lets undo tell the tool's edit from one that the user makes later: no hook runs after a tool.
func resultOf(change rewrite) func(old []byte) ([]byte, bool) {
	return func(old []byte) ([]byte, bool) {
		next, exact := keepingLineEnds(change, string(old))
		return []byte(next), exact
	}
}
