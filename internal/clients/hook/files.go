package hook

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/tools"
	"lena-exec/workspace/lists"
)

const (
	maxPath  = 4096 // bytes
	maxFiles = 1000 // that one call names
)

var errTooManyFiles = fmt.Errorf("the call names more than %d files", maxFiles)

// isSpace is true of what JavaScript's or Rust's trim removes.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// absolute does not clean the path: after a symlink, ".." leads elsewhere.
func (j judge) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return j.cwd() + "/" + path
}

// readings lists every file that a client might open for a path, the likeliest
// first. Clients mend what the model wrote after the hook has seen it, so that
// Gemini reads .env for "@%2Eenv".
func (j judge) readings(untrustedPath string) ([]string, error) {
	if len(untrustedPath) > maxPath {
		return nil, fmt.Errorf("a path is longer than %d bytes", maxPath)
	}
	mends := []func(string) string{
		func(p string) string { return strings.TrimFunc(p, isSpace) },
		func(p string) string {
			if p == "~" || strings.HasPrefix(p, "~/") {
				return j.Session.Paths.Home() + p[1:]
			}
			return p
		},
		func(p string) string { return strings.TrimPrefix(p, "file://") },
	}
	if j.client == Gemini {
		mends = append(mends, func(p string) string {
			if rest, ok := strings.CutPrefix(p, "@"); ok {
				return strings.TrimLeft(rest, `/\`)
			}
			return p
		}, unescape, unescape, unescape) // once for each time that it resolves the path
	}
	spellings := []string{untrustedPath}
	for _, mend := range mends {
		for _, spelling := range spellings {
			spellings = lists.AppendNew(spellings, mend(spelling))
		}
	}
	var paths []string
	for _, spelling := range spellings {
		if strings.ContainsRune(spelling, 0) {
			return nil, errors.New("a path holds a NUL byte")
		}
		paths = lists.AppendNew(paths, filepath.Clean(j.absolute(spelling)))
		if strings.Contains(spelling, "..") {
			paths = lists.AppendNew(paths, j.absolute(spelling))
		}
	}
	return paths, nil
}

func unescape(path string) string {
	if plain, err := url.PathUnescape(path); err == nil {
		return plain
	}
	return path
}

// pathUse judges one path for read_file or write_file, by its worst reading.
func (j judge) pathUse(tool, untrustedPath string) (use, error) {
	paths, err := j.readings(untrustedPath)
	if err != nil {
		return use{}, err
	}
	var verdict use
	for i, path := range paths {
		request := j.request(tool, map[string]string{"path": path})
		request.Client.OwnFile = j.isConversationFile(tool, path)
		u := j.judged(request)
		if u.denied() {
			return u, nil
		}
		if i == 0 {
			verdict = u
		}
	}
	return verdict, nil
}

// pathUses judges each path for each tool.
func (j judge) pathUses(untrustedPaths []string, tools ...string) (uses []use, err error) {
	if len(untrustedPaths) > maxFiles {
		return nil, errTooManyFiles
	}
	for _, path := range untrustedPaths {
		for _, tool := range tools {
			u, err := j.pathUse(tool, path)
			if err != nil {
				return nil, err
			}
			uses = append(uses, u)
		}
	}
	return uses, nil
}

func (j judge) fileUses(tool builtin) ([]use, error) {
	path, err := j.call.input.required(tool.target)
	if err != nil {
		return nil, err
	}
	if tool.kind == read {
		return j.pathUses([]string{path}, manifest.ReadFile)
	}
	needs := []string{manifest.WriteFile}
	if tool.kind == edit {
		needs = append(needs, manifest.ReadFile)
	}
	if tool.kind == edit && j.client == Gemini && !filepath.IsAbs(path) && j.call.input.text("old_string") != "" {
		// Gemini would search the workspace for a file whose path ends so.
		if _, err := os.Stat(filepath.Join(j.cwd(), path)); err != nil {
			return nil, fmt.Errorf("there is no file %q: give its whole path", path)
		}
	}
	edits, err := j.editsOf(path, j.rewriteBy(tool))
	if err != nil {
		return nil, err
	}
	j.editsListed = true
	uses, err := j.pathUses([]string{path}, needs...)
	if err != nil {
		return nil, err
	}
	uses[0].Client.Edits = edits
	content, _ := tools.Value(j.call.input[tool.detail])
	uses[0] = j.withContent(uses[0], content)
	return uses, nil
}

// withContent judges a use of write_file again, with the text that it writes.
// The text goes no further, unless a person must see it to approve it.
func (j judge) withContent(u use, content string) use {
	if u.denied() {
		return u
	}
	u.Client.Unlogged = map[string]string{pipeline.ArgContent: content}
	return j.judged(u.Request)
}

func (j judge) uploadUses(tool builtin) ([]use, error) {
	paths, err := j.call.input.list(tool.target)
	more, moreErr := j.call.input.list(tool.detail)
	if err := errors.Join(err, moreErr); err != nil {
		return nil, err
	}
	uses, err := j.pathUses(append(paths, more...), manifest.ReadFile)
	return append(j.namedUses(), uses...), err
}
