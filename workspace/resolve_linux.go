package workspace

import (
	"errors"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Caller is the process on whose behalf a path is resolved.
type Caller interface {
	Thread() int
	Process() int
	Relation(pid int) Relation
}

// LinkFollower is a Caller that can open, with O_PATH, where a /proc link of a
// Sibling leads, when Landlock keeps this process from following it.
type LinkFollower interface {
	FollowLink(realPath string) (fd int, err error)
}

// Relation is what another process is to a caller.
type Relation uint8

// The kinds of relation.
const (
	Stranger Relation = iota // any other program on the machine
	LenaExec                 // one of lena-exec's own processes
	Sibling                  // one of this workspace's commands
	Self                     // the caller
)

// oneself resolves paths for lena-exec's own checks, and follows no /proc link.
type oneself struct{}

func (oneself) Thread() int           { return os.Getpid() }
func (oneself) Process() int          { return os.Getpid() }
func (oneself) Relation(int) Relation { return Stranger }

// Lookup says how to treat the last component of a path.
type Lookup uint8

const (
	// Follow follows a symlink there.
	Follow Lookup = 1 << iota
	// MayBeAbsent wants the directory too, and accepts that nothing is there yet.
	MayBeAbsent
	// Creation follows no link before a trailing slash, as open with O_CREAT does not.
	Creation
)

const (
	maxLinks  = 40 // the kernel's own limit
	pathFlags = unix.O_PATH | unix.O_CLOEXEC
)

// Locate resolves untrustedPath as the kernel would for caller, from the
// caller's descriptor dirFD. The error is an errno, or a *Denial for a /proc
// link of a process that is none of the caller's business.
func Locate(caller Caller, dirFD int, untrustedPath string, how Lookup) (*Entry, error) {
	if untrustedPath == "" {
		return nil, unix.ENOENT
	}
	base := unix.AT_FDCWD
	if untrustedPath[0] != '/' {
		var err error
		if base, err = openCallersDescriptor(caller, dirFD); err != nil {
			return nil, err
		}
		defer closeFD(base)
	}
	w := pathWalk{caller: caller}
	return w.locate(base, untrustedPath, how)
}

// LocateOwn resolves an absolute path for lena-exec itself.
func LocateOwn(name string, how Lookup) (*Entry, error) {
	return Locate(oneself{}, unix.AT_FDCWD, name, how)
}

// Descriptor returns what the caller's descriptor, or AT_FDCWD, refers to.
func Descriptor(caller Caller, fd int) (*Entry, error) {
	object, err := openCallersDescriptor(caller, fd)
	if err != nil {
		return nil, err
	}
	return describe(caller, object, "")
}

// openCallersDescriptor gives this process a descriptor of what the caller's fd, or AT_FDCWD, refers to.
func openCallersDescriptor(caller Caller, fd int) (int, error) {
	link := "/cwd"
	if fd != unix.AT_FDCWD {
		link = "/fd/" + strconv.Itoa(fd)
	}
	object, err := unix.Open("/proc/"+strconv.Itoa(caller.Thread())+link, pathFlags, 0)
	if err == unix.ENOENT {
		err = unix.EBADF
	}
	return object, err
}

// pathWalk is one look-up. It counts the symlinks followed, as the kernel does.
type pathWalk struct {
	caller Caller
	links  int
}

func (w *pathWalk) locate(base int, name string, how Lookup) (*Entry, error) {
	if how&MayBeAbsent == 0 {
		if e, err := w.direct(base, name, how); e != nil || err != nil {
			return e, err
		}
	}
	e, err := w.lastStep(base, name)
	if err != nil {
		return nil, err
	}
	mustBeDir := how&MayBeAbsent == 0 && strings.HasSuffix(name, "/")
	switch {
	case how&Creation != 0 && strings.HasSuffix(name, "/"):
		return e, nil
	case e.Type() == unix.S_IFLNK && (how&Follow != 0 || mustBeDir):
		defer e.Close()
		return w.follow(e, how)
	case !e.Exists() && how&MayBeAbsent == 0:
		err = e.Absence()
	case mustBeDir && !e.IsDir():
		err = unix.ENOTDIR
	default:
		return e, nil
	}
	e.Close()
	return nil, err
}

// direct lets the kernel walk the whole path where that cannot pass through
// /proc/self, which would mean this process. It returns nil, nil otherwise.
func (w *pathWalk) direct(base int, name string, how Lookup) (*Entry, error) {
	open := unix.OpenHow{Flags: pathFlags | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(base, name, &open)
	if errors.Is(err, unix.ELOOP) && name[0] == '/' {
		open.Resolve = unix.RESOLVE_NO_XDEV | unix.RESOLVE_NO_MAGICLINKS
		fd, err = unix.Openat2(base, name, &open)
	}
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EXDEV) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e, err := describe(w.caller, fd, "")
	if errors.Is(err, unix.ENAMETOOLONG) {
		return nil, nil
	} else if err == nil && e.Type() == unix.S_IFLNK && how&Follow != 0 {
		e.Close()
		return nil, nil
	}
	return e, err
}

// lastStep resolves the directory and looks at the last component in it.
func (w *pathWalk) lastStep(base int, name string) (*Entry, error) {
	trimmed := strings.TrimRight(name, "/")
	dirName, last := path.Split(trimmed)
	switch {
	case trimmed == "":
		dirName, last = "/", "."
	case dirName == "":
		dirName = "."
	case dirName != "/":
		dirName = strings.TrimSuffix(dirName, "/")
	}
	dir, err := w.locate(base, dirName, Follow)
	if err != nil {
		return nil, err
	}
	closeFD(dir.Dir)
	realPath := path.Join(dir.Path, last)
	e := &Entry{Path: realPath, FD: -1, caller: w.caller}
	fd, err := unix.Openat(dir.FD, last, pathFlags|unix.O_NOFOLLOW, 0)
	if err == nil {
		e, err = describe(w.caller, fd, realPath)
	} else {
		e.tooLong = errors.Is(err, unix.ENAMETOOLONG)
		isFreeName := errors.Is(err, unix.ENOENT) && !dir.deleted // nothing can be made in a deleted directory
		if e.tooLong || isFreeName {
			err = nil
		}
	}
	if err != nil {
		closeFD(dir.FD)
		return nil, err
	}
	e.Dir, e.Name = dir.FD, last
	if len(trimmed) < len(name) {
		e.Name += "/"
	}
	return e, nil
}

func (w *pathWalk) follow(link *Entry, how Lookup) (*Entry, error) {
	if w.links++; w.links > maxLinks {
		return nil, unix.ELOOP
	}
	if pid, _, isProcess := processEntry(link.Path); isProcess {
		return w.followProcLink(link, pid)
	}
	if isForeignSharedLink(link) {
		return nil, unix.EACCES
	}
	target, err := readLink(link.FD, "")
	if err != nil {
		return nil, err
	}
	switch link.Path {
	case "/proc/self":
		target = strconv.Itoa(w.caller.Process())
	case "/proc/thread-self":
		target = strconv.Itoa(w.caller.Process()) + "/task/" + strconv.Itoa(w.caller.Thread())
	}
	if strings.HasSuffix(link.Name, "/") {
		target += "/"
	}
	e, err := w.locate(link.Dir, target, how)
	if err == nil {
		e.links = append(e.links, link.Path)
	}
	return e, err
}

// isForeignSharedLink finds another account's symlink in a directory such as /tmp,
// which the kernel does not follow either, under fs.protected_symlinks.
func isForeignSharedLink(link *Entry) bool {
	const shared = unix.S_ISVTX | unix.S_IWOTH
	var dir unix.Stat_t
	if int(link.Stat.Uid) == os.Geteuid() || unix.Fstat(link.Dir, &dir) != nil {
		return false
	}
	return dir.Mode&shared == shared && dir.Uid != link.Stat.Uid
}

// followProcLink follows one of a process's links, which lead to objects and not to names.
func (w *pathWalk) followProcLink(link *Entry, pid int) (*Entry, error) {
	if relation := w.caller.Relation(pid); relation != Self && relation != Sibling {
		denial := otherProcess(link.Path)
		denial.Probe = false
		return nil, denial
	}
	fd, err := unix.Openat(link.Dir, link.Name, pathFlags, 0)
	if follower, can := w.caller.(LinkFollower); can && errors.Is(err, unix.EACCES) {
		fd, err = follower.FollowLink(link.Path)
	}
	if err != nil {
		return nil, err
	}
	return describe(w.caller, fd, "")
}
