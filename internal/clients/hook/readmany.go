package hook

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"lena-exec/internal/manifest"
	"lena-exec/workspace"
)

// globUses judges Gemini's read_many_files, whose globs ignore case and follow symlinks.
func (j judge) globUses(tool builtin) ([]use, error) {
	globs, err := j.call.input.list(tool.target)
	if err != nil || len(globs) == 0 {
		return nil, errors.New(tool.target + " is no list of paths or globs")
	}
	if len(globs) > maxFiles {
		return nil, errTooManyFiles
	}
	var uses []use
	for _, glob := range globs {
		glob = strings.ReplaceAll(glob, `\`, "/")
		patterns, err := alternatives(glob)
		if err != nil {
			return nil, err
		}
		if info, err := os.Stat(j.absolute(glob)); err == nil && !info.IsDir() {
			patterns = []string{glob} // a name such as [id].ts
		} else if strings.ContainsAny(glob, "[(") {
			return nil, errors.New("only *, ? and {a,b} can be judged in a glob")
		}
		for _, pattern := range patterns {
			u, err := j.globUse(pattern)
			if err != nil {
				return nil, err
			}
			uses = append(uses, u)
		}
	}
	return uses, nil
}

func (j judge) globUse(pattern string) (use, error) {
	named := pattern
	if strings.ContainsAny(pattern, "*?") {
		named, _ = doublestar.SplitPattern(pattern)
	}
	u, err := j.pathUse(manifest.ReadFile, named)
	if err != nil || u.denied() {
		return u, err
	}
	if strings.Contains(pattern, "..") {
		return use{}, errors.New("a glob must not lead to a parent directory")
	}
	found := errors.New("found")
	err = j.walkGlob(pattern, func(path string) error {
		if denial := j.Session.Paths.Check(workspace.Tool, workspace.Read, path); denial != nil {
			u = j.sweptUp(denial, "name the files, or use a narrower glob")
			return found
		}
		return nil
	})
	if errors.Is(err, found) {
		err = nil
	}
	return u, err
}

// walkGlob visits each file that Gemini might read for a pattern.
func (j judge) walkGlob(pattern string, visit func(path string) error) error {
	root := j.cwd()
	if filepath.IsAbs(pattern) {
		root = "/"
	}
	if info, err := os.Stat(j.absolute(pattern)); err == nil && info.IsDir() {
		pattern += "/**"
	}
	glob := anyCase(strings.Trim(filepath.Clean(pattern), "/"))
	return doublestar.GlobWalk(rawDir(root), glob, func(relative string, _ fs.DirEntry) error {
		return visit(root + "/" + relative)
	}, doublestar.WithFilesOnly())
}

// anyCase makes a pattern of * and ? ignore case. doublestar's own option does
// not apply to the parts that have no wildcard.
func anyCase(pattern string) string {
	var glob strings.Builder
	for _, r := range pattern {
		switch {
		case unicode.IsLetter(r):
			glob.WriteString("[" + string(unicode.ToLower(r)) + string(unicode.ToUpper(r)) + string(r) + "]")
		case strings.ContainsRune("[]{}", r):
			glob.WriteString(`\` + string(r))
		default:
			glob.WriteRune(r)
		}
	}
	return glob.String()
}
