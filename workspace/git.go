package workspace

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/workspace/git"
)

// MaxGitFile bounds a git configuration or pointer file that a command writes.
const MaxGitFile = 1 << 20

// repositoryParts make any directory a repository for git, whatever its name.
// Beside "worktrees" it needs no HEAD of its own.
var repositoryParts = []string{"objects", "refs", "HEAD", "worktrees"}

// isRepository errs towards yes: a command can close a directory to the look.
func isRepository(dir string) bool { return wouldBeRepository(dir, "", mayExist) }

func wouldBeRepository(dir, newPart string, exists func(string) bool) bool {
	has := func(part string) bool { return strings.EqualFold(part, newPart) || exists(join(dir, part)) }
	return isDotGit(dir) || (has("objects") && has("refs") && (has("HEAD") || has("worktrees")))
}

func isDotGit(name string) bool { return strings.EqualFold(path.Base(name), ".git") }

func exists(name string) bool {
	var stat unix.Stat_t
	return unix.Lstat(name, &stat) == nil
}

func mayExist(name string) bool {
	var stat unix.Stat_t
	return !isAbsence(unix.Lstat(name, &stat))
}

func isAbsence(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

// isSymlinkTest matches the name with which git init tries out symlinks.
func isSymlinkTest(realPath string) bool {
	base := path.Base(realPath)
	return len(base) == len("tXXXXXX") && base[0] == 't' && exists(join(path.Dir(realPath), "config"))
}

func insideDotGit(realPath string) bool {
	return strings.Contains(strings.ToLower(realPath)+"/", "/.git/")
}

// gitRole is what git takes a path for.
type gitRole uint8

const (
	noRole gitRole = iota
	hookRole
	configRole
	pointerRole // a .git file or commondir
)

func roleOf(realPath string, isRepository func(dir string) bool) gitRole {
	dir, base := path.Dir(realPath), strings.ToLower(path.Base(realPath))
	for at := realPath; len(at) > 1; at = path.Dir(at) {
		if strings.EqualFold(path.Base(at), "hooks") && isRepository(path.Dir(at)) {
			return hookRole
		}
	}
	switch {
	case base == "config.worktree", base == "config" && isRepository(dir):
		return configRole
	case base == ".git", base == "commondir":
		return pointerRole
	}
	return noRole
}

// gitProtection holds wherever commands can write, since the user may run git there too.
func (p *Policy) gitProtection(access Access, e *Entry, isRepository func(dir string) bool) *Denial {
	ownRepository := e.Path == join(p.spec.Root, ".git") || path.Dir(e.Path) == join(p.spec.Root, ".git") ||
		path.Dir(e.Path) == p.commonGitDir()
	role := roleOf(e.Path, isRepository)
	switch {
	case role == pointerRole && access == Remove && ownRepository && e.Exists():
		return protected(e.Path, "is the workspace's repository")
	case e.IsDir():
		return nil
	case role == hookRole && !strings.HasSuffix(e.Path, ".sample"):
		return protected(e.Path, "is a git hook")
	case access == Write && e.Type() == unix.S_IFLNK && (role != noRole || (insideDotGit(e.Path) && !isSymlinkTest(e.Path))):
		return protected(e.Path, "would be a symlink that git follows")
	case role == noRole, role == hookRole, access == Alter, access == Remove && !ownRepository:
		return nil
	case role == configRole:
		denial := protected(e.Path, "is git's configuration")
		denial.Hint, denial.ByContent = "use `git config`; keys that run a program are refused", access == Write
		return denial
	}
	denial := protected(e.Path, "tells git where a repository is")
	denial.ByContent = access == Write && !ownRepository
	return denial
}

// JudgeContent decides whether the file at realPath, refused with ByContent,
// may go from old to content.
func (p *Policy) JudgeContent(realPath string, old, content []byte) *Denial {
	dir := path.Dir(realPath)
	if base := strings.ToLower(path.Base(realPath)); base == ".git" || base == "commondir" {
		if !p.pointsSafely(dir, base, strings.TrimRight(string(content), "\r\n")) {
			return protected(realPath, "may only point at a worktree or submodule under a .git directory")
		}
		return nil
	}
	err := git.JudgeConfig(old, content, func(worktree string) bool {
		// Git's own form for a submodule: up out of .git, then down.
		relative := path.Clean(worktree) == worktree && !path.IsAbs(worktree)
		return relative && insideDotGit(dir) && p.Check(Process, Write, join(dir, worktree)) == nil &&
			!insideDotGit(path.Join(dir, worktree))
	})
	if err != nil {
		return protected(realPath, fmt.Sprintf("may not be changed so: %v", err))
	}
	return nil
}

// pointsSafely accepts only targets below a .git directory: no checkout can
// supply one, and no command can put a symlink, hook or active key in one.
func (p *Policy) pointsSafely(dir, base, text string) bool {
	if text == "" {
		return true
	}
	if base == "commondir" {
		return text == "../.." && path.Base(path.Dir(dir)) == "worktrees" &&
			(insideDotGit(dir) || Within(dir, p.commonGitDir()))
	}
	target, isPointer := strings.CutPrefix(text, "gitdir: ")
	if !isPointer || path.Clean(target) != target || strings.ContainsAny(target, "\x00\n") {
		return false
	}
	below := strings.Contains("/"+target, "/.git/modules/") || strings.Contains("/"+target, "/.git/worktrees/") ||
		Within(target, p.commonGitDir())
	if !path.IsAbs(target) {
		target = join(dir, target)
	}
	return below && p.Check(Process, Write, target) == nil
}

// judgeNewRepository looks at a directory that is about to become a repository,
// in which a command was free to write until now.
func (p *Policy) judgeNewRepository(dir, futurePath string) ([]JudgedFile, *Denial) {
	hooks, _ := os.ReadDir(join(dir, "hooks"))
	_, linkErr := readLink(unix.AT_FDCWD, join(dir, "hooks"))
	_, listErr := os.ReadDir(dir)
	if linkErr == nil || listErr != nil || (exists(join(dir, "hooks")) && !isListable(join(dir, "hooks"))) ||
		slices.ContainsFunc(hooks, func(hook os.DirEntry) bool { return !strings.HasSuffix(hook.Name(), ".sample") }) {
		return nil, protected(futurePath, "would be a git repository with hooks")
	}
	config, err := LocateOwn(join(dir, "config"), Vacancy)
	if err != nil {
		return nil, protected(futurePath, "would be a git repository that cannot be checked")
	}
	defer config.Close()
	if !config.Exists() || config.IsDir() {
		return nil, nil
	}
	content, err := config.Content(MaxGitFile)
	if err != nil {
		return nil, protected(config.Path, "would be git's configuration, and cannot be checked")
	}
	if denial := p.JudgeContent(join(futurePath, "config"), nil, content); denial != nil {
		return nil, denial
	}
	return []JudgedFile{{config.Path, content}}, nil
}

func isListable(dir string) bool { return unix.Access(dir, unix.R_OK|unix.X_OK) == nil }
