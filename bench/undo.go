package main

import (
	"cmp"
	"path/filepath"
	"time"
)

func undoRows() []row {
	return []row{
		{"undo-replay", "100 mixed commands", undoReplay},
		{"undo-large-tree", "an edit and its `undo` among 300,000 files", undoInLargeTree},
		{"undo-restore", "`undo` of `rm -r` of 4,000 files", undoRestore},
	}
}

func (l *lab) withoutUndo() (sandbox, error) {
	manifest := filepath.Join(l.dir, "no-undo.yaml")
	s := l.lenaWith("--manifest", manifest)
	s.name = "itself with undo off"
	return s, write(manifest, "extends: dev\nundo: {max_size: 0}\n")
}

// withUndo reads a manifest too, so that the two differ in undo alone.
func (l *lab) withUndo() (sandbox, error) {
	manifest := filepath.Join(l.dir, "undo.yaml")
	return l.lenaWith("--manifest", manifest), write(manifest, "extends: dev\nundo: {max_size: 2GiB}\n")
}

// after runs a step that is not timed before each sample.
func after(prepare, timed sample) sample {
	return func() (time.Duration, error) {
		if _, err := prepare(); err != nil {
			return 0, err
		}
		settle()
		return timed()
	}
}

func (l *lab) undo(dir string) sample {
	return func() (time.Duration, error) { return timed(l.command(dir, l.binary, "undo")) }
}

func undoReplay(l *lab) ([]line, error) {
	on, onErr := l.withUndo()
	off, offErr := l.withoutUndo()
	if err := cmp.Or(onErr, offErr); err != nil {
		return nil, err
	}
	totals, err := l.replayTotals(on, off)
	if err != nil {
		return nil, err
	}
	return linesOf(totals, []entry{{name: off.name, target: 1.1}}), nil
}

func undoInLargeTree(l *lab) ([]line, error) {
	large, err := l.largeProject()
	if err != nil {
		return nil, err
	}
	editAndUndo := func(dir string) sample {
		return func() (time.Duration, error) {
			edit, editErr := l.run(l.lena, dir, "echo more >> README.md")()
			undo, undoErr := l.undo(dir)()
			return edit + undo, cmp.Or(editErr, undoErr)
		}
	}
	return l.compare(editAndUndo(large), entry{name: "itself in the small tree", sample: editAndUndo(l.projectDir), target: 1.1})
}

func undoRestore(l *lab) ([]line, error) {
	dir, err := l.manyFiles()
	if err != nil {
		return nil, err
	}
	deleted := after(l.run(l.bare, dir, "rm -rf new; cp -a files new"), l.run(l.lena, dir, "rm -r new"))
	copying := after(l.run(l.bare, dir, "rm -rf new"), l.run(l.bare, dir, "cp -a files new"))
	return l.compare(after(deleted, l.undo(dir)), entry{name: "bare `cp -a`", sample: copying, target: 1})
}
