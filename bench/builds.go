package main

import (
	"cmp"
	"fmt"
	"path/filepath"
)

const opensProgram = `#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
	for (int n = atoi(argv[1]); n > 0; n--)
		if (close(open("src/main.c", O_RDONLY)) != 0)
			return 1;
	return 0;
}
`

// trappedOpen takes away the start-up, and what the open costs without a sandbox.
func trappedOpen(l *lab) ([]line, error) {
	const opens, limit = 5000, 20
	dir := l.projectDir
	if err := cmp.Or(write(filepath.Join(dir, "build/opens.c"), opensProgram), l.shell(dir, "cc -O2 -o build/opens build/opens.c")); err != nil {
		return nil, err
	}
	many, none := fmt.Sprint("build/opens ", opens), "build/opens 0"
	lines, err := l.compare(l.run(l.lena, dir, many), l.entry(l.lena, dir, none, 0), l.entry(l.bare, dir, many, 0), l.entry(l.bare, dir, none, 0))
	if err != nil {
		return nil, err
	}
	added := (lines[0].ours - lines[0].theirs) - (lines[1].theirs - lines[2].theirs)
	return []line{{against: "the limit", ours: added * 1000 / opens, theirs: limit, unit: "µs", target: 1}}, nil
}

const configureSource = `AC_INIT([project], [1])
AC_PROG_CC
AC_CHECK_HEADERS([fcntl.h poll.h])
AC_CHECK_FUNCS([strdup mkstemp])
AC_CONFIG_HEADERS([config.h])
AC_OUTPUT
`

func (l *lab) autoconfProject() (string, error) {
	return l.fixture("configure", func(dir string) error {
		return cmp.Or(write(filepath.Join(dir, "configure.ac"), configureSource), l.shell(dir, "autoheader; autoconf\n"+commit))
	})
}

// database does not wait for the disk, which would hide all else.
func (l *lab) database() (string, error) {
	return l.fixture("sqlite", func(dir string) error {
		return l.shell(dir, `{ echo 'pragma synchronous=off; drop table if exists t; create table t(n);'
			seq -f 'insert into t values(%g);' 200; } >rows.sql`+"\n"+commit)
	})
}

// npmCI keeps npm's cache in the workspace, which every contender may write.
const npmCI = "npm ci --offline --no-audit --no-fund --no-update-notifier --cache build/npm"

// npmProject depends on archives of its own, so that no registry is timed.
func (l *lab) npmProject() (string, error) {
	return l.fixture("npm", func(dir string) error {
		return l.shell(dir, `mkdir -p archives build/package/lib; echo '{"name": "project"}' >package.json; echo node_modules >.gitignore
			for p in $(seq 40); do
				echo "{\"name\": \"part$p\", \"version\": \"1.0.0\"}" >build/package/package.json
				for f in $(seq 49); do printf 'exports.text = "%2000s"\n' $p.$f >build/package/lib/$f.js; done
				tar -C build -czf archives/part$p.tgz package
			done
			npm install --offline --no-audit --no-fund --cache build/npm ./archives/*.tgz`+"\n"+commit)
	})
}
