package main

import "cmp"

func writeRows() []row {
	const fresh, filled = "rm -rf new; mkdir new", "rm -rf new; cp -a files new"
	return []row{
		changing("create", "create 4,000 empty files", 0, fresh, "cd new && touch {1..4000}"),
		changing("untar", "unpack 4,000 files", 3, fresh, "tar -C new --no-same-owner -xf files.tar"),
		changing("cp", "`cp -a` of 4,000 files", 3, "rm -rf new", "cp -a files new"),
		changing("rm", "`rm -rf` of 4,000 files", 0, filled, "rm -rf new"),
		changing("chmod", "`chmod -R` of 4,000 files", 0, "test -d modes || cp -a files modes; chmod -R g-w modes", "chmod -R g+w modes"),
		changing("clone", "`git clone` of 2,000 files", 0, "rm -rf new", "git clone -q repo new"),
		changing("checkout", "`git checkout` that changes 2,000 files", 3, "git -C repo checkout -qf one", "git -C repo checkout -q two"),
	}
}

func (l *lab) manyFiles() (string, error) {
	return l.fixture("writes", func(dir string) error {
		return l.shell(dir, `git init -q; mkdir files repo; echo TOKEN=dummy >.env
			for d in $(seq 40); do mkdir files/$d; for f in $(seq 100); do printf '%2000s\n' $d.$f > files/$d/$f; done; done
			tar -C files -cf files.tar .; cp -a files/{1..20} repo; cd repo; git init -q -b one
			commit() { git add .; git -c user.name=b -c user.email=b@example.com commit -qm x; }
			commit; git checkout -qb two; for f in */*; do echo two >> $f; done; commit; git gc -q`)
	})
}

// changing times a script that changes many files on disk, each time after prepare.
func changing(name, work string, target float64, prepare, script string) row {
	return row{name, work, in((*lab).manyFiles, func(l *lab, dir string) ([]line, error) {
		off, err := l.withoutUndo()
		prepared := func(e entry) entry {
			if e.sample != nil {
				e.sample = after(l.run(l.bare, dir, prepare), e.sample)
			}
			return e
		}
		lines, failure := l.compare(prepared(l.entry(l.lena, dir, script, 0)).sample,
			prepared(l.entry(l.bare, dir, script, target)), prepared(l.entry(off, dir, script, 0)),
			prepared(l.rival(l.codex, dir, script, 0)), prepared(l.rival(l.landstrip, dir, script, 0)))
		return lines, cmp.Or(err, failure)
	})}
}
