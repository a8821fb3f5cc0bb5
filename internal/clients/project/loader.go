package project

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
)

// Loader describes a client that reads instruction files by itself, outside the
// sandbox, and cannot be told not to. It does so for each directory that a file
// tool touches, so `echo @../.env > sub/GEMINI.md` would hand the model a secret.
type Loader struct {
	Paths   *workspace.Policy
	Names   []string // of the files that it looks for
	Imports bool     // it follows @NAME
}

// GeminiLoader takes the file names from the user's settings, as Gemini CLI does.
func GeminiLoader(paths *workspace.Policy, env []string) Loader {
	settings := UsersSettings(cmp.Or(environ.Get(env, "GEMINI_CLI_HOME"), paths.Home()) + "/.gemini/settings.json")
	return Loader{paths, append(settings.Object("context").Strings("fileName"), "GEMINI.md"), true}
}

// OpenCodeLoader describes what OpenCode attaches to a file that it reads.
func OpenCodeLoader(paths *workspace.Policy) Loader {
	return Loader{Paths: paths, Names: []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"}}
}

// Pending is a change that the client makes before it loads the files.
type Pending struct {
	Path  string
	Apply func(content string) (next string, exact bool)
}

// Check returns an error if the client, on touching a path, would load a file that the policy hides.
func (l Loader) Check(untrustedPath string, pending Pending) error {
	root := l.Paths.Root()
	check := loadCheck{Loader: l, top: cmp.Or(workspace.WorkTree(root), root), pending: pending, seen: map[string]bool{}}
	for _, dir := range []string{filepath.Clean(untrustedPath), workspace.RealPath(untrustedPath), root} {
		for ; workspace.Within(dir, check.top) && dir != "/"; dir = filepath.Dir(dir) {
			for _, name := range l.Names {
				if err := check.file(filepath.Join(dir, name), ""); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

type loadCheck struct {
	Loader
	top     string // no import reaches beyond it
	pending Pending
	seen    map[string]bool
}

func (c *loadCheck) file(path, importer string) (err error) {
	real := workspace.RealPath(path)
	isPending := c.pending.Path != "" && real == workspace.RealPath(c.pending.Path)
	if c.seen[path] || (!isFile(path) && !isPending) {
		return nil
	}
	if c.seen[path] = true; len(c.seen) > maxFiles {
		return fmt.Errorf("the client would load more than %d instruction files", maxFiles)
	}
	var content []byte
	switch isAbove := importer == "" && real == path && !workspace.Within(path, c.Paths.Root()); {
	case !isFile(path):
	case isAbove: // the repository's own instructions, where the workspace is a part of it
		content, err = os.ReadFile(path)
	default:
		content, err = c.Paths.ReadFile(workspace.Tool, path, maxFile)
	}
	if err != nil {
		return fmt.Errorf("through %s the client would give the model a file that it may not read: %w",
			cmp.Or(importer, path), err)
	}
	if !c.Imports {
		return nil
	}
	text := string(content)
	if isPending {
		var exact bool
		if text, exact = c.pending.Apply(text); !exact {
			return errors.New(path + " holds instructions, and what this call would leave in it is not certain")
		}
	}
	for _, name := range imports(text) {
		for _, imported := range []string{resolve(path, name), resolve(real, name)} {
			if !workspace.Within(imported, c.top) && !workspace.Within(workspace.RealPath(imported), c.top) {
				continue
			}
			if err := c.file(imported, path); err != nil {
				return err
			}
		}
	}
	return nil
}
