package workspace

import (
	"errors"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"lena-exec/workspace/git"
)

// GitFacts is what the policy needs from git files that lie outside its roots.
type GitFacts = git.Facts

// GitWithheld is what the user's git configuration loses on its way to commands.
type GitWithheld = git.Withheld

// survey reads files that point to others, and remembers one in the workspace
// that was closed to it: `chmod 000 .git/config` must not lift what that protects.
type survey struct {
	*Policy
	closed string
}

func (s *survey) git() git.Survey {
	return git.Survey{Files: s, Root: s.spec.Root, Home: s.spec.Home, Temp: s.spec.Temp}
}

func (s *survey) note(name string, err error) {
	if err == nil || isAbsence(err) {
		return
	}
	mayBeCommandsDoing := Within(name, s.spec.Root) && !isForeign(name)
	if mayBeCommandsDoing || !errors.Is(err, unix.EACCES) {
		s.closed = name
	}
}

// isForeign finds another account's file, whose mode no command can have set.
func isForeign(name string) bool {
	var stat unix.Stat_t
	return unix.Stat(name, &stat) == nil && int(stat.Uid) != unix.Geteuid()
}

// SmallFile returns nil unless name is a regular file that it can read.
func (s *survey) SmallFile(name string) []byte {
	e, err := LocateOwn(name, Follow)
	var content []byte
	if err == nil {
		defer e.Close()
		if e.Type() == unix.S_IFREG {
			content, err = e.Content(MaxGitFile)
		}
	}
	s.note(name, err)
	return content
}

func (s *survey) List(dir string) []os.DirEntry {
	entries, err := os.ReadDir(dir)
	s.note(dir, err)
	return entries
}

func (s *survey) RealPath(name string) string { return RealPath(name) }

func resolveFrom(dir, name string) string {
	if !path.IsAbs(name) {
		name = join(dir, name)
	}
	return RealPath(name)
}

func (p *Policy) findCommonGitDir() string {
	if p.spec.Git != nil {
		return p.spec.Git.CommonDir
	}
	common := (&survey{Policy: p}).git().CommonDir()
	// Commands can dress up a temp directory itself as a repository.
	if common == "" || !git.IsRepository(common) || slices.Contains(p.spec.Temp, common) || Within(p.spec.Home, common) {
		return ""
	}
	if !git.InsideDotGit(common) && p.hidesGitObjects() {
		return ""
	}
	return common
}

func (p *Policy) gatherGitFacts() *GitFacts {
	if p.spec.Git != nil {
		return p.spec.Git
	}
	s := (&survey{Policy: p}).git()
	facts := s.Gather(slices.Concat(s.SystemConfigs(p.spec.SearchPath), p.spec.GitConfigs), p.commonGitDir())
	if !p.hidesGitObjects() {
		facts.Needed = append(facts.Needed, s.Borrowed(facts)...)
	}
	facts.Needed = p.usableOutside(facts.Needed)
	return facts
}

// pointedCache spares reading configuration again for each file written.
type pointedCache struct {
	sync.Mutex
	byDir map[string][]string
}

const maxCachedDirs = 4096

// pointedAt returns the paths that the repositories around realPath point to.
// If closed names a file that could not be read, there may be more.
func (p *Policy) pointedAt(realPath string) (targets []string, closed string) {
	facts, c := p.gitFacts(), &p.pointed
	c.Lock()
	defer c.Unlock()
	if c.byDir == nil || len(c.byDir) > maxCachedDirs {
		c.byDir = map[string][]string{}
	}
	s := &survey{Policy: p}
	look := func(dir string) {
		found, cached := c.byDir[dir]
		if !cached && len(dir) < unix.PathMax-unix.NAME_MAX { // deeper than that, git cannot work
			if found = s.git().PointedFrom(dir, facts.Everywhere); dir == p.spec.Root {
				found = slices.Concat(found, facts.Pointed, s.linkedSettings())
			}
			if s.closed == "" {
				c.byDir[dir] = found
			}
		}
		targets = append(targets, found...)
	}
	look(p.spec.Root)
	for dir := path.Dir(realPath); !Within(p.spec.Root, dir); dir = path.Dir(dir) {
		look(dir)
	}
	return targets, s.closed
}

func exists(name string) bool {
	var stat unix.Stat_t
	return unix.Lstat(name, &stat) == nil
}

func mayExist(name string) bool {
	var stat unix.Stat_t
	return !isAbsence(unix.Lstat(name, &stat))
}

func isAbsence(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }
