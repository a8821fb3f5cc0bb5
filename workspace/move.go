package workspace

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxMovedEntries bounds the look into a directory that is being renamed.
const maxMovedEntries = 200_000

// JudgeArrival decides whether an object of fileType may be put at the place e.
// An alias is an object that stays reachable some other way: a hard link or a
// symlink. Call it with the names locked.
func (p *Policy) JudgeArrival(e *Entry, fileType uint32, alias bool) *Denial {
	if e.Exists() && !e.IsDir() {
		if denial := p.Decide(Process, Write, e); denial != nil && !denial.ByContent {
			return denial
		}
	}
	arrival := e.as(fileType)
	if e.Exists() && !e.IsDir() {
		arrival.FD, arrival.links = -1, nil
		if where, root := p.areaOf(e.Path); where == temp && path.Dir(e.Path) == root {
			arrival.FD = e.FD // whose ownership has just been judged
		}
	}
	if denial := p.Decide(Process, Write, arrival); denial != nil {
		return denial
	}
	// The user would later fill in a secret that the other name gives away.
	if where, root := p.areaOf(e.Path); alias {
		if denial := p.secretAt(e.Path, e.as(unix.S_IFLNK), where, root); denial != nil {
			denial.Why, denial.Hint = "has a secret file's name, so it cannot be a link", "copy the file instead"
			return denial
		}
	}
	dir, base := path.Dir(e.Path), path.Base(e.Path)
	if slices.ContainsFunc(repositoryParts, func(part string) bool { return strings.EqualFold(part, base) }) &&
		!wouldBeRepository(dir, "", exists) && wouldBeRepository(dir, base, mayExist) {
		return p.judgeNewRepository(dir, dir)
	}
	return nil
}

// JudgeMove decides whether the object from may be renamed to the place to.
// Call it with the names locked.
func (p *Policy) JudgeMove(from, to *Entry) *Denial {
	denial := cmp.Or(p.Decide(Process, Remove, from), p.Decide(Process, Read, from))
	if denial == nil && to.IsDir() {
		denial = p.Decide(Process, Remove, to)
	}
	if denial == nil {
		denial = p.JudgeArrival(to, from.Type(), from.Type() == unix.S_IFLNK || (from.Stat.Nlink > 1 && !from.IsDir()))
	}
	if denial == nil && from.IsDir() {
		denial = p.judgeContents(from, to)
	}
	return denial
}

// judgeContents decides whether all that is in the directory from may appear
// under to: no secret may come to light, and no file may start or stop being
// protected.
func (p *Policy) judgeContents(from, to *Entry) *Denial {
	fromArea, fromRoot := p.areaOf(from.Path)
	toArea, toRoot := p.areaOf(to.Path)
	pointed, _ := p.pointedAt(to.Path) // JudgeArrival has refused if some are unknown
	guarded := slices.Concat(p.spec.Pinned, p.spec.Sealed, pointed)
	if toArea == project && slices.ContainsFunc(guarded, func(name string) bool { return Within(name, to.Path) }) {
		return protected(to.Path, "would hold a protected file")
	}
	if slices.ContainsFunc(p.linkedEnv(), func(name string) bool { return Within(name, from.Path) }) {
		return secret(from.Path, SecretFiles[0].Glob)
	}
	m := move{p, from.Path, to.Path, fromArea, toArea, fromRoot, toRoot}
	if !m.concernsGit() && m.isFree(from.Path, fromArea, fromRoot) && m.isFree(to.Path, toArea, toRoot) {
		return nil
	}
	var denial *Denial
	count := 0
	err := filepath.WalkDir(from.Path, func(old string, entry fs.DirEntry, err error) error {
		if count++; err != nil || count > maxMovedEntries {
			return unix.E2BIG
		}
		if denial = m.judge(old, entry.Type()); denial != nil {
			return fs.SkipAll
		}
		return nil
	})
	if err != nil {
		return &Denial{
			Rule:  RuleProtected,
			Path:  from.Path,
			Why:   "is too large or too closed to check before a rename",
			Hint:  "copy it instead",
			Probe: true,
		}
	}
	return denial
}

type move struct {
	*Policy
	from, to         string
	fromArea, toArea area
	fromRoot, toRoot string
}

// isFree reports whether no glob can apply to anything below dir.
func (m *move) isFree(dir string, where area, root string) bool {
	t := m.tables()
	return where != project ||
		(len(t.denyRead)+len(t.denyWrite)+len(t.reserved) == 0 && t.dependencies.find(nameOf(dir, root)) != nil)
}

func (m *move) concernsGit() bool {
	return slices.ContainsFunc([]string{m.from, m.to}, func(dir string) bool {
		return insideDotGit(dir) || roleOf(dir, isRepository) != noRole
	})
}

func (m *move) judge(old string, mode fs.FileMode) *Denial {
	below := old[len(m.from):]
	future := m.to + below
	if mode.IsDir() {
		if (isDotGit(future) && !isRepository(old)) || (m.concernsGit() && isRepository(old)) {
			return m.judgeNewRepository(old, future)
		}
		return nil
	}
	object := &Entry{Path: old, FD: -1, Dir: -1}
	object.Stat.Mode = unix.S_IFIFO // anything that is neither a symlink nor judged by content
	before, after := nameOf(old, m.fromRoot), nameOf(future, m.toRoot)
	t := m.tables()
	if mode&fs.ModeSymlink != 0 || t.secrets.find(before) != nil || t.secrets.find(after) != nil {
		found, err := LocateOwn(old, 0)
		if err != nil {
			return protected(old, "cannot be checked before a rename")
		}
		defer found.Close()
		object = found
	}
	was, will := m.secretAt(old, object, m.fromArea, m.fromRoot), m.secretAt(future, object, m.toArea, m.toRoot)
	if was != nil && will == nil {
		return was
	}
	if was == nil && will != nil && (object.Type() == unix.S_IFLNK || object.Stat.Nlink > 1) {
		return will
	}
	if m.concernsGit() && m.changesGitRole(old, future, object.Type()) {
		return protected(future, "would change what git runs")
	}
	// What is protected by its name inside the directory stays so, and may move with it.
	inside := m.protectedBy(
		name{"/" + strings.ToLower(below[1:]), strings.ToLower(below[1:]), before.base},
		object.Type(),
	) != nil
	wasProtected := m.fromArea == project && m.protectedBy(before, object.Type()) != nil
	willBeProtected := m.toArea == project && m.protectedBy(after, object.Type()) != nil
	if wasProtected != willBeProtected || (wasProtected && !inside) {
		return protected(future, "is or would be a protected file")
	}
	for _, n := range []name{before, after} {
		if g := t.denyWrite.find(n); g != nil && t.exceptWrite.find(n) == nil && was == nil {
			return &Denial{Rule: RuleDenyGlobs + g.Glob, Path: old, Why: "may not be moved", Hint: "leave it as it is"}
		}
	}
	return nil
}

func (m *move) changesGitRole(old, future string, fileType uint32) bool {
	was := roleOf(old, isRepository)
	will := roleOf(future, func(dir string) bool {
		if Within(dir, m.to) && !isDotGit(dir) {
			source := m.from + dir[len(m.to):]
			return (!isDotGit(source) && isRepository(source)) || (isDotGit(source) && exists(join(source, "objects")))
		}
		return isRepository(dir)
	})
	switch {
	case fileType == unix.S_IFLNK && insideDotGit(future):
		return true
	case was == hookRole || will == hookRole:
		return !strings.HasSuffix(old, ".sample")
	case was == noRole && will == configRole:
		return false // judgeNewRepository has seen it
	}
	return was == pointerRole
}
