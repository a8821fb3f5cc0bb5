package search

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
)

// The kinds of ignore file, from the one that counts most. Within a kind, the nearest counts.
const (
	ripgrepIgnore = iota
	plainIgnore
	gitIgnore
	gitExclude
	globalIgnore
)

// ignores are the files that tell rg what to pass over in one directory, in the order in which they count.
type ignores struct {
	files        []ignoreFile
	inRepository bool
}

type ignoreFile struct {
	kind  int
	dir   string // ends in a slash
	rules []rule
	// above marks a file from outside what is searched. Versions of rg differ in the
	// path to which they apply its anchored rules.
	above bool
}

// ripgrepOpens follows rg's order: its globs, the ignore files, and then whether the name is hidden.
func (q *query) ripgrepOpens(in *ignores, realPath, name string, isDir bool) (likelihood, error) {
	for i := range slices.Backward(q.overrides) {
		if r := &q.overrides[i]; r.matches(strings.TrimPrefix(realPath, q.dir+"/"), name, isDir) {
			return unless(r.negated), nil
		}
	}
	if q.onlyWhatOverrides && !isDir {
		return never, nil
	}
	var mayBeIgnored, mayBeIncluded bool
	likely := unless(name[0] == '.' && !q.hidden)
files:
	for _, file := range in.files {
		if file.kind >= gitIgnore && !in.inRepository {
			break
		}
		relative := strings.TrimPrefix(realPath, file.dir)
		for i := len(file.rules) - 1; i >= 0; i-- {
			r := &file.rules[i]
			switch matches, isDoubtful := r.matches(relative, name, isDir), file.above && r.anchored; {
			case matches && isDoubtful && !r.negated:
				return never, errUseBroker // it may be a whole build, which most versions pass over
			case isDoubtful && r.couldMatch(name):
				mayBeIgnored, mayBeIncluded = mayBeIgnored || !r.negated, mayBeIncluded || r.negated
			case matches:
				likely = unless(!r.negated)
				break files
			}
		}
	}
	switch {
	case likely == never && mayBeIncluded && isDir:
		return never, errUseBroker
	case (likely == never && mayBeIncluded) || (likely == surely && mayBeIgnored):
		return perhaps, nil
	}
	return likely, nil
}

func unless(isPassedOver bool) likelihood {
	if isPassedOver {
		return never
	}
	return surely
}

// ignoresAbove returns what holds for an operand before its own files are read.
func (w *walk) ignoresAbove(operand, realPath string) (*ignores, error) {
	q := w.query
	isSpelledAsItIs := workspace.Within(realPath, q.dir) && path.Clean(resolve(q.dir, operand)) == realPath
	hasAnchoredGlob := slices.ContainsFunc(q.overrides, func(r rule) bool { return r.anchored })
	if hasAnchoredGlob && (!isSpelledAsItIs || strings.Contains(operand, "..")) {
		return nil, errUseBroker
	}
	in, err := w.globalIgnores()
	for end := 0; end < len(realPath) && err == nil; end++ {
		if realPath[end] == '/' {
			in, err = w.ignoresIn(cmp.Or(realPath[:end], "/"), in, func(string) bool { return true })
		}
	}
	if err != nil {
		return nil, err
	}
	for i := range in.files {
		in.files[i].above = true
	}
	return in, nil
}

// globalIgnores reads git's default file of names to ignore.
func (w *walk) globalIgnores() (*ignores, error) {
	in := &ignores{}
	if w.query.noIgnore || w.query.noGit {
		return in, nil
	}
	home := environ.Get(w.env, "HOME")
	config := cmp.Or(environ.Get(w.env, "XDG_CONFIG_HOME"), home+"/.config")
	for _, name := range []string{home + "/.gitconfig", config + "/git/config"} {
		// Rg looks for one setting. Where the stand-in lacks that, it comes to the same if the open fails.
		text, hasStandIn := w.paths.UserGitConfig(workspace.RealPath(name))
		if !hasStandIn {
			var err error
			if text, err = w.settings("rg", name); err != nil {
				return nil, err
			}
		}
		if home == "" || strings.Contains(strings.ToLower(text), "excludesfile") {
			return nil, errUseBroker
		}
	}
	return in, w.addIgnoreFile(in, globalIgnore, w.query.dir, config+"/git/ignore")
}

// ignoresIn adds a directory's own files to those from above it.
func (w *walk) ignoresIn(dir string, above *ignores, mayHold func(name string) bool) (*ignores, error) {
	names := []string{ripgrepIgnore: ".rgignore", plainIgnore: ".ignore", gitIgnore: ".gitignore", ".git", ".jj"}
	if w.query.noGit {
		names = names[:gitIgnore]
	}
	if w.query.noIgnore || !slices.ContainsFunc(names, mayHold) {
		return above, nil
	}
	in := &ignores{files: slices.Clone(above.files), inRepository: above.inRepository}
	for kind, name := range slices.Backward(names) {
		file := path.Join(dir, name)
		info, err := os.Stat(file)
		switch {
		case err != nil:
			continue
		case name == ".jj":
			err = errUseBroker // only newer versions take it for a repository
		case name == ".git":
			err = w.enterRepository(in, dir, info.IsDir())
		default:
			err = w.addIgnoreFile(in, kind, dir, file)
		}
		if err != nil {
			return nil, err
		}
	}
	return in, nil
}

// enterRepository drops an outer repository's files, and reads this one's info/exclude.
func (w *walk) enterRepository(in *ignores, dir string, dotGitIsDir bool) error {
	in.inRepository = true
	in.files = slices.DeleteFunc(in.files, func(f ignoreFile) bool { return f.kind == gitIgnore || f.kind == gitExclude })
	gitDir := path.Join(dir, ".git")
	if !dotGitIsDir {
		pointer, err := w.settings("rg", gitDir)
		linked, isLinked := strings.CutPrefix(strings.TrimSpace(pointer), "gitdir: ")
		if err != nil || !isLinked {
			return err
		}
		linked = resolve(w.query.dir, linked)
		common, err := w.settings("rg", linked+"/commondir")
		if err != nil || common == "" {
			return err
		}
		gitDir = resolve(linked, strings.TrimSpace(common))
	}
	return w.addIgnoreFile(in, gitExclude, dir, gitDir+"/info/exclude")
}

func (w *walk) addIgnoreFile(in *ignores, kind int, dir, name string) error {
	text, err := w.settings("rg", name)
	if err != nil {
		return err
	}
	rules, err := parseRules(text)
	if len(rules) > 0 {
		at, _ := slices.BinarySearchFunc(in.files, kind, func(f ignoreFile, kind int) int { return f.kind - kind })
		file := ignoreFile{kind: kind, dir: strings.TrimSuffix(dir, "/") + "/", rules: rules, above: kind == globalIgnore}
		in.files = slices.Insert(in.files, at, file)
	}
	return err
}
