package main

import (
	"fmt"
	"path/filepath"
)

const (
	grepSearch = "grep -r ErrUnexpectedEOF ."
	rgSearch   = "rg ErrUnexpectedEOF ."
	// someFileUnreadable is the status of a search that was refused a secret.
	someFileUnreadable = 2
)

func searchRows() []row {
	const small, large = " in Go's sources, 11,000 files and git's objects", " in ten copies of them, 115,000 files"
	const piped = "grep -rn ErrUnexpectedEOF . | sort | head -20"
	return []row{
		{"grep", "`" + grepSearch + "`" + small, search((*lab).sourceTree, 1.6, grepSearch, true)},
		{"rg", "`" + rgSearch + "`" + small, search((*lab).sourceTree, 1.7, rgSearch, true)},
		{"grep-pipeline", "`" + piped + "`", search((*lab).sourceTree, 1.6, piped, false)},
		{"grep-wrapper", "that `grep` in Claude Code's wrapper", wrappedSearch(1.6, grepSearch)},
		{"rg-wrapper", "that `rg` in Claude Code's wrapper", wrappedSearch(1.7, rgSearch)},
		{"git-grep", "`git grep ErrUnexpectedEOF`", search((*lab).sourceTree, 0, "git grep ErrUnexpectedEOF", false)},
		{"grep-large", "that `grep`" + large, search((*lab).largeSourceTree, 1.6, grepSearch, false)},
		{"rg-large", "that `rg`" + large, search((*lab).largeSourceTree, 1.7, rgSearch, false)},
		{"rg-ignored", "`rg TODO .` beside 300,000 ignored files", in((*lab).largeProject, searchBesideIgnored)},
	}
}

func search(fixture func(*lab) (string, error), target float64, script string, withLandstrip bool) func(*lab) ([]line, error) {
	return in(fixture, func(l *lab, dir string) ([]line, error) {
		others := []entry{l.entry(l.bare, dir, script, target), l.rival(l.codex, dir, script, 1, someFileUnreadable)}
		if withLandstrip {
			others = append(others, l.rival(l.landstrip, dir, script, 0, someFileUnreadable))
		}
		return l.compare(l.run(l.lena, dir, script, someFileUnreadable), others...)
	})
}

// claudeWrapper takes the snapshot, the command, and the file for the working directory.
const claudeWrapper = `source %s 2>/dev/null || true && { \builtin shopt -u extglob || \builtin setopt NO_EXTENDED_GLOB; } >/dev/null 2>&1 || true && eval '%s' < /dev/null && pwd -P >| %s`

func wrappedSearch(target float64, command string) func(*lab) ([]line, error) {
	return in((*lab).sourceTree, func(l *lab, dir string) ([]line, error) {
		snapshot, cwdFile := filepath.Join(l.home, ".claude/shell-snapshots/snapshot-bash-1-a.sh"), "/tmp/claude-bench-cwd"
		if err := write(snapshot, "shopt -s expand_aliases\n"); err != nil {
			return nil, err
		}
		script, tidy := fmt.Sprintf(claudeWrapper, snapshot, command, cwdFile), l.run(l.bare, dir, "rm -f "+cwdFile)
		defer func() { _, _ = tidy() }()
		return l.compare(after(tidy, l.run(l.lena, dir, script, someFileUnreadable)), l.entry(l.bare, dir, script, target))
	})
}

// searchBesideIgnored starts the search through env, which is not known to only read, for the broker's figure.
func searchBesideIgnored(l *lab, dir string) ([]line, error) {
	const script = "rg TODO ."
	return l.compare(l.run(l.lena, dir, script), l.entry(l.bare, dir, script, 0),
		entry{name: "itself through the broker", sample: l.run(l.lena, dir, "env "+script), target: 1})
}

func (l *lab) largeSourceTree() (string, error) {
	return l.fixture("large-sources", func(dir string) error {
		return l.shell(dir, `for n in $(seq 10); do cp -RL --no-preserve=mode "$(go env GOROOT)/src" copy$n; done
			git init -q; echo TOKEN=dummy >.env; echo .env >.gitignore`)
	})
}
