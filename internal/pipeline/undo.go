package pipeline

import (
	"slices"

	"lena-exec/internal/undo"
	"lena-exec/workspace"
)

// UndoStore returns the workspace's saved files. Its policy may write the whole workspace, since
// the operator does, so that it speaks of secret and protected files under a read-only profile too.
func (s *Session) UndoStore() undo.Store {
	spec := s.Paths.Spec()
	spec.Read.Within = append(slices.Clip(spec.Read.Within), spec.Root)
	spec.Write.Within = append(slices.Clip(spec.Write.Within), spec.Root)
	return undo.StoreOf(workspace.New(spec), s.Policy.Undo)
}

// SaveForClient saves the files that a client's own tool is about to change, under the invocation's id.
// Whether or not undo is on, it notes what the tool will write, which is the model's and so no secret.
func (s *Session) SaveForClient(id, runID string, edits []undo.Edit, say func(string)) error {
	for _, edit := range edits {
		if edit.Result != nil && !edit.Removes {
			s.Paths.ExpectOwn(edit.Path, edit.Result)
		}
	}
	if s.Policy.Undo.MaxSize == 0 {
		return nil
	}
	call := undo.Call{ID: id, RunID: s.runID(runID)}
	return undo.StoreOf(s.Paths, s.Policy.Undo).NewRecorder(call, say).SaveForClient(edits)
}
