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
	Kinship(pid int) Kinship
}

// Kinship is what another process is to a caller.
type Kinship uint8

// The kinds of kinship.
const (
	Stranger Kinship = iota
	Guard            // part of lena-exec
	Sibling          // one of this workspace's commands
	Self
)

// oneself resolves paths for lena-exec's own checks, and follows no /proc link.
type oneself struct{}

func (oneself) Thread() int         { return os.Getpid() }
func (oneself) Process() int        { return os.Getpid() }
func (oneself) Kinship(int) Kinship { return Stranger }

// Lookup says how to treat the last component of a path.
type Lookup uint8

const (
	// Follow follows a symlink there.
	Follow Lookup = 1 << iota
	// Vacancy wants the directory too, and accepts that nothing is there yet.
	Vacancy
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
		if base, err = borrow(caller, dirFD); err != nil {
			return nil, err
		}
		defer closeFD(base)
	}
	r := resolver{caller: caller}
	return r.locate(base, untrustedPath, how)
}

// LocateOwn resolves an absolute path for lena-exec itself.
func LocateOwn(name string, how Lookup) (*Entry, error) {
	return Locate(oneself{}, unix.AT_FDCWD, name, how)
}

// Descriptor returns what the caller's descriptor, or AT_FDCWD, refers to.
func Descriptor(caller Caller, fd int) (*Entry, error) {
	object, err := borrow(caller, fd)
	if err != nil {
		return nil, err
	}
	return describe(caller, object, "")
}

func borrow(caller Caller, fd int) (int, error) {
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

type resolver struct {
	caller Caller
	links  int
}

func (r *resolver) locate(base int, name string, how Lookup) (*Entry, error) {
	if how&Vacancy == 0 {
		if e, err := r.direct(base, name, how); e != nil || err != nil {
			return e, err
		}
	}
	e, err := r.lastStep(base, name)
	if err != nil {
		return nil, err
	}
	mustBeDir := how&Vacancy == 0 && strings.HasSuffix(name, "/")
	switch {
	case how&Creation != 0 && strings.HasSuffix(name, "/"):
		return e, nil
	case e.Type() == unix.S_IFLNK && (how&Follow != 0 || mustBeDir):
		defer e.Close()
		return r.follow(e, how)
	case !e.Exists() && how&Vacancy == 0:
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
func (r *resolver) direct(base int, name string, how Lookup) (*Entry, error) {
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
	e, err := describe(r.caller, fd, "")
	if errors.Is(err, unix.ENAMETOOLONG) {
		return nil, nil
	} else if err == nil && e.Type() == unix.S_IFLNK && how&Follow != 0 {
		e.Close()
		return nil, nil
	}
	return e, err
}

// lastStep resolves the directory and looks at the last component in it.
func (r *resolver) lastStep(base int, name string) (*Entry, error) {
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
	dir, err := r.locate(base, dirName, Follow)
	if err != nil {
		return nil, err
	}
	closeFD(dir.Dir)
	realPath := path.Join(dir.Path, last)
	e := &Entry{Path: realPath, FD: -1, caller: r.caller}
	fd, err := unix.Openat(dir.FD, last, pathFlags|unix.O_NOFOLLOW, 0)
	if err == nil {
		e, err = describe(r.caller, fd, realPath)
	} else if e.tooLong = errors.Is(err, unix.ENAMETOOLONG); e.tooLong || (errors.Is(err, unix.ENOENT) && !dir.deleted) {
		err = nil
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

func (r *resolver) follow(link *Entry, how Lookup) (*Entry, error) {
	if r.links++; r.links > maxLinks {
		return nil, unix.ELOOP
	}
	if pid, _, isProcess := processEntry(link.Path); isProcess {
		return r.jump(link, pid)
	}
	if isLure(link) {
		return nil, unix.EACCES
	}
	target, err := readLink(link.FD, "")
	if err != nil {
		return nil, err
	}
	switch link.Path {
	case "/proc/self":
		target = strconv.Itoa(r.caller.Process())
	case "/proc/thread-self":
		target = strconv.Itoa(r.caller.Process()) + "/task/" + strconv.Itoa(r.caller.Thread())
	}
	if strings.HasSuffix(link.Name, "/") {
		target += "/"
	}
	e, err := r.locate(link.Dir, target, how)
	if err == nil {
		e.links = append(e.links, link.Path)
	}
	return e, err
}

// isLure finds another account's symlink in a directory such as /tmp, which
// the kernel does not follow either, under fs.protected_symlinks.
func isLure(link *Entry) bool {
	const shared = unix.S_ISVTX | unix.S_IWOTH
	var dir unix.Stat_t
	return int(link.Stat.Uid) != os.Geteuid() && unix.Fstat(link.Dir, &dir) == nil && dir.Mode&shared == shared &&
		dir.Uid != link.Stat.Uid
}

// jump follows one of a process's links, which lead to objects and not to names.
func (r *resolver) jump(link *Entry, pid int) (*Entry, error) {
	if r.caller.Kinship(pid) < Sibling {
		denial := otherProcess(link.Path)
		denial.Probe = false
		return nil, denial
	}
	fd, err := unix.Openat(link.Dir, link.Name, pathFlags, 0)
	if err != nil {
		return nil, err
	}
	return describe(r.caller, fd, "")
}

// foresee resolves as much of an absolute path as exists, and takes the rest as written.
func foresee(untrustedPath string, how Lookup) (*Entry, error) {
	for range maxLinks {
		e, err := LocateOwn(untrustedPath, how|Vacancy)
		if _, denied := errors.AsType[*Denial](err); err == nil || denied {
			return e, err
		}
		expected := expectedPath(untrustedPath)
		if expected == untrustedPath {
			return &Entry{Path: expected, FD: -1, Dir: -1, caller: oneself{}}, nil
		}
		untrustedPath = expected
	}
	return nil, unix.ELOOP
}

// expectedPath replaces the first symlink in name, dangling or not, by its target.
func expectedPath(name string) string {
	done, rest := "/", name
	for rest != "" {
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := path.Join(done, step)
		if target, err := readLink(unix.AT_FDCWD, next); err == nil {
			if target[0] != '/' {
				target = join(done, target)
			}
			return strings.TrimSuffix(join(target, rest), "/")
		}
		done = next
	}
	return done
}

// RealPath returns where an absolute path leads, or will once it exists.
func RealPath(name string) string {
	e, err := foresee(name, Follow)
	if err != nil {
		return name
	}
	defer e.Close()
	return e.Path
}
