package workspace

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"lena-exec/workspace/git"
)

// MaxGitFile bounds a file of git's that is judged by content.
const MaxGitFile = 1 << 20

// MaxGitListing takes its place for an index or a multi-pack index.
const MaxGitListing = 1 << 30

// gitProtection holds wherever commands can write, since the user may run git there too.
func (p *Policy) gitProtection(access Access, e *Entry) *Denial {
	role := git.RoleOf(e.Path, git.IsRepository)
	dotGit, dir := join(p.spec.Root, ".git"), path.Dir(e.Path)
	isOwn := e.Path == dotGit || dir == dotGit || dir == p.commonGitDir()
	isOwnPointer := isOwn && role == git.Pointer
	isOwnConfig := isOwn && role == git.Config
	switch {
	case isOwnPointer && access == Remove && e.Exists():
		return protected(e.Path, "is the workspace's repository")
	case e.IsDir():
		return nil
	case role == git.Hook && !git.IsSample(e.Path) && !p.isScratchHook(e.Path):
		denial := protected(e.Path, "is a git hook")
		denial.ByContent = access == Write && !e.Exists() && git.IsLFSHookName(e.Path)
		return denial
	case access == Write && e.Type() == unix.S_IFLNK && git.WouldFollow(e.Path, git.IsRepository):
		return protected(e.Path, "would be a symlink that git follows")
	case access == Remove && !isOwnPointer && !isOwnConfig:
		return nil
	case access == Alter, role == git.Data, role == git.Hook:
		return nil
	}
	denial := protected(e.Path, role.String())
	denial.ByContent = access == Write && role.JudgedByContent() && !isOwnPointer
	switch role {
	case git.Config:
		denial.Hint = "use `git config`; keys that are not known to be harmless are refused"
	case git.Unknown:
		denial.Hint, denial.grantable = "keep it outside .git", ", or ask the operator for "
	}
	return denial
}

// JudgeContent decides whether the file at realPath, refused with ByContent, may
// go from old to what a command has written. It returns what is to be stored.
func (p *Policy) JudgeContent(realPath string, old, written []byte) ([]byte, *Denial) {
	return p.judgeGitFile(realPath, git.RoleOf(realPath, git.IsRepository), old, written)
}

func (p *Policy) judgeGitFile(realPath string, role git.Role, old, written []byte) ([]byte, *Denial) {
	site := git.Site{Reach: gitReach{p}, File: realPath, Role: role}
	if role == git.Index {
		dir := path.Dir(realPath)
		if parent := path.Dir(dir); path.Base(parent) == "worktrees" && exists(join(dir, "commondir")) {
			dir = path.Dir(parent)
		}
		site.Config = (&survey{Policy: p}).SmallFile(join(dir, "config"))
	}
	stored, err := site.Judge(old, written)
	if err != nil {
		return nil, protected(realPath, err.Error())
	}
	return stored, nil
}

// AllowRemotes names the hosts at which a command may point git; without it there are none.
// Call it before the policy is used.
func (p *Policy) AllowRemotes(mayContact func(host string, port uint16) bool) {
	p.mayContact = mayContact
}

// gitReach answers git's questions on what a command may do.
type gitReach struct{ *Policy }

func (r gitReach) MayRead(name string) bool  { return r.may(Read, name) }
func (r gitReach) MayWrite(name string) bool { return r.may(Write, name) }

// may refuses names such as /proc/self/cwd, which would mean something else to the user's git.
func (r gitReach) may(access Access, name string) bool {
	return !meansTheCaller(name) && !Within(path.Clean(name), "/proc") && r.Check(Process, access, name) == nil
}

func (r gitReach) MayContact(host string, port uint16) bool {
	return r.mayContact != nil && r.mayContact(host, port)
}

func (r gitReach) InWorkspace(realPath string) bool {
	where, _ := r.areaOf(realPath)
	return where == project
}

func (r gitReach) OwnRepository() (dir string, config []byte) {
	dir = cmp.Or(r.commonGitDir(), join(r.spec.Root, ".git"))
	return dir, (&survey{Policy: r.Policy}).SmallFile(join(dir, "config"))
}

// judgeNewRepository looks at a directory that is about to become a repository,
// in which a command was free to write until now.
func (p *Policy) judgeNewRepository(dir, futurePath string) (judged []JudgedFile, denial *Denial) {
	isRepository := func(name string) bool { return name == futurePath }
	visit := func(file string, mode fs.FileMode) bool {
		if !mode.IsDir() {
			var more []JudgedFile
			more, denial = p.judgeNewGitFile(file, futurePath+file[len(dir):], mode, isRepository)
			judged = append(judged, more...)
		}
		return denial == nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch name := join(dir, entry.Name()); {
		case err != nil || denial != nil:
		case !entry.IsDir():
			visit(name, entry.Type())
		case git.IsGitsOwnName(entry.Name()):
			err = walk(name, visit)
		}
	}
	if err != nil {
		return nil, protected(futurePath, "would be a git repository that cannot be checked")
	}
	return judged, denial
}

// judgeNewGitFile decides whether the file may take the role that it has at futurePath.
func (p *Policy) judgeNewGitFile(
	file, futurePath string, mode fs.FileMode, isRepository func(dir string) bool,
) ([]JudgedFile, *Denial) {
	role := git.RoleOf(futurePath, isRepository)
	mayBeLFSHook := role == git.Hook && git.IsLFSHookName(file)
	switch {
	case mode&fs.ModeSymlink != 0 && git.WouldFollow(futurePath, isRepository):
		return nil, protected(futurePath, "would be a symlink that git follows")
	case role == git.Data, role == git.Pointer: // a pointer is judged wherever it is written
		return nil, nil
	case role == git.Hook && git.IsSample(file):
		return nil, nil
	case !role.JudgedByContent() && !mayBeLFSHook:
		return nil, protected(futurePath, role.String())
	}
	content := p.gitFileContent(file, role)
	if content == nil {
		return nil, protected(futurePath, role.String()+", and cannot be checked")
	}
	stored, denial := p.judgeGitFile(futurePath, role, nil, content)
	return []JudgedFile{{Path: file, Content: stored}}, denial
}

// gitFileContent is nil for a file that cannot be read whole.
func (p *Policy) gitFileContent(file string, role git.Role) []byte {
	if !role.IsListing() {
		return (&survey{Policy: p}).SmallFile(file)
	}
	e, err := LocateOwn(file, 0)
	if err != nil {
		return nil
	}
	defer e.Close()
	content, err := e.Content(MaxGitListing)
	if err != nil {
		return nil
	}
	return content
}

// concernsGit reports whether the rename can change the role of a file.
func (m *move) concernsGit() bool {
	return git.WouldFollow(m.from, git.IsRepository) || git.WouldFollow(m.to, git.IsRepository)
}

// judgeGitDirectory decides on a directory inside the one that is renamed.
func (m *move) judgeGitDirectory(old, future string) *Denial {
	becomesRepository := git.IsDotGit(future) && !git.IsRepository(old)
	changesPlace := (m.nearGit && git.IsRepository(old)) || m.bringsHooksIn(old)
	if !becomesRepository && !changesPlace {
		return nil
	}
	judged, denial := m.judgeNewRepository(old, future)
	m.judged = append(m.judged, judged...)
	return denial
}

// judgeGitRole decides on a file inside the directory that is renamed.
func (m *move) judgeGitRole(old, future string, mode fs.FileMode) *Denial {
	// What a repository may borrow from depends on where it lies.
	mayBeAlternates := path.Base(old) == "alternates" && m.toArea == project
	if !m.nearGit && !mayBeAlternates {
		return nil
	}
	isJudged := slices.ContainsFunc(m.judged, func(file JudgedFile) bool { return file.Path == old })
	was := git.RoleOf(old, git.IsRepository)
	isActiveHook := was == git.Hook && !git.IsSample(old)
	switch {
	case isJudged:
		return nil
	case isActiveHook, was == git.Pointer:
		return protected(future, "would change what git runs")
	}
	judged, denial := m.judgeNewGitFile(old, future, mode, git.AfterRename(m.from, m.to))
	m.judged = append(m.judged, judged...)
	return denial
}
