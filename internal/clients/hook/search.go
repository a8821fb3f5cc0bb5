package hook

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"lena-exec/internal/manifest"
	"lena-exec/workspace"
	"lena-exec/workspace/lists"
)

// maxExcluded is how many files a search can be told to leave out.
const maxExcluded = 200

// scope returns the directories that a tool starts from, and its glob. Only Copilot names several.
func (j judge) scope(tool builtin) (dirs []string, glob string, err error) {
	dir, dirErr := j.call.input.optional(tool.target)
	if j.client == Copilot {
		dirs, dirErr = j.call.input.list(tool.target)
	}
	if len(dirs) == 0 {
		dirs = []string{cmp.Or(dir, ".")}
	}
	glob, globErr := j.call.input.optional(tool.detail)
	return dirs, glob, errors.Join(dirErr, globErr)
}

// listUses judges the directory that is listed. Names inside it are no secret.
func (j judge) listUses(tool builtin) ([]use, error) {
	starts, glob, err := j.scope(tool)
	if err != nil {
		return nil, err
	}
	patterns, err := alternatives(glob)
	if err != nil {
		return nil, err
	}
	dirs := slices.Clone(starts)
	for _, pattern := range patterns {
		if base, _ := doublestar.SplitPattern(pattern); filepath.IsAbs(base) || strings.HasPrefix(base, "~") {
			dirs = lists.AppendNew(dirs, base)
		} else if strings.Contains(pattern, "..") {
			for _, dir := range starts {
				dirs = lists.AppendNew(dirs, filepath.Dir(filepath.Join(dir, strings.ReplaceAll(pattern, "**", "."))))
			}
		}
	}
	return j.pathUses(dirs, manifest.ReadFile)
}

// searchUses judges a search by every file that it might read, whatever the
// files hold: refusing only a match would tell the model the secret bit by bit.
// Ignore files count for nothing, since the model can rewrite them. Where the
// tool can be told to leave the secrets out, the search goes ahead without them.
func (j judge) searchUses(tool builtin) ([]use, fields, error) {
	dirs, glob, err := j.scope(tool)
	if err != nil {
		return nil, nil, err
	}
	uses, err := j.pathUses(dirs, manifest.ReadFile)
	if err != nil || slices.ContainsFunc(uses, use.denied) {
		return uses, nil, err
	}
	globs := []string{glob}
	if j.client == Claude {
		globs = claudeGlobs(glob)
	}
	include, err := newFilter(globs)
	if err != nil {
		return nil, nil, err
	}
	var hidden []hiddenFile
	for _, dir := range dirs {
		roots, _ := j.readings(dir) // each has been judged
		for _, root := range roots {
			hidden = append(hidden, j.sweep(root, include)...)
		}
	}
	if len(hidden) == 0 {
		return uses, nil, nil
	}
	if excluding, ok := j.excluding(glob, hidden); ok {
		return uses, j.call.input.with(tool.detail, excluding), nil
	}
	hint := "narrow " + tool.target + " or " + tool.detail + " (such as *.go), " +
		"or run grep in the shell, which skips such files"
	return []use{j.sweptUp(hidden[0].denial, hint)}, nil, nil
}

// sweptUp describes a search that would read a hidden file. hint says how to narrow it.
func (j judge) sweptUp(denial *workspace.Denial, hint string) use {
	hidden := *denial
	hidden.Hint = hint
	request := j.request(manifest.ReadFile, map[string]string{"path": denial.Path})
	request.Client.SweptUp = &hidden
	return j.judged(request)
}

// claudeGlobs splits Grep's glob as Claude Code does: at spaces, and at commas
// in words without braces.
func claudeGlobs(text string) (globs []string) {
	for word := range strings.FieldsFuncSeq(text, isSpace) {
		if strings.Contains(word, "{") && strings.Contains(word, "}") {
			globs = append(globs, word)
		} else {
			globs = append(globs, strings.Split(word, ",")...)
		}
	}
	return globs
}

// hiddenFile is a file or a whole directory that a search must not read.
type hiddenFile struct {
	relative string // to the directory searched
	denial   *workspace.Denial
}

// sweep finds what is hidden below root, and stops after more than maxExcluded.
// Like ripgrep and git grep, it follows no symlink but root itself.
func (j judge) sweep(root string, include filter) (hidden []hiddenFile) {
	// What we cannot list, the client cannot either.
	_ = fs.WalkDir(rawDir(root), ".", func(relative string, entry fs.DirEntry, err error) error {
		if err != nil || relative == "." {
			return nil
		}
		// Directories are judged file by file, since an exception may lie below a
		// denied name. A hidden .git alone would exceed maxExcluded.
		repository := entry.IsDir() && entry.Name() == ".git" && j.client != Gemini
		if repository && j.client == OpenCode {
			return fs.SkipDir // its search never enters one
		}
		if !repository && (!entry.Type().IsRegular() || !include.mayMatch(root+"/"+relative)) {
			return nil
		}
		denial := j.Session.Paths.Check(workspace.Tool, workspace.Read, root+"/"+relative)
		if denial == nil {
			return nil
		}
		if hidden = append(hidden, hiddenFile{relative, denial}); len(hidden) > maxExcluded {
			return fs.SkipAll
		} else if repository {
			return fs.SkipDir
		}
		return nil
	})
	return hidden
}

// rawDir is os.DirFS without its refusal of names that are not UTF-8, behind
// which a secret would go unseen.
type rawDir string

func (d rawDir) Open(name string) (fs.File, error) { return os.Open(string(d) + "/" + name) }

// excluding returns a value for the tool's glob that also leaves out hidden.
func (j judge) excluding(glob string, hidden []hiddenFile) (string, bool) {
	if len(hidden) > maxExcluded {
		return "", false
	}
	patterns := make([]string, len(hidden))
	for i, file := range hidden {
		patterns[i] = wildcarded(file.relative)
	}
	switch {
	case j.client == Claude: // the last glob that matches decides
		return strings.TrimSpace(glob + " !" + strings.Join(patterns, " !")), true
	case (j.client == OpenCode || j.client == Copilot) && glob == "": // they take one glob
		return "!{" + strings.Join(patterns, ",") + "}", true
	}
	return "", false
}

// wildcarded returns a glob for every path that ends in relative. What would
// need escaping becomes a wildcard, which can only match more.
func wildcarded(relative string) string {
	glob := []byte("**/")
	for _, r := range relative {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-./", r)) {
			glob = append(glob, byte(r))
		} else if glob[len(glob)-1] != '*' {
			glob = append(glob, '*')
		}
	}
	return string(glob)
}
