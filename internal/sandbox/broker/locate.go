package broker

import (
	"errors"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// here stands for the caller's working directory, where a descriptor is wanted.
const here = unix.AT_FDCWD

// target is a path argument: a string in the caller's memory, and the
// descriptor from which a relative path starts.
type target struct {
	dir     int
	address uint64
}

// path copies a path out of the caller's memory.
func (r *request) path(address uint64) (string, error) {
	text, err := r.String(address, unix.PathMax)
	forbidden := errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS)
	switch b := r.broker; {
	case err == nil:
		b.sighted.Store(true)
	case forbidden && !b.sighted.Load(): // not just this caller's memory, then, but everyone's
		b.Blind()
	}
	return text, err
}

func (r *request) locate(t target, how workspace.Lookup) (*workspace.Entry, error) {
	name, err := r.path(t.address)
	if err != nil {
		return nil, err
	}
	return r.locateName(t.dir, name, how)
}

// locateName resolves a path as the caller would. One too long for the kernel to
// name is resolved again with the names locked, or a rename could falsify it.
func (r *request) locateName(dir int, name string, how workspace.Lookup) (*workspace.Entry, error) {
	e, err := workspace.Locate(r, dir, name, how)
	if denial, denied := errors.AsType[*workspace.Denial](err); denied {
		return nil, r.deny("read", denial)
	}
	if err != nil || !e.PathMayBeStale() || r.namesLocked {
		return e, err
	}
	e.Close()
	unlock, err := r.lockNames()
	if err != nil {
		return nil, err
	}
	defer unlock()
	return r.locateName(dir, name, how)
}

func (r *request) lockNames() (unlock func(), err error) {
	release, err := r.broker.Paths.LockNames()
	r.namesLocked = err == nil
	if busy, isBusy := errors.AsType[*workspace.BusyError](err); isBusy {
		r.refuse(rules.Finding{
			Rule: workspace.RuleProtected, Op: "lock", Target: r.broker.Paths.Root(),
			What: "changing files, while another call keeps the workspace locked", Hint: busy.Error(),
		})
		err = unix.EBUSY
	}
	return func() { r.namesLocked = false; release() }, err
}

// finder resolves the object of a call, once a handler has checked the rest.
type finder func() (*workspace.Entry, error)

// at finds an object as the *at calls do, by their AT_ flags.
func (r *request) at(t target, flags int) finder {
	return func() (*workspace.Entry, error) {
		if flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
			return nil, unix.EINVAL
		}
		name, err := r.path(t.address)
		switch {
		case err != nil:
			return nil, err
		case name == "" && flags&unix.AT_EMPTY_PATH != 0:
			return workspace.Descriptor(r, t.dir)
		case flags&unix.AT_SYMLINK_NOFOLLOW != 0:
			return r.locateName(t.dir, name, 0)
		}
		return r.locateName(t.dir, name, workspace.Follow)
	}
}

// held finds what an open descriptor refers to; one opened with O_PATH does not count.
func (r *request) held(fd int) finder {
	return func() (*workspace.Entry, error) {
		if !proc.IsOpenForUse(r.TID, fd) {
			return nil, unix.EBADF
		}
		return workspace.Descriptor(r, fd)
	}
}

// atOrHeld is for the calls in which a null path means the descriptor itself.
func (r *request) atOrHeld(t target, flags int) finder {
	switch {
	case t.address != 0 || t.dir == here:
		return r.at(t, flags)
	case flags != 0:
		return func() (*workspace.Entry, error) { return nil, unix.EINVAL }
	}
	return r.held(t.dir)
}
