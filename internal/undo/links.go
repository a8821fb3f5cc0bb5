package undo

import "lena-exec/workspace"

// A file with several names changes under all of them, so `ln a b; echo >>b; rm b` must leave a record of a.

// followsLinksAt is false where package managers and git link their own files by the thousand.
func followsLinksAt(name string) bool { return GroupOf(name) == "" }

func (s *step) link(source, e *workspace.Entry) {
	from, fromInside := s.store.relative(source.Path)
	to, toInside := s.store.relative(e.Path)
	if fromInside && followsLinksAt(from) && !followsLinksAt(to) {
		s.touch(opWritten, source) // since a write through the new name will not be traced
	} else {
		s.touch(opAltered, source)
	}
	s.add(opMade, e.Path, "", nil)
	s.then = func() {
		names, inode := s.open.otherNames, source.Stat.Ino
		if names != nil && fromInside && !source.Deleted() {
			names[inode] = append(names[inode], s.open.tree.find(from))
		}
		if names != nil && toInside {
			names[inode] = append(names[inode], s.open.tree.find(to))
		}
	}
}

// touchOtherNames records a file under the other names that it has in the workspace.
func (s *step) touchOtherNames(kind op, e *workspace.Entry) {
	own, covered := s.store.relative(e.Path)
	if (covered && !followsLinksAt(own)) || !s.ready() {
		return
	}
	p := places{store: s.store}
	defer p.forget()
	if s.open.otherNames == nil {
		s.open.otherNames = p.filesWithSeveralNames(s.open.tree)
	}
	seen := map[*node]bool{s.node(e): !e.Deleted()}
	for _, n := range s.open.otherNames[e.Stat.Ino] {
		if seen[n] || n.gone {
			continue
		}
		seen[n] = true
		if other, err := p.entry(n.path()); err == nil {
			if other.Exists() && other.Stat.Ino == e.Stat.Ino && other.Stat.Dev == e.Stat.Dev {
				s.touch(kind, other)
			}
			other.Close()
		}
	}
}

// filesWithSeveralNames looks at a bounded number of entries, so that its cost does not grow with the tree.
func (p *places) filesWithSeveralNames(t *tree) map[uint64][]*node {
	names, budget := map[uint64][]*node{}, 20_000
	p.walk("", func(name string, isDir bool) bool {
		if budget--; budget > 0 && !isDir {
			if v, _ := p.current(name); v != nil && v.links > 1 {
				names[v.inode] = append(names[v.inode], t.find(name))
			}
		}
		return budget > 0 && followsLinksAt(name)
	})
	return names
}
