package main

import (
	"lena-exec/audit"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/report/auditview"
	"lena-exec/internal/report/changeview"
	"lena-exec/internal/undo"
)

// savedChanges finds the diffs of logged invocations, in whichever workspace each ran. Call done afterwards.
func (a *app) savedChanges() (changes auditview.Changes, done func()) {
	type source struct {
		history *undo.History
		printer changeview.Printer
	}
	sources := map[string]source{}
	open := func(root string) (s source) {
		operator := a.operator
		operator.Workspace = root
		// A log outlives its workspaces, and may come from another machine. It then shows names alone.
		if session, err := pipeline.Open(operator); err == nil && session.Paths.Root() == root {
			s.history, _ = session.UndoStore().Open()
			s.printer = printerFor(session)
		}
		return s
	}
	changes = func(start *audit.Record, yield func(changeview.Line) bool) {
		root := audit.Original(start.Workspace)
		if _, opened := sources[root]; !opened && root != "" {
			sources[root] = open(root)
		}
		if s := sources[root]; s.history != nil && start.ID != "" {
			if diff, err := s.history.Diff(undo.Selection{ID: start.ID}); err == nil {
				s.printer.Lines(diff, yield)
			}
		}
	}
	return changes, func() {
		for _, s := range sources {
			if s.history != nil {
				s.history.Close()
			}
		}
	}
}
