package undo

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// scratchName is where a file is put together, so that a kill leaves the old one or the new.
const scratchName = workspace.ScratchPrefix + "undo"

// manyFiles is the size of an undo from which saved files are moved out of the store, instead of copied.
const manyFiles = 500

// change announces a change to the object at name, and makes it in the directory that holds it.
func (u *undoing) change(
	name string, announce func(*workspace.Entry) (Done, error), act func(dir int, e *workspace.Entry) error,
) error {
	e, err := u.places.entry(name)
	if err != nil {
		return explain(err)
	}
	defer e.Close()
	dir, _, _ := u.places.at(name) // which entry has just opened
	done, err := announce(e)
	if err != nil {
		return err
	}
	err = act(dir, e)
	done(err)
	return explain(err)
}

// isStill reports whether e is what undo inspected. Programs outside the sandbox do not wait for the lock.
func isStill(e *workspace.Entry, inspected *version) bool {
	if !e.Exists() || inspected == nil {
		return !e.Exists() && inspected == nil
	}
	now := versionOf(&e.Stat)
	// Undo itself may have written the file through another of its names.
	isShared := now.isDir() || inspected.links > 1
	return now.identity == inspected.identity || (isShared && now.inode == inspected.inode)
}

func (u *undoing) remove(n *node) error {
	err := u.change(n.path(), u.recorder.Removing, func(dir int, e *workspace.Entry) error {
		switch {
		case !isStill(e, n.now):
			return errChanged
		case e.IsDir():
			return unix.Unlinkat(dir, e.Name, unix.AT_REMOVEDIR)
		}
		return unix.Unlinkat(dir, e.Name, 0)
	})
	if err == nil {
		if n.remove(); n.now.isDir() {
			u.places.forget()
		}
	}
	return err
}

// clear makes room, with --force, where someone else has put a file.
func (u *undoing) clear(dir *node, base string) error {
	name := join(dir.path(), base)
	there, err := u.places.current(name)
	if err != nil || there == nil {
		return err
	}
	if err := u.judgeObject(name); err != nil {
		return err
	}
	tenant := u.find(name)
	tenant.now = there
	return u.remove(tenant)
}

// place takes an object back to where it was.
func (u *undoing) place(n *node) error {
	home := n.homeDir()
	if home.isGone() {
		return errNoHome
	}
	u.enter(home)
	if n.now == nil {
		if err := u.judgeArrival(n, join(home.path(), n.homeName)); err != nil {
			return err
		}
	}
	if u.Force && n.forced {
		if err := u.clear(home, n.homeName); err != nil {
			return err
		}
	}
	if n.now != nil {
		return u.move(n, home, n.homeName)
	}
	if tenant := home.children[n.homeName]; tenant != nil && tenant != n && tenant.now != nil {
		return errTaken
	}
	n.putAt(home, n.homeName)
	err := u.create(n)
	if err != nil {
		n.remove()
	}
	return err
}

func (u *undoing) move(n, dir *node, base string) error {
	if n.now.isDir() && u.opensDirectories { // its ".." is written, and the policy looks at all that it holds
		u.enter(n)
		u.places.walk(n.path(), func(name string, isDir bool) bool {
			if isDir {
				u.enter(u.find(name))
			}
			return true
		})
	}
	from, err := u.places.entry(n.path())
	if err != nil {
		return explain(err)
	}
	defer from.Close()
	fromDir, _, _ := u.places.at(n.path())
	if from.Dir, err = unix.FcntlInt(uintptr(fromDir), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return err
	}
	name := join(dir.path(), base)
	announce := func(to *workspace.Entry) (Done, error) {
		if to.Exists() {
			return nil, errTaken
		}
		_, denial := u.store.Paths.JudgeMove(from, to)
		if err := refusal(denial); err != nil && (gitDirOf(name) == "" || gitDirOf(name) != gitDirOf(n.path())) {
			return nil, err
		}
		return u.recorder.Moving(from, to, false)
	}
	err = u.change(name, announce, func(toDir int, to *workspace.Entry) error {
		return renameToEmpty(from.Dir, from.Name, toDir, to.Name)
	})
	if err != nil {
		return err
	}
	n.putAt(dir, base)
	n.noted = false
	u.places.forget()
	if from.Type() == unix.S_IFREG {
		_ = unix.UtimesNanoAt(from.FD, "", nil, unix.AT_EMPTY_PATH) // for make; only its owner may
	}
	return nil
}

// renameToEmpty replaces nothing, on the file systems that can promise that.
func renameToEmpty(fromDir int, from string, toDir int, to string) error {
	err := unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) {
		return unix.Renameat(fromDir, from, toDir, to)
	}
	return err
}

// rewrite gives an object its first content, where it now is.
func (u *undoing) rewrite(n *node) error {
	// Writing in place keeps the file's other names. But a name added since may be anyone's, even outside.
	isSameFile := n.now.isRegular() && n.before.isRegular() && n.now.inode == n.before.inode
	if isSameFile && n.now.links > 1 && n.now.links <= n.before.links {
		if err := u.change(n.path(), u.recorder.Writing, n.overwrite); !errors.Is(err, unix.EACCES) {
			return err
		}
	}
	if n.now.fileType() != n.before.fileType() {
		if err := u.judgeArrival(n, n.path()); err != nil {
			return err
		}
	}
	if n.now.isDir() || n.before.isDir() {
		if err := u.remove(n); err != nil {
			return err
		}
		n.putAt(n.parent, n.name)
		n.now = nil
	}
	n.toAlter = false
	err := u.create(n)
	if err == nil && n.toPlace {
		n.now, err = u.places.current(n.path())
	}
	return err
}

func (n *node) overwrite(_ int, e *workspace.Entry) error {
	if !isStill(e, n.now) {
		return errChanged
	}
	fd, err := e.Open(unix.O_WRONLY)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), e.Path)
	return errors.Join(n.fill(file), file.Truncate(n.before.size), file.Close())
}

func (n *node) fill(file *os.File) error {
	if n.before.size == 0 {
		return nil
	}
	source, err := n.source.open()
	if err != nil {
		return err
	}
	defer source.close()
	_, err = io.Copy(file, &source.LimitedReader)
	return err
}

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

// alter gives an object its first owner and mode.
func (u *undoing) alter(n *node) error {
	return u.change(n.path(), u.recorder.Altering, func(_ int, e *workspace.Entry) error {
		v := n.before
		gainedNames := !e.IsDir() && uint32(e.Stat.Nlink) > v.links && e.Stat.Ino != v.inode
		if e.Type() != v.fileType() || gainedNames {
			return errChanged
		}
		if e.Stat.Uid != v.uid || e.Stat.Gid != v.gid {
			if unix.Fchownat(e.FD, "", int(v.uid), int(v.gid), unix.AT_EMPTY_PATH) != nil && !e.IsDir() {
				return errors.New("only root can give it its owner back")
			}
		}
		if v.isSymlink() {
			return nil
		}
		return unix.Chmod(e.Handle(), v.permissions())
	})
}

func (u *undoing) setMode(dir *node, mode uint32) error {
	return u.change(dir.path(), u.recorder.Altering, func(_ int, e *workspace.Entry) error {
		if !e.IsDir() {
			return errChanged
		}
		return unix.Chmod(e.Handle(), mode&^unix.S_IFMT)
	})
}
