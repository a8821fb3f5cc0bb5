package undo

import (
	"cmp"
	"slices"

	"lena-exec/workspace/git"
)

// pair finds the objects that were replaced by a new one of the same name, as editors and
// git replace files, and makes each pair one changed object. It ends the replay.
func (t *tree) pair() {
	var gone []*node
	for _, n := range t.touched {
		if n.gone && !n.isNew() && n.before != nil {
			gone = append(gone, n)
		}
	}
	sortByDepth(gone, (*node).origin)
	for _, old := range gone {
		heir := old.homeDir().children[old.homeName]
		if heir == nil || !heir.isNew() || heir.after.isDir() != old.before.isDir() {
			continue
		}
		old.heir, heir.home, heir.homeName = heir, old.home, old.homeName
		heir.before, heir.firstStamp, heir.written = old.before, old.firstStamp, true
		heir.disturbed, heir.firstTouch = heir.disturbed || old.disturbed, old.firstTouch
	}
	for i := 0; i < len(t.touched); i++ { // the list may not shrink meanwhile
		t.keepHome(t.touched[i])
	}
	t.touched = slices.DeleteFunc(t.touched, func(n *node) bool { return n.heir != nil || (n.gone && n.before == nil) })
}

// keepHome lets a directory that a call made stay, if someone else's file belongs in it.
func (t *tree) keepHome(n *node) {
	const plainDirectory = 0o40755
	for dir := n.homeDir(); dir != nil && !dir.isRoot(); dir = dir.homeDir() {
		if dir.isNew() {
			dir.home, dir.homeName, dir.before = dir.parent, dir.name, cmp.Or(dir.after, &version{mode: plainDirectory})
		}
	}
}

func sortByDepth(nodes []*node, pathOf func(*node) string) {
	for _, n := range nodes {
		n.depth = depth(pathOf(n))
	}
	slices.SortStableFunc(nodes, func(a, b *node) int { return a.depth - b.depth })
}

// sameContent compares two versions of the file at name. A nil history knows only what they hold themselves.
func (h *History) sameContent(name string, a, b *version) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.fileType() != b.fileType():
		return false
	case !a.isRegular():
		return a.target == b.target
	}
	// Each new or lost name of a file changes its ctime.
	hasOtherNames := a.links > 1 || b.links > 1
	first, second := h.earliest(a.stamp), h.earliest(b.stamp)
	if first == second || (hasOtherNames && first.identity == second.identity) {
		return true
	}
	if isGitIndex(name) { // which `git status` writes anew
		one, _ := h.withContent(a).bytes()
		other, _ := h.withContent(b).bytes()
		return git.SameEntries(one, other)
	}
	return a.size == b.size && equalBytes(h.withContent(a), h.withContent(b))
}

func (h *History) same(name string, a, b *version) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.hasAttributesOf(b) && h.sameContent(name, a, b)
}

// differs reports whether a surviving object's content or attributes are other than at first.
func (h *History) differs(n *node, now *version) bool {
	switch {
	case n.before == nil:
		return false
	case now == nil:
		return n.written || !n.afterKnown
	}
	return !n.before.hasAttributesOf(now) || (n.written && !h.sameContent(n.path(), n.before, now))
}

// isChange reports whether the node is part of the net change.
func (h *History) isChange(n *node) bool {
	if n.isNew() {
		return n.after != nil || !n.afterKnown
	}
	return n.gone || n.hasMoved() || h.differs(n, n.after)
}
