package undo

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// places reaches the workspace's objects one name at a time, and follows no
// symlink: a directory that has since become a link to ~/.ssh is a dead end.
type places struct {
	store Store
	dirs  map[string]int
}

const pathFlags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC

func (p *places) dir(name string) (fd int, err error) {
	if fd, known := p.dirs[name]; known {
		return fd, nil
	}
	above, base := split(name)
	switch {
	case name == "" || name == sharedGit:
		fd, err = unix.Open(p.store.absolute(name), pathFlags|unix.O_DIRECTORY, 0)
	case !isPlainName(base):
		err = unix.EINVAL
	default:
		if fd, err = p.dir(above); err == nil {
			fd, err = unix.Openat(fd, base, pathFlags|unix.O_DIRECTORY, 0)
		}
	}
	if err != nil {
		return -1, err
	}
	const maxOpen = 128
	if p.dirs == nil || len(p.dirs) >= maxOpen {
		p.forget()
	}
	p.dirs[name] = fd
	return fd, nil
}

func isPlainName(base string) bool { return base != "" && base != "." && base != ".." }

// forget closes the directories, as is needed after one has moved.
func (p *places) forget() {
	for _, fd := range p.dirs {
		_ = unix.Close(fd)
	}
	p.dirs = map[string]int{}
}

// at returns the directory that holds name, which stays open until the next call, and the last component.
func (p *places) at(name string) (dir int, base string, err error) {
	above, base := split(name)
	if name == "" || name == sharedGit {
		above, base = name, "."
	} else if !isPlainName(base) {
		return -1, "", unix.EINVAL
	}
	dir, err = p.dir(above)
	return dir, base, err
}

func isAbsence(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// current returns what is at name now, or nil.
func (p *places) current(name string) (*version, error) {
	var stat unix.Stat_t
	dir, base, err := p.at(name)
	if err == nil {
		err = unix.Fstatat(dir, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
	}
	if isAbsence(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	v := versionOf(&stat)
	if v.isSymlink() {
		v.target, err = readLink(dir, base)
	} else if v.isRegular() {
		v.live = func() (*os.File, error) { return p.open(name, unix.O_RDONLY) }
	}
	return v, err
}

func (p *places) open(name string, flags int) (*os.File, error) {
	dir, base, err := p.at(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Openat(dir, base, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// entry describes the place as the policy and the recorder want it. The caller closes it.
func (p *places) entry(name string) (*workspace.Entry, error) {
	dir, base, err := p.at(name)
	if err != nil {
		return nil, err
	}
	return entryIn(dir, base, p.store.absolute(name))
}

func entryIn(dir int, base, realPath string) (*workspace.Entry, error) {
	e := &workspace.Entry{Path: realPath, Dir: -1, Name: base}
	var err error
	if e.FD, err = unix.Openat(dir, base, pathFlags, 0); errors.Is(err, unix.ENOENT) {
		return e, nil
	} else if err != nil {
		return nil, err
	}
	if err := unix.Fstat(e.FD, &e.Stat); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func readLink(dir int, base string) (string, error) {
	var text [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, base, text[:])
	return string(text[:max(n, 0)]), err
}

// list returns a directory's entries, or none if it cannot be read.
func (p *places) list(name string) []os.DirEntry {
	dir, err := p.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(0)
	return entries
}

// walk visits all that is below a directory, and enters those for which visit returns true.
func (p *places) walk(dir string, visit func(name string, isDir bool) bool) {
	for _, entry := range p.list(dir) {
		if name := join(dir, entry.Name()); visit(name, entry.IsDir()) && entry.IsDir() {
			p.walk(name, visit)
		}
	}
}

func (p *places) isBeingWritten(name string) bool {
	isOpen, _ := p.hasWriter(name)
	return isOpen
}

// hasWriter asks whether any process has the file open for writing: the kernel then gives no read lease.
// It gives none to anyone but the owner, nor on some file systems.
func (p *places) hasWriter(name string) (isOpen, known bool) {
	file, err := p.open(name, unix.O_RDONLY)
	if err != nil {
		return false, false
	}
	defer file.Close()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	isOpen = errors.Is(err, unix.EAGAIN)
	return isOpen, isOpen || err == nil
}

func depth(name string) int { return strings.Count(name, "/") }
