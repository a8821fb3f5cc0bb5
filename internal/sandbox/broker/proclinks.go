package broker

import (
	"encoding/binary"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// The table allows stat and readlink, so whatever is not served here is left to the kernel.
// They are trapped only in a sandbox that may want to look at another call's jobs.

// lookHandler returns the handler of such a call, or nil.
func lookHandler(name string) handler {
	switch name {
	case "readlink":
		return func(r *request) error { return r.readLink(r.pathArg(0), r.Args[1], r.Int(2)) }
	case "readlinkat":
		return func(r *request) error { return r.readLink(r.atArgs(0), r.Args[2], r.Int(3)) }
	case "stat":
		return func(r *request) error { return r.stat(r.pathArg(0), r.Args[1]) }
	case "newfstatat":
		return func(r *request) error { return r.stat(r.atArgs(0), r.Args[2]) }
	case "statx":
		return (*request).statx
	}
	return nil
}

// FollowLink opens where a link of another call's job leads. A pipe or a deleted file has no name
// for the policy to judge, and may be that call's own stream, so a command cannot open it.
func (r *request) FollowLink(link string) (int, error) {
	fd, err := r.broker.Registry.Borrow(link)
	if err != nil {
		return -1, err
	}
	if to, _ := os.Readlink(ownDescriptor(fd)); !path.IsAbs(to) || strings.HasSuffix(to, " (deleted)") {
		_ = unix.Close(fd)
		return -1, unix.EACCES
	}
	return fd, nil
}

// onlooker is a caller that gets no descriptor, and so may follow a link to anything.
type onlooker struct {
	*request
	borrowed bool
}

func (o *onlooker) FollowLink(link string) (int, error) {
	fd, err := o.broker.Registry.Borrow(link)
	o.borrowed = o.borrowed || err == nil
	return fd, err
}

// mayNameProcLink picks out, by their text, the few paths that are worth resolving.
func mayNameProcLink(name string) bool {
	if path.IsAbs(name) {
		return strings.HasPrefix(name, "/proc/") && !strings.HasPrefix(name, "/proc/self/")
	}
	last := path.Base(name)
	return last == "cwd" || last == "exe" || last == "root" || strings.Trim(last, "0123456789") == ""
}

// lookThrough runs use on what a path leads to, if that is by way of another call's job.
func (r *request) lookThrough(t target, how workspace.Lookup, use func(fd int) error) error {
	name, err := r.String(t.address, unix.PathMax)
	if err != nil || !mayNameProcLink(name) {
		return errContinue
	}
	looking := &onlooker{request: r}
	e, err := workspace.Locate(looking, t.dir, name, how)
	if err != nil {
		return errContinue
	}
	defer e.Close()
	if how == workspace.Follow {
		if !looking.borrowed {
			return errContinue
		}
		return use(e.FD)
	}
	if e.Type() != unix.S_IFLNK {
		return errContinue
	}
	fd, err := looking.FollowLink(e.Path)
	if err != nil {
		return errContinue
	}
	defer unix.Close(fd)
	return use(fd)
}

func (r *request) readLink(t target, buffer uint64, size int) error {
	if size <= 0 {
		return errContinue
	}
	return r.lookThrough(t, 0, func(fd int) error {
		text, err := os.Readlink(ownDescriptor(fd))
		if err != nil {
			return err
		}
		r.result = min(len(text), size)
		return r.Write(buffer, []byte(text[:r.result]))
	})
}

func (r *request) stat(t target, buffer uint64) error {
	return r.lookThrough(t, workspace.Follow, func(fd int) error {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return err
		}
		raw, _ := binary.Append(nil, binary.NativeEndian, &stat)
		return r.Write(buffer, raw)
	})
}

func (r *request) statx() error {
	return r.lookThrough(r.atArgs(0), workspace.Follow, func(fd int) error {
		var stat unix.Statx_t
		if err := unix.Statx(fd, "", r.Int(2)|unix.AT_EMPTY_PATH, r.Int(3), &stat); err != nil {
			return err
		}
		raw, _ := binary.Append(nil, binary.NativeEndian, &stat)
		return r.Write(r.Args[4], raw)
	})
}

// openOrBorrow is open, which for the maps and fdinfo of another call's job the kernel refuses.
func (r *request) openOrBorrow(t target, flags int, mode uint32) error {
	err := r.open(t, flags, mode)
	if err != unix.EACCES || writes(flags) || len(r.refusals) > 0 { //nolint:errorlint // a bare errno
		return err
	}
	name, _ := r.path(t.address)
	if !path.IsAbs(name) {
		dir, dirErr := workspace.Descriptor(r, t.dir)
		if dirErr != nil {
			return err
		}
		defer dir.Close()
		name = dir.Path + "/" + name
	}
	fd, err := r.broker.Registry.BorrowContent(path.Clean(name))
	return r.give(fd, err, flags)
}
