package broker

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// A handler returns nil for success, an errno, or one of these.
var (
	errContinue = errors.New("let the kernel run the call")
	errAnswered = errors.New("the call has its reply, or will get it elsewhere")
)

// request is one trapped call while it is being served.
type request struct {
	*seccomp.Call
	broker      *Broker
	result      int
	status      string // /proc/TID/status, once it has been needed
	namesLocked bool
	// refusals wait until no lock is held: telling of them can block on stderr.
	refusals []rules.Finding
}

func (r *request) tell() {
	for _, refusal := range r.refusals {
		r.broker.Refused(refusal)
	}
}

func (r *request) finish(err error) {
	r.tell()
	switch {
	case err == nil:
		r.Return(r.result)
	case errors.Is(err, errContinue):
		r.Continue()
	case !errors.Is(err, errAnswered):
		r.Fail(err)
	}
}

// give makes fd, which it closes, the call's result.
func (r *request) give(fd int, err error, flags int) error {
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return r.install(fd, flags)
}

func (r *request) install(fd, flags int) (err error) {
	r.result, err = r.Install(fd, flags&unix.O_CLOEXEC != 0)
	if errors.Is(err, unix.EBADF) { // how ADDFD reports that the caller has no descriptor left
		return unix.EMFILE
	}
	return err
}

func (r *request) statusField(key string, base int) uint64 {
	if r.status == "" {
		r.status = proc.Read(r.TID, "status")
	}
	value, _ := proc.Field(r.status, key, base)
	return value
}

func (r *request) Thread() int  { return r.TID }
func (r *request) Process() int { return int(r.statusField("Tgid", 10)) }

func (r *request) Relation(pid int) workspace.Relation {
	if pid == r.TID || pid == r.Process() {
		return workspace.Self
	}
	relation, _ := r.broker.Registry.Place(pid)
	return relation
}

func (r *request) umask() uint32 {
	if mask := r.statusField("Umask", 8); r.status != "" {
		return uint32(mask)
	}
	return 0o077
}

// masked applies the caller's umask to the mode of a new entry of dir, unless
// a default ACL there takes its place. The supervisor's own umask is zero.
func (r *request) masked(mode uint32, dir int) uint32 {
	mode &= 0o7777
	mask := r.umask()
	if mode&mask == 0 || hasDefaultACL(dir) {
		return mode
	}
	return mode &^ mask
}

func hasDefaultACL(dir int) bool {
	size, err := unix.Getxattr(ownDescriptor(dir), "system.posix_acl_default", nil)
	return err == nil && size > 0
}

// ownDescriptor returns a path that leads to what one of the broker's descriptors holds.
func ownDescriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// target is a path argument: a string in the caller's memory, and the
// descriptor from which a relative path starts.
type target struct {
	dir     int
	address uint64
}

func (r *request) path(address uint64) (string, error) {
	text, err := r.String(address, unix.PathMax)
	if b := r.broker; err == nil {
		b.sighted.Store(true)
	} else if (errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS)) && !b.sighted.Load() {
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
		if flags, open := proc.Field(
			proc.Read(r.TID, "fdinfo/"+strconv.Itoa(fd)),
			"flags",
			8,
		); !open ||
			flags&unix.O_PATH != 0 {
			return nil, unix.EBADF
		}
		return workspace.Descriptor(r, fd)
	}
}

func (r *request) atOrHeld(t target, flags int) finder {
	switch {
	case t.address != 0 || t.dir == here:
		return r.at(t, flags)
	case flags != 0:
		return func() (*workspace.Entry, error) { return nil, unix.EINVAL }
	}
	return r.held(t.dir)
}

// permit judges an access that is about to be made on the caller's behalf.
func (r *request) permit(op string, access workspace.Access, e *workspace.Entry) error {
	if denial := r.broker.Paths.Decide(workspace.Process, access, e); denial != nil {
		return r.deny(op, denial)
	}
	return r.stillWaiting()
}

// stillWaiting keeps the broker from acting on what it read of a reused pid.
func (r *request) stillWaiting() error {
	if !r.Pending() {
		return errAnswered
	}
	return nil
}

// deny notes what the path policy has refused, and returns the errno for it.
func (r *request) deny(op string, denial *workspace.Denial) error {
	r.refuse(r.broker.pathRefusal(op, denial))
	return unix.EACCES
}

func (b *Broker) pathRefusal(op string, denial *workspace.Denial) rules.Finding {
	refusal := rules.FromDenial(op, denial)
	refusal.What = op + ": " + strings.TrimPrefix(denial.Path, b.Paths.Root()+"/") + " " + denial.Why
	return refusal
}

// refuse notes a refusal, for the log and the caller's stderr.
func (r *request) refuse(refusal rules.Finding) {
	refusal.Decision, refusal.Program = rules.Deny, r.program()
	r.refusals = append(r.refusals, refusal)
}

func (r *request) program() string { return programOf(r.TID) }

func programOf(tid int) string { return strings.TrimSuffix(proc.Read(tid, "comm"), "\n") }
