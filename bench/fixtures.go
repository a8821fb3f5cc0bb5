package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// fixture returns a directory of the lab, which build fills the first time.
func (l *lab) fixture(name string, build func(dir string) error) (string, error) {
	dir := filepath.Join(l.dir, name)
	done := dir + ".done"
	if _, err := os.Stat(done); err == nil {
		return dir, nil
	}
	fmt.Fprintln(os.Stderr, "bench: making", dir)
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return "", err
	}
	if err := build(dir); err != nil {
		return "", err
	}
	// Otherwise the disk would still be busy with it during the timing.
	unix.Sync()
	return dir, write(done, "")
}

func write(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

func (l *lab) shell(dir, script string) error {
	_, err := timed(l.command(dir, "bash", "-ec", script))
	return err
}

// commit makes dir a repository with a secret that git ignores.
const commit = `echo TOKEN=dummy >.env
printf '%s\n' .env build/ __pycache__/ bulk/ >>.gitignore
git init -q -b main; git add -A
git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm 'First version'`

// modules is the number of C files, of Python modules and of their tests.
const modules = 24

// project is a small repository with C, Python and Go in it.
func (l *lab) project() (string, error) { return l.fixture("project", l.writeProject) }

func (l *lab) writeProject(dir string) error {
	files := map[string]string{
		"README.md": strings.Repeat("A project to time commands on. TODO: say more.\n", 40),
		"Makefile": "build/app: $(patsubst src/%.c,build/%.o,$(wildcard src/*.c))\n\t$(CC) -o $@ $^\n" +
			"build/%.o: src/%.c\n\t@mkdir -p build\n\t$(CC) -O2 -c -o $@ $<\n",
		"src/main.c":        "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\nint main(void) { return puts(\"hello\") < 0; }\n",
		"go.mod":            "module example.com/project\n\ngo 1.22\n",
		"cmd/main.go":       "package main\n\nimport (\n\t\"encoding/json\"\n\t\"os\"\n)\n\nfunc main() { json.NewEncoder(os.Stdout).Encode(stamp) }\n",
		"cmd/stamp.go":      "package main\n\nconst stamp = 0\n",
		"empty/main.go":     "package main\n\nfunc main() {}\n",
		"app/__init__.py":   "",
		"tests/__init__.py": "",
	}
	for i := range modules {
		files[fmt.Sprintf("src/part%d.c", i)] = fmt.Sprintf(cSource, i)
		files[fmt.Sprintf("app/part%d.py", i)] = fmt.Sprintf(pythonSource, i)
		files[fmt.Sprintf("tests/test_part%d.py", i)] = fmt.Sprintf(pythonTest, i)
	}
	for name, content := range files {
		if err := write(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return l.shell(dir, commit+"\nmake")
}

const cSource = `#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int order(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

void print_sorted%d(char **words, size_t count) {
	qsort(words, count, sizeof *words, order);
	for (size_t i = 0; i < count; i++)
		printf("%%zu %%s\n", i, words[i]);
}
`

const pythonSource = `import json


def save(path, count):
    # TODO: validate count
    path.write_text(json.dumps([{"part": %d, "row": row} for row in range(count)]))


def total(path):
    return sum(entry["row"] for entry in json.loads(path.read_text()))
`

const pythonTest = `import pathlib
import tempfile
import unittest

from app import part%[1]d


class RoundTrip(unittest.TestCase):
    def test_total(self):
        for count in (0, 10, 1000):
            with tempfile.TemporaryDirectory() as directory:
                path = pathlib.Path(directory, "rows.json")
                part%[1]d.save(path, count)
                self.assertEqual(part%[1]d.total(path), count * (count - 1) // 2)
`

// largeProject is the project with 300,000 more files, in 3,000 directories.
func (l *lab) largeProject() (string, error) {
	return l.fixture("large", func(dir string) error {
		for i := range 300_000 {
			if err := write(fmt.Sprintf("%s/bulk/%d/%d/%d.txt", dir, i/5000, i/100, i), ""); err != nil {
				return err
			}
		}
		return l.writeProject(dir)
	})
}

// sourceTree is a repository of real code: the sources that come with Go.
func (l *lab) sourceTree() (string, error) {
	return l.fixture("sources", func(dir string) error {
		return l.shell(dir, `cp -RL --no-preserve=mode "$(go env GOROOT)/src/." .`+"\n"+commit)
	})
}

// largeLog is an audit log of 1 GB: one invocation's records, repeated.
func (l *lab) largeLog() (string, error) {
	dir, err := l.fixture("logs", func(dir string) error {
		path := filepath.Join(dir, "large.jsonl")
		if _, err := l.run(l.lenaWith("--audit-log", path), l.projectDir, simpleCommand)(); err != nil {
			return err
		}
		settle()
		records, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(path, bytes.Repeat(records, 1e9/max(len(records), 1)+1), 0o600))
	})
	return filepath.Join(dir, "large.jsonl"), err
}
