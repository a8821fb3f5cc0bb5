package undo

import (
	"os"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// removeTree is for what leaves the workspace by a rename. It lives on outside, so all of it is copied.
func (s *step) removeTree(e *workspace.Entry) {
	s.eachChild(e, s.removeTree)
	survivor := *e
	survivor.Stat.Nlink++
	s.remove(&survivor)
}

// addTree is for what enters the workspace by a rename, and will be at realPath.
func (s *step) addTree(e *workspace.Entry, realPath string) {
	s.add(opMade, realPath, "", nil)
	if s.open != nil && !e.IsDir() && e.Stat.Nlink > 1 {
		s.open.otherNames = nil
	}
	s.eachChild(e, func(child *workspace.Entry) { s.addTree(child, realPath+"/"+child.Name) })
}

// eachChild opens a directory up for the moment, if a command has closed it.
func (s *step) eachChild(dir *workspace.Entry, visit func(*workspace.Entry)) {
	const readAndSearch = unix.S_IRUSR | unix.S_IXUSR
	if !dir.IsDir() {
		return
	}
	if dir.Stat.Mode&readAndSearch != readAndSearch {
		s.touch(opAltered, dir)
		_ = unix.Chmod(dir.Handle(), dir.Stat.Mode|readAndSearch) // if this fails, so does the listing
		defer func() { _ = unix.Chmod(dir.Handle(), dir.Stat.Mode) }()
	}
	entries, err := os.ReadDir(dir.Handle())
	if err != nil && s.covers(dir) {
		s.err = unix.EXDEV // mv then copies, and removes what it can
	}
	for _, entry := range entries {
		if child, err := entryIn(dir.FD, entry.Name(), dir.Path+"/"+entry.Name()); err == nil {
			visit(child)
			child.Close()
		}
	}
}
