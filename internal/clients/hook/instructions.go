package hook

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/internal/clients/project"
	"lena-exec/workspace/lists"
)

// checkInstructions refuses a file tool along with which the client would load
// an instruction file that is, or imports, a secret.
func (j judge) checkInstructions(tool builtin, uses []use) error {
	var loader project.Loader
	switch {
	case slices.ContainsFunc(uses, use.denied):
		return nil // that refusal is the clearer one
	case j.client == Gemini:
		loader = project.GeminiLoader(j.Session.Paths, j.Session.Env)
	case j.client == OpenCode && tool.kind == read:
		loader = project.OpenCodeLoader(j.Session.Paths)
	default:
		return nil
	}
	touched := []string{j.call.input.text(tool.target)}
	if tool.kind == readGlobs {
		touched = j.globbedDirs(tool)
	}
	after := func(content string) (string, bool) { return keepingLineEnds(j.rewriteBy(tool), content) }
	for _, untrustedPath := range touched {
		paths, _ := j.readings(cmp.Or(untrustedPath, ".")) // a target that is no path touches nothing
		for _, path := range paths {
			var pending project.Pending
			if tool.kind == write || tool.kind == edit {
				pending = project.Pending{Path: path, Apply: after}
			}
			if err := loader.Check(path, pending); err != nil {
				return err
			}
		}
	}
	return nil
}

// globbedDirs returns the directories of the files that read_many_files may read. Its globs have been judged.
func (j judge) globbedDirs(tool builtin) (dirs []string) {
	globs, _ := j.call.input.list(tool.target)
	for _, glob := range globs {
		glob = strings.ReplaceAll(glob, `\`, "/")
		dirs = lists.AppendNew(dirs, glob)
		patterns, _ := alternatives(glob)
		for _, pattern := range patterns {
			_ = j.walkGlob(pattern, func(path string) error {
				dirs = lists.AppendNew(dirs, filepath.Dir(path))
				return nil
			})
		}
	}
	return dirs
}
