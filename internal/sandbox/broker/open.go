package broker

import (
	"errors"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

const tmpfileBit = unix.O_TMPFILE &^ unix.O_DIRECTORY

func reads(flags int) bool  { return flags&unix.O_ACCMODE != unix.O_WRONLY }
func writes(flags int) bool { return flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY }

func (r *request) open(t target, flags int, mode uint32) error {
	how := workspace.Follow
	if flags&unix.O_NOFOLLOW != 0 || flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL {
		how = 0
	}
	switch {
	case flags&unix.O_CREAT != 0 && flags&unix.O_TMPFILE != 0:
		return unix.EINVAL
	case flags&tmpfileBit != 0:
		return r.openNameless(t, flags, mode, how)
	case flags&unix.O_CREAT != 0:
		return r.openOrCreate(t, flags, mode, how|workspace.Creation)
	}
	e, err := r.locate(t, how)
	if err != nil {
		return err
	}
	defer e.Close()
	return r.openExisting(e, flags)
}

func (r *request) openOrCreate(t target, flags int, mode uint32, how workspace.Lookup) error {
	// Creation is exclusive, so what an outside program puts there first is judged anew.
	for range 8 {
		var existing workspace.Entry
		err := r.locked(t, how, func(e *workspace.Entry) error {
			switch {
			case strings.HasSuffix(e.Name, "/") && e.Name != "./" && e.Name != "../":
				return unix.EISDIR
			case e.TooLong(), !e.Exists() && strings.HasPrefix(e.Path, "/proc/"):
				return e.Absence()
			case !e.Exists():
				return r.create(e, flags, mode)
			case flags&unix.O_EXCL != 0:
				return unix.EEXIST
			case e.IsDir():
				return unix.EISDIR
			}
			existing, e.FD, e.Dir = *e, -1, -1 // opening it may take long, so not under the lock
			return nil
		})
		if existing.Path != "" {
			defer existing.Close()
			return r.openExisting(&existing, flags&^unix.O_CREAT)
		}
		if !errors.Is(err, unix.EEXIST) || flags&unix.O_EXCL != 0 {
			return err
		}
	}
	return unix.EEXIST
}

func (r *request) create(e *workspace.Entry, flags int, mode uint32) error {
	b := r.broker
	denial := b.Paths.JudgeArrival(e, unix.S_IFREG, false)
	if denial != nil && !denial.ByContent {
		return r.deny("create", denial)
	}
	if err := r.checkMode(e, mode); err != nil {
		return err
	}
	mode = r.masked(mode, e.Dir)
	if err := r.stillWaiting(); err != nil {
		return err
	}
	fd, err := unix.Openat(e.Dir, e.Name, flags|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	if denial != nil {
		_ = unix.Close(fd)
		fd, err = b.drafts.begin(draft{path: e.Path, program: r.program(), fresh: true}, flags, mode)
	} else {
		b.created.note(b.Paths, e, fd)
	}
	if err == nil {
		if err = b.arrived(e); err != nil {
			_ = unix.Close(fd)
		}
	}
	if err = r.give(fd, err, flags); err != nil {
		_ = unix.Unlinkat(e.Dir, e.Name, 0) // the kernel would have failed before making it
	}
	return err
}

func (r *request) openNameless(t target, flags int, mode uint32, how workspace.Lookup) error {
	if flags&unix.O_DIRECTORY == 0 || flags&unix.O_ACCMODE == unix.O_RDONLY {
		return unix.EINVAL
	}
	dir, err := r.locate(t, how)
	if err != nil {
		return err
	}
	defer dir.Close()
	if !dir.IsDir() {
		return unix.ENOTDIR
	}
	if err := r.permit("create", workspace.Write, dir); err != nil {
		return err
	}
	if err := r.checkMode(&workspace.Entry{Path: dir.Path}, mode); err != nil {
		return err
	}
	fd, err := unix.Openat(dir.FD, ".", flags|unix.O_CLOEXEC, r.masked(mode, dir.FD))
	if err == nil {
		r.broker.Paths.ClaimNameless(fd)
	}
	return r.give(fd, err, flags)
}

func (r *request) openExisting(e *workspace.Entry, flags int) error {
	b := r.broker
	switch {
	case e.Type() == unix.S_IFLNK:
		return unix.ELOOP
	case e.IsDir() && !strings.HasPrefix(e.Path, "/proc/"):
		return r.reopen(e, flags) // names are visible, and the kernel refuses the rest
	}
	if stream := b.streamOf(e); stream != nil {
		if stream.allows(flags) {
			return r.reopen(e, flags)
		} else if !e.Named() {
			return unix.EACCES // or a command could write to its caller's input
		}
	}
	if reads(flags) {
		if denial := r.judgeRead(e); denial != nil {
			return r.openHidden(e, flags, denial)
		}
	}
	if writes(flags) {
		if denial := b.Paths.Decide(workspace.Process, workspace.Write, e); denial != nil {
			return r.openGuarded(e, flags, denial)
		}
		if err := r.stillWaiting(); err != nil {
			return err
		}
	}
	switch {
	case e.Type() == unix.S_IFCHR:
		return r.openDevice(e, flags)
	case e.Type() == unix.S_IFREG && writes(flags) && e.Named() && !e.Deleted():
		b.Tally.Changed(e.Path)
		if err := r.unshare(e); err != nil {
			return err
		}
	case !writes(flags):
		if content, replaced := r.substitute(e); replaced {
			return r.giveContent(e, content, flags)
		}
	}
	return r.reopen(e, flags)
}

func (r *request) judgeRead(e *workspace.Entry) *workspace.Denial {
	paths := r.broker.Paths
	denial := paths.Decide(workspace.Process, workspace.Read, e)
	if denial != nil && denial.Rule == workspace.RuleWithin && paths.InTemp(e.Path) {
		// Its maker may still hold the lock, and be about to claim it.
		if unlock, err := paths.LockNames(); err == nil {
			unlock()
			return paths.Decide(workspace.Process, workspace.Read, e)
		}
	}
	return denial
}

func (r *request) reopen(e *workspace.Entry, flags int) error {
	if e.Type() == unix.S_IFIFO && e.Named() && flags&unix.O_NONBLOCK == 0 && flags&unix.O_ACCMODE != unix.O_RDWR {
		return r.openFIFO(e, flags)
	}
	if e.Type() != unix.S_IFREG || flags&unix.O_TRUNC == 0 || flags&unix.O_ACCMODE == unix.O_RDONLY ||
		flags&unix.O_ACCMODE == unix.O_ACCMODE {
		fd, err := e.Open(flags)
		return r.give(fd, err, flags)
	}
	// A caller that has no descriptor left must fail before the file is emptied.
	fd, err := e.Open(flags &^ unix.O_TRUNC)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := r.install(fd, flags); err != nil {
		return err
	}
	return unix.Ftruncate(fd, 0)
}

// unshare cuts a file loose from its other hard links before it is written:
// pnpm, uv and git clone link from a store that other projects trust.
func (r *request) unshare(e *workspace.Entry) error {
	if e.Stat.Nlink < 2 || e.Type() != unix.S_IFREG || !r.broker.Paths.IsFromStore(e) {
		return nil
	}
	const maxCopy = 256 << 20
	content, err := e.Content(maxCopy)
	if err != nil {
		return err
	}
	return r.lockedName(here, e.Path, 0, func(place *workspace.Entry) error {
		if place.Path != e.Path || place.Stat.Ino != e.Stat.Ino {
			return unix.ESTALE
		}
		if err := workspace.Replace(place, content, e.Stat.Mode); err != nil {
			return err
		}
		_ = unix.Close(e.FD)
		e.FD, err = unix.Openat(place.Dir, place.Name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		return err
	})
}

// stream is one of the caller's descriptors 0 to 2, which /dev/stdout and its
// like open anew wherever they lead, though for no more than they allow.
type stream struct {
	device, inode, terminal uint64
	readable, writable      bool
}

func streamAt(fd int) stream {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_PATH != 0 || unix.Fstat(fd, &stat) != nil {
		return stream{}
	}
	return stream{stat.Dev, stat.Ino, stat.Rdev, reads(flags), writes(flags)}
}

func (s *stream) allows(flags int) bool {
	return (s.readable || !reads(flags)) && (s.writable || !writes(flags))
}

func (b *Broker) streamOf(e *workspace.Entry) (found *stream) {
	for _, s := range b.streams {
		if s.inode == e.Stat.Ino && s.device == e.Stat.Dev && s.terminal != ttyDevice && s.terminal != ptmxDevice {
			if found != nil {
				s.readable, s.writable = s.readable || found.readable, s.writable || found.writable
			}
			match := s
			found = &match
		}
	}
	return found
}

// newSecrets are files with a secret's name that this invocation made. Their
// mode and times may be set, as cp -p and tar do.
type newSecrets struct{ files sync.Map }

type fileID struct{ device, inode uint64 }

func (s *newSecrets) note(paths *workspace.Policy, e *workspace.Entry, fd int) {
	var stat unix.Stat_t
	if denial := paths.Decide(
		workspace.Process,
		workspace.Read,
		e,
	); denial != nil && denial.IsSecret() &&
		unix.Fstat(fd, &stat) == nil {
		s.files.Store(fileID{stat.Dev, stat.Ino}, e.Path)
	}
}

func (s *newSecrets) has(e *workspace.Entry) bool {
	path, found := s.files.Load(fileID{e.Stat.Dev, e.Stat.Ino})
	return found && path == e.Path
}
