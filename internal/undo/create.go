package undo

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// create makes the object anew at its place, instead of n.now.
func (u *undoing) create(n *node) error {
	v := n.before
	if v.isDir() {
		// Its own mode may not let its files in, and it may inherit a group.
		n.toAlter = v.mode&unix.S_IRWXU != unix.S_IRWXU || v.mode&(unix.S_ISGID|unix.S_ISUID) != 0 || !isOwn(v)
		n.entered = true
	}
	var made identity
	err := u.change(n.path(), u.recorder.Creating, func(dir int, e *workspace.Entry) (err error) {
		switch {
		case !isStill(e, n.now):
			return errTaken
		case v.isDir():
			return unix.Mkdirat(dir, e.Name, v.permissions()|unix.S_IRWXU)
		case !e.Exists() && u.mayTakeFromStore(n):
			if made, err = u.takeFromStore(n, dir, e.Name); !errors.Is(err, unix.EXDEV) {
				return err
			}
			u.cannotMove = true
		}
		made, err = u.assemble(n, dir)
		if err == nil && e.Exists() {
			keepAttributes(e, v, dir)
			err = unix.Renameat(dir, scratchName, dir, e.Name)
		} else if err == nil {
			err = renameToEmpty(dir, scratchName, dir, e.Name)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, scratchName, 0)
		}
		return err
	})
	if n.isFresh = err == nil && v.isDir(); err != nil || !v.isRegular() {
		return err
	}
	if v.links > 1 {
		u.twins[v.identity] = n
	}
	n.verified, n.noted = true, true
	return u.noteRestored(n, made)
}

// keepAttributes hands the extended attributes of a file that was written in place, such as its ACL, to its copy.
func keepAttributes(old *workspace.Entry, v *version, dir int) {
	const maxSize = 64 << 10 // the kernel's, for the list and for each value
	if size, _ := unix.Listxattr(old.Handle(), nil); size <= 0 || !v.isRegular() || old.Stat.Ino != v.inode {
		return
	}
	fd, err := unix.Openat(dir, scratchName, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	buffer := make([]byte, maxSize)
	size, _ := unix.Listxattr(old.Handle(), buffer)
	for name := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		if size, err := unix.Getxattr(old.Handle(), name, buffer); err == nil {
			_ = unix.Fsetxattr(fd, name, buffer[:size], 0) // some are not the user's to set
		}
	}
	_ = unix.Fchmod(fd, v.permissions()&0o777) // which an ACL has just set
}

func isOwn(v *version) bool { return int(v.uid) == os.Geteuid() && int(v.gid) == os.Getegid() }

func (u *undoing) mayTakeFromStore(n *node) bool {
	isWholeFile := n.source == n.before && n.before.held == linked && n.firstStamp == nil
	isWorthIt := u.total >= manyFiles || n.before.size > smallFile || u.recorder.space.relieved
	return isWholeFile && isWorthIt && !u.cannotMove
}

// takeFromStore moves the very file back, which needs no space, and no more time for a large one.
func (u *undoing) takeFromStore(n *node, dir int, base string) (identity, error) {
	made := n.before.identity
	if err := renameToEmpty(unix.AT_FDCWD, n.before.file, dir, base); err != nil {
		return made, err
	}
	if n.before.links > 1 {
		return made, nil // a package manager's store has it too, and minds its time
	}
	var stat unix.Stat_t
	_ = unix.UtimesNanoAt(dir, base, nil, unix.AT_SYMLINK_NOFOLLOW) // only its owner may
	err := unix.Fstatat(dir, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return versionOf(&stat).identity, err
}

// assemble makes the object under scratchName.
func (u *undoing) assemble(n *node, dir int) (identity, error) {
	made, err := u.assembleOnce(n, dir)
	if errors.Is(err, unix.EEXIST) || (isFull(err) && u.recorder.space.relieve()) {
		_ = unix.Unlinkat(dir, scratchName, 0) // a killed undo's, or the first try's
		return u.assembleOnce(n, dir)
	}
	return made, err
}

func (u *undoing) assembleOnce(n *node, dir int) (made identity, err error) {
	v := n.before
	var stat unix.Stat_t
	switch twin := u.twins[v.identity]; {
	case v.isSymlink():
		err = unix.Symlinkat(v.target, dir, scratchName)
	case !v.isRegular():
		err = unix.Mknodat(dir, scratchName, v.mode, 0)
	case twin != nil && u.linkTwin(twin, dir):
		err = unix.Fstatat(dir, scratchName, &stat, unix.AT_SYMLINK_NOFOLLOW)
		return versionOf(&stat).identity, err
	default:
		return n.writeFile(dir)
	}
	if err == nil && !isOwn(v) {
		_ = unix.Fchownat(dir, scratchName, int(v.uid), int(v.gid), unix.AT_SYMLINK_NOFOLLOW) // only root may
	}
	return made, err
}

// linkTwin makes two names that were of one file so again.
func (u *undoing) linkTwin(twin *node, dir int) bool {
	other := places{store: u.store}
	defer other.forget()
	twinDir, base, err := other.at(twin.path())
	return err == nil && unix.Linkat(twinDir, base, dir, scratchName, 0) == nil
}

func (n *node) writeFile(dir int) (made identity, err error) {
	v := n.before
	fd, err := unix.Openat(dir, scratchName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return made, err
	}
	file := os.NewFile(uintptr(fd), scratchName)
	mode := v.permissions()
	if err = n.fill(file); !isOwn(v) && unix.Fchown(fd, int(v.uid), int(v.gid)) != nil {
		mode &^= unix.S_ISUID | unix.S_ISGID // or it would run as whoever undid it
	}
	var stat unix.Stat_t
	err = cmp.Or(err, unix.Fchmod(fd, mode), unix.Fstat(fd, &stat), file.Close())
	return versionOf(&stat).identity, err
}
