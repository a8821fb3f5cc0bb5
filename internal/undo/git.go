package undo

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"lena-exec/workspace"
)

func isGitIndex(name string) bool { return path.Base(name) == "index" && gitDirOf(name) != "" }

var (
	errPartOfGit   = errors.New("git's directory is undone whole or not at all; name all of it")
	errLaterCommit = errors.New("git has recorded something since; --force puts it back all the same")
)

// inspectGit makes each git directory one unit: half of a commit taken back is a damaged repository.
func (u *undoing) inspectGit() {
	members := map[string][]*node{}
	for _, n := range u.chosen {
		if dir := gitDirOf(n.origin()); dir != "" && (n.isPending() || n.left != nil) {
			members[dir] = append(members[dir], n)
		}
	}
	for dir, nodes := range members {
		var reason error
		hasLaterRefs, hasLaterIndex := u.laterUse(dir)
		failed := slices.IndexFunc(nodes, func(n *node) bool { return n.left != nil })
		switch {
		case !isNamed(dir, u.Paths):
			reason = errPartOfGit
		case hasLaterRefs && !u.Force:
			reason = errLaterCommit
		case failed >= 0:
			reason = fmt.Errorf("%s: %w", strings.TrimPrefix(nodes[failed].origin(), dir+"/"), nodes[failed].left)
		}
		for _, n := range nodes {
			n.left = reason
			// What came later may need the objects that the call added, and spare ones do no harm.
			if (hasLaterRefs || hasLaterIndex) && workspace.Within(n.path(), dir+"/objects") {
				n.toRemove = false
			}
		}
	}
}

// addRefreshedIndexes puts back an index in which git has only renewed the files' times. That is no change
// worth an undo, but an undo that has other things to do gives back the very bytes.
func (u *undoing) addRefreshedIndexes() {
	if !slices.ContainsFunc(u.chosen, func(n *node) bool { return n.isPending() }) {
		return
	}
	for _, n := range u.chosen {
		isIdle := !n.isPending() && n.left == nil
		if !isIdle || !n.written || !n.before.isRegular() || !isGitIndex(n.path()) {
			continue
		}
		if n.source = u.withContent(n.before); n.source.isReadable() && u.sameContent(n.path(), n.before, n.now) {
			n.toRewrite = !equalBytes(n.source, n.now)
		}
	}
}

// laterUse looks for what has been committed or staged since the calls ended.
func (u *undoing) laterUse(dir string) (refs, index bool) {
	isLater := func(name string) bool {
		now, _ := u.places.current(name)
		if now == nil || now.isDir() || u.earliest(now.stamp).ctime <= u.end {
			return false
		}
		n := u.known(name)
		return n == nil || (!u.matchesAfter(n, now) && !u.same(name, n.before, now))
	}
	refs = slices.ContainsFunc([]string{"/HEAD", "/packed-refs"}, func(file string) bool { return isLater(dir + file) })
	index = isLater(dir + "/index")
	for _, folder := range []string{"/refs", "/reftable", "/worktrees"} {
		u.places.walk(dir+folder, func(name string, _ bool) bool {
			if isGitIndex(name) {
				index = index || isLater(name)
			} else if folder != "/worktrees" || path.Base(name) == "HEAD" {
				refs = refs || isLater(name)
			}
			return !refs
		})
	}
	return refs, index
}
