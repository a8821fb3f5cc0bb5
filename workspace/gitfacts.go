package workspace

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"lena-exec/workspace/git"
)

// GitFacts is what the policy needs from git files that lie outside its roots.
type GitFacts struct {
	// CommonDir is the repository of a workspace that is a linked worktree or a submodule.
	CommonDir string
	// Pointed holds hooks and includes that the user's or an enclosing repository's configuration names.
	Pointed []string
	// HooksPaths holds the user's own values of core.hooksPath, which apply in every repository.
	HooksPaths []string
	// UserConfigs maps each of the user's configuration files to its text
	// without credentials, and the ignore and attributes files to theirs.
	UserConfigs map[string]string
}

const maxIncludeDepth = 10 // git's own limit

// UserGitConfig returns the stand-in for one of the user's git configuration files.
func (p *Policy) UserGitConfig(realPath string) (text string, ok bool) {
	text, ok = p.gitFacts().UserConfigs[realPath]
	return text, ok
}

// survey reads files that point to others, and remembers one in the workspace
// that was closed to it: `chmod 000 .git/config` must not lift what that protects.
type survey struct {
	*Policy
	closed string
}

func (s *survey) note(name string, err error) {
	if err != nil && !isAbsence(err) && (!errors.Is(err, unix.EACCES) || (Within(name, s.spec.Root) && !isForeign(name))) {
		s.closed = name
	}
}

// isForeign finds another account's file, whose mode no command can have set.
func isForeign(name string) bool {
	var stat unix.Stat_t
	return unix.Stat(name, &stat) == nil && int(stat.Uid) != unix.Geteuid()
}

func (s *survey) smallFile(name string) []byte {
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

// pointerIn returns the real path that a .git, commondir or gitdir file names.
func (s *survey) pointerIn(file string) string {
	target := strings.TrimPrefix(strings.TrimRight(string(s.smallFile(file)), "\r\n"), "gitdir: ")
	if target == "" {
		return ""
	}
	return resolveFrom(path.Dir(file), target)
}

func resolveFrom(dir, name string) string {
	if !path.IsAbs(name) {
		name = join(dir, name)
	}
	return RealPath(name)
}

// findCommonGitDir trusts the workspace's .git file only if the repository
// points back: a command could have planted the one, but not the other.
func (p *Policy) findCommonGitDir() string {
	if p.spec.Git != nil {
		return p.spec.Git.CommonDir
	}
	s, dotGit := &survey{Policy: p}, join(p.spec.Root, ".git")
	gitDir := s.pointerIn(dotGit)
	if gitDir == "" {
		return ""
	}
	common := gitDir
	if path.Base(path.Dir(gitDir)) == "worktrees" && s.pointerIn(join(gitDir, "gitdir")) == dotGit {
		common = path.Dir(path.Dir(gitDir))
	} else if entries, _ := git.ParseConfig(s.smallFile(join(gitDir, "config"))); !slices.ContainsFunc(entries, func(e git.Entry) bool {
		return e.Section == "core" && e.Key == "worktree" && resolveFrom(gitDir, e.Value) == p.spec.Root
	}) {
		return ""
	}
	// Commands can dress up a temp directory itself as a repository.
	if !isRepository(common) || slices.Contains(p.spec.Temp, common) || Within(p.spec.Home, common) {
		return ""
	}
	return common
}

func (p *Policy) gatherGitFacts() *GitFacts {
	if p.spec.Git != nil {
		return p.spec.Git
	}
	facts := &GitFacts{CommonDir: p.commonGitDir(), UserConfigs: map[string]string{}}
	var lists []string
	s := &survey{Policy: p}
	for _, file := range p.spec.GitConfigs {
		s.readConfig(RealPath(file), 0, func(file string, content []byte, hooksPaths []string) {
			facts.Pointed = append(facts.Pointed, file)
			facts.HooksPaths = append(facts.HooksPaths, hooksPaths...)
			if content != nil {
				facts.UserConfigs[file] = string(git.Public(content))
			}
			lists = append(lists, p.listsNamedIn(content)...)
		})
		if path.Base(file) == "config" {
			lists = append(lists, join(path.Dir(file), "ignore"), join(path.Dir(file), "attributes"))
		}
	}
	for _, file := range lists {
		if content := s.smallFile(file); content != nil {
			facts.UserConfigs[RealPath(file)] = string(content)
		}
	}
	// Git stops at an include that it cannot open, such as a CI checkout's credentials.
	gitDir := cmp.Or(facts.CommonDir, join(p.spec.Root, ".git"))
	s.readConfig(join(gitDir, "config"), 0, func(file string, content []byte, _ []string) {
		if content != nil && !Within(file, p.spec.Root) && !Within(file, gitDir) {
			facts.UserConfigs[file] = string(git.Public(content))
		}
	})
	for dir := p.spec.Root; dir != "/"; {
		dir = path.Dir(dir)
		facts.Pointed = append(facts.Pointed, s.pointedFrom(dir, facts.HooksPaths)...)
	}
	return facts
}

func (p *Policy) listsNamedIn(config []byte) (files []string) {
	entries, _ := git.ParseConfig(config)
	for _, e := range entries {
		if e.Section == "core" && (e.Key == "excludesfile" || e.Key == "attributesfile") {
			files = append(files, p.configPath(p.spec.Root, e.Value))
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return Within(file, p.spec.Root) })
}

// readConfig visits a configuration file and all that it may include.
func (s *survey) readConfig(file string, depth int, visit func(file string, content []byte, hooksPaths []string)) {
	content := s.smallFile(file)
	entries, _ := git.ParseConfig(content) // git refuses to work with what does not parse
	hooksPaths, includes := git.Pointers(entries)
	visit(file, content, hooksPaths)
	for _, include := range includes {
		if target := s.configPath(path.Dir(file), include); depth < maxIncludeDepth && target != file {
			s.readConfig(target, depth+1+len(includes)/4, visit) // the wider, the shallower: bounded work
		}
	}
}

func (p *Policy) configPath(dir, value string) string {
	if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
		dir, value = p.spec.Home, rest
	}
	return resolveFrom(dir, value)
}

// pointedFrom returns what git would run or include for a work tree at dir.
func (s *survey) pointedFrom(dir string, userHooksPaths []string) (targets []string) {
	gitDir := join(dir, ".git")
	if !mayExist(gitDir) {
		return nil
	}
	if target := s.pointerIn(gitDir); target != "" {
		gitDir = target
	}
	common := gitDir
	if target := s.pointerIn(join(gitDir, "commondir")); target != "" {
		common = target
	}
	hookDirs := []string{RealPath(join(common, "hooks"))}
	addHooks := func(values []string) {
		for _, value := range values {
			hookDirs = append(hookDirs, s.configPath(dir, value))
		}
	}
	addHooks(userHooksPaths)
	for _, config := range []string{join(common, "config"), join(gitDir, "config.worktree")} {
		s.readConfig(RealPath(config), 0, func(file string, _ []byte, hooksPaths []string) {
			if roleOf(file, isRepository) != configRole {
				targets = append(targets, file)
			}
			addHooks(hooksPaths)
		})
	}
	for _, hookDir := range hookDirs {
		if roleOf(hookDir, isRepository) != hookRole && !Within(dir, hookDir) {
			targets = append(targets, hookDir)
		}
		hooks, err := os.ReadDir(hookDir)
		s.note(hookDir, err)
		for _, hook := range hooks {
			if hook.Type() == os.ModeSymlink {
				targets = append(targets, RealPath(join(hookDir, hook.Name())))
			}
		}
	}
	return targets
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
			if found = s.pointedFrom(dir, facts.HooksPaths); dir == p.spec.Root {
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

// Committed returns a secret file's content if git's index holds exactly that,
// in which case whoever can read the repository has it already.
func (p *Policy) Committed(e *Entry) ([]byte, bool) {
	const maxIndex = 256 << 20
	for dir := path.Dir(e.Path); Within(dir, p.spec.Root); dir = path.Dir(dir) {
		gitDir := join(dir, ".git")
		if !exists(gitDir) && dir != "/" {
			continue
		}
		if target := (&survey{Policy: p}).pointerIn(gitDir); target != "" {
			gitDir = target
		}
		index, indexErr := p.ReadFile(Process, join(gitDir, "index"), maxIndex)
		content, err := e.Content(sniffLimit)
		return content, indexErr == nil && err == nil &&
			git.Tracks(index, strings.TrimPrefix(e.Path[len(dir):], "/"), content)
	}
	return nil, false
}
