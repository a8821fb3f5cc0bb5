package workspace

// Commands may write hooks in a repository of their own in a temp directory, as test
// suites do, so long as the user's git in the workspace cannot be led to run them.
// It could be in three ways, and each is closed here:
//
//   - by a push to that repository, so only hooks that a push does not start are allowed;
//   - by a linked worktree, so such a repository has hooks or worktrees, never both;
//   - by moving it into the workspace.

import (
	"os"
	"path"
	"slices"
	"strings"

	"lena-exec/workspace/git"
)

// isScratchRepository reports whether gitDir is the .git of a repository in the commands' own places.
func (p *Policy) isScratchRepository(gitDir string) bool {
	if path.Base(gitDir) != ".git" || git.InsideDotGit(path.Dir(gitDir)) {
		return false
	}
	where, _ := p.areaOf(gitDir)
	return where == private || where == temp
}

// isScratchHook reports whether commands may change the hook at realPath.
func (p *Policy) isScratchHook(realPath string) bool {
	const localHooks = "pre-commit prepare-commit-msg commit-msg post-commit pre-merge-commit post-merge " +
		"post-checkout pre-rebase post-rewrite pre-push applypatch-msg pre-applypatch post-applypatch"
	dir, name := path.Split(realPath)
	gitDir, isHook := strings.CutSuffix(dir, "/hooks/")
	name, _, _ = strings.Cut(name, ".") // git runs no pre-commit.legacy, but hook managers keep such files
	return isHook && slices.Contains(strings.Fields(localHooks), name) &&
		p.isScratchRepository(gitDir) && !mayExist(join(gitDir, "worktrees"))
}

// opensHooksToWorktrees reports whether something new at realPath would let a worktree share a command's hooks.
func (p *Policy) opensHooksToWorktrees(realPath string) bool {
	dir := path.Dir(realPath)
	return strings.EqualFold(path.Base(realPath), "worktrees") && p.isScratchRepository(dir) && mayHaveHooks(dir)
}

// bringsHooksIn reports whether the directory old takes a command's hooks into the workspace.
func (m *move) bringsHooksIn(old string) bool {
	return m.toArea == project && m.isScratchRepository(old) && mayHaveHooks(old)
}

func mayHaveHooks(gitDir string) bool {
	hooks, err := os.ReadDir(join(gitDir, "hooks"))
	if err != nil {
		return !isAbsence(err)
	}
	return slices.ContainsFunc(hooks, func(hook os.DirEntry) bool { return !git.IsSample(hook.Name()) })
}
