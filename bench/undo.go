package main

import (
	"cmp"
	"os"
	"path/filepath"
	"time"
)

func undoRows() []row {
	return []row{
		{"undo-replay", "100 mixed commands", undoReplay},
		{"undo-large-tree", "an edit and its `undo` among 300,000 files", undoInLargeTree},
		{"undo-restore", "`undo` of `rm -r` of 10,000 files", undoRestore},
		changing("untar", "unpack 10,000 files", "rm -rf new; mkdir new", "tar -C new -xf files.tar"),
		changing("cp", "`cp -a` of 10,000 files", "rm -rf new", "cp -a files new"),
		changing("rm", "`rm -rf` of 10,000 files", "rm -rf new; cp -a files new", "rm -rf new"),
		changing("checkout", "`git checkout` that changes 2,000 files", "git -C repo checkout -q one", "git -C repo checkout -q two"),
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

func (l *lab) manyFiles() (string, error) {
	return l.fixture("many-files", func(dir string) error {
		return cmp.Or(os.MkdirAll(dir, 0o755), l.shell(dir, `git init -q; mkdir files repo
			for d in $(seq 100); do mkdir files/$d; for f in $(seq 100); do printf '%2000s\n' $d.$f > files/$d/$f; done; done
			tar -C files -cf files.tar .; cp -a files/{1..20} repo; cd repo; git init -q -b one
			commit() { git add .; git -c user.name=b -c user.email=b@example.com commit -qm x; }
			commit; git checkout -qb two; for f in */*; do echo two >> $f; done; commit`))
	})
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

func changing(name, work, prepare, script string) row {
	return row{name, work, in((*lab).manyFiles, func(l *lab, dir string) ([]line, error) {
		off, err := l.withoutUndo()
		if err != nil {
			return nil, err
		}
		by := func(s sandbox) sample { return after(l.run(l.bare, dir, prepare), l.run(s, dir, script)) }
		return l.compare(by(l.lena), entry{name: l.bare.name, sample: by(l.bare)}, entry{name: off.name, sample: by(off)})
	})}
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
	return l.compare(editAndUndo(large), entry{"itself in the small tree", editAndUndo(l.projectDir), 1.1})
}

func undoRestore(l *lab) ([]line, error) {
	dir, err := l.manyFiles()
	if err != nil {
		return nil, err
	}
	deleted := after(l.run(l.bare, dir, "rm -rf new; cp -a files new"), l.run(l.lena, dir, "rm -r new"))
	copying := after(l.run(l.bare, dir, "rm -rf new"), l.run(l.bare, dir, "cp -a files new"))
	return l.compare(after(deleted, l.undo(dir)), entry{"bare `cp -a`", copying, 1})
}
