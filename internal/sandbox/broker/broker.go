// Package broker answers the system calls that the filter traps. It copies a
// call's arguments, resolves them to descriptors, judges those objects and acts
// on them itself, so nothing that a command changes meanwhile can mislead it.
package broker

import (
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/sockets"
	"lena-exec/rules"
	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// Config is a sandbox's policy, and what the supervisor does for the broker.
type Config struct {
	Paths    *workspace.Policy
	StateDir string // shared by the calls on this workspace
	Network  egress.Spec
	HostEnv  []string // the operator's environment, for an upstream proxy
	Rules    rules.Config
	FileSize int64 // zero is no limit
	Group    int   // the process group of the caller, in which the command starts
	Registry *proc.Registry
	Tally    *audit.Tally

	// Watch, if set, is told of each change to a file.
	Watch Watcher
	// Refused is told of each thing that the broker stops.
	Refused func(rules.Finding)
	// Approved reports whether a person has allowed what a rule asks about.
	// If not, it may put the way to get that into the finding's hint.
	Approved func(finding *rules.Finding, argv []string, cwd string) bool
	// Starting is called before each program starts.
	Starting func(program string)
	// Nested returns a connection for a lena-exec inside the sandbox.
	Nested func(caller int, asShell bool) (int, error)
	// Blind is called if the kernel lets the broker read no command's memory.
	Blind func()
}

// Broker serves one sandbox.
type Broker struct {
	Config
	streams [3]stream

	launch      atomic.Pointer[func(pid int) error]
	sighted     atomic.Bool  // a caller's memory has been read
	lookingUp   atomic.Int64 // the thread that last read the accounts
	served      atomic.Int64
	claimedTemp atomic.Bool
	network     func() *sockets.Broker
	networked   atomic.Bool

	terminals  terminals
	drafts     drafts
	newSecrets newSecrets
	ipc        ipcObjects
	blocked    atomic.Int32
}

// New returns a broker for a command that gets this process's stdio.
func New(config Config) *Broker {
	b := &Broker{Config: config}
	for fd := range b.streams {
		b.streams[fd] = streamAt(fd)
	}
	b.network = sync.OnceValue(func() *sockets.Broker {
		b.networked.Store(true)
		return sockets.New(b.Network, b.HostEnv, socketHost{b})
	})
	return b
}

// ExpectLaunch says that the next exec is the supervisor's own start of the
// command, which has been judged. Prepare runs while that exec waits.
func (b *Broker) ExpectLaunch(prepare func(pid int) error) { b.launch.Store(&prepare) }

// Serve answers calls until no process is left to make any.
func (b *Broker) Serve(listener *seccomp.Listener) {
	// A short command is over before more threads would pay for themselves.
	const callsBeforeMoreWorkers, maxWorkers = 64, 8
	proc.GrowStack()
	listener.HandOverOnOneCPU()
	for {
		call, err := listener.Receive()
		if err != nil {
			return
		}
		if b.served.Add(1) == callsBeforeMoreWorkers {
			for range min(max(runtime.NumCPU(), 2), maxWorkers) - 1 {
				go b.Serve(listener)
			}
		}
		r := &request{Call: call, broker: b, refusals: b.commitClosedDrafts()}
		r.finish(r.dispatch(seccomp.Name(call.Nr)))
	}
}

// Finish completes what commands left under way. Call it when all have gone.
func (b *Broker) Finish() {
	b.CommitDrafts()
	if b.networked.Load() {
		b.network().Drain()
	}
	if b.claimedTemp.Load() {
		b.Paths.ForgetLostClaims()
	}
}

const here = unix.AT_FDCWD

// dispatch brings each call's older forms to its newest.
func (r *request) dispatch(name string) error {
	a, n := r.Args, r.Int
	switch name {
	case "openat":
		return r.open(target{n(0), a[1]}, n(2), uint32(a[3]))
	case "open":
		return r.open(target{here, a[0]}, n(1), uint32(a[2]))
	case "creat":
		return r.open(target{here, a[0]}, unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, uint32(a[1]))
	case "execve":
		return r.exec(target{here, a[0]}, a[1], 0)
	case "execveat":
		return r.exec(target{n(0), a[1]}, a[2], n(4))
	case "access":
		return r.access(target{here, a[0]}, n(1), 0)
	case "faccessat":
		return r.access(target{n(0), a[1]}, n(2), 0)
	case "faccessat2":
		return r.access(target{n(0), a[1]}, n(2), n(3))
	case "mkdir":
		return r.mkdir(target{here, a[0]}, uint32(a[1]))
	case "mkdirat":
		return r.mkdir(target{n(0), a[1]}, uint32(a[2]))
	case "mknod":
		return r.mknod(target{here, a[0]}, uint32(uint16(a[1])))
	case "mknodat":
		return r.mknod(target{n(0), a[1]}, uint32(uint16(a[2])))
	case "symlink":
		return r.symlink(a[0], target{here, a[1]})
	case "symlinkat":
		return r.symlink(a[0], target{n(1), a[2]})
	case "link":
		return r.link(target{here, a[0]}, target{here, a[1]}, 0)
	case "linkat":
		return r.link(target{n(0), a[1]}, target{n(2), a[3]}, n(4))
	case "rename":
		return r.rename(target{here, a[0]}, target{here, a[1]}, 0)
	case "renameat":
		return r.rename(target{n(0), a[1]}, target{n(2), a[3]}, 0)
	case "renameat2":
		return r.rename(target{n(0), a[1]}, target{n(2), a[3]}, uint(uint32(a[4])))
	case "unlink":
		return r.unlink(target{here, a[0]}, 0)
	case "rmdir":
		return r.unlink(target{here, a[0]}, unix.AT_REMOVEDIR)
	case "unlinkat":
		return r.unlink(target{n(0), a[1]}, n(2))
	}
	return r.dispatchAttributes(name)
}

func (r *request) dispatchAttributes(name string) error {
	a, n := r.Args, r.Int
	named, link, held := r.at(target{here, a[0]}, 0), r.at(target{here, a[0]}, unix.AT_SYMLINK_NOFOLLOW), r.held(n(0))
	switch name {
	case "chmod":
		return r.chmod(named, uint32(a[1]))
	case "fchmod":
		return r.chmod(held, uint32(a[1]))
	case "fchmodat":
		return r.chmod(r.at(target{n(0), a[1]}, 0), uint32(a[2]))
	case "fchmodat2":
		return r.chmod(r.at(target{n(0), a[1]}, n(3)), uint32(a[2]))
	case "chown":
		return r.chown(named, n(1), n(2))
	case "lchown":
		return r.chown(link, n(1), n(2))
	case "fchown":
		return r.chown(held, n(1), n(2))
	case "fchownat":
		return r.chown(r.at(target{n(0), a[1]}, n(4)), n(2), n(3))
	case "utime":
		return r.setTimes(named, a[1], seconds)
	case "utimes":
		return r.setTimes(named, a[1], microseconds)
	case "futimesat":
		return r.setTimes(r.atOrHeld(target{n(0), a[1]}, 0), a[2], microseconds)
	case "utimensat":
		return r.setTimes(r.atOrHeld(target{n(0), a[1]}, n(3)), a[2], nanoseconds)
	case "truncate":
		return r.truncate(named, int64(a[1]))
	case "setxattr":
		return r.setAttribute(named)
	case "lsetxattr":
		return r.setAttribute(link)
	case "fsetxattr":
		return r.setAttribute(held)
	case "removexattr":
		return r.removeAttribute(named)
	case "lremovexattr":
		return r.removeAttribute(link)
	case "fremovexattr":
		return r.removeAttribute(held)
	}
	return r.dispatchByTable(name)
}

func (r *request) dispatchByTable(name string) error {
	row := seccomp.Lookup(name, r.Args)
	switch {
	case row.Action == seccomp.Allow:
		return errContinue
	case row.Action == seccomp.Answer && row.Errno == 0:
		return nil
	case row.Action != seccomp.Broker:
		// Other errnos say "not supported", which programs take in their stride.
		if row.Errno == unix.EPERM || row.Errno == unix.EACCES {
			r.refuse(rules.Finding{
				Rule: rules.Syscall, Op: "syscall", Target: name,
				What: "the system call " + name + ": " + row.Reason,
				Hint: "do without it, or ask the operator to run this outside",
			})
		}
		return row.Errno
	case row.Socket:
		r.broker.network().Handle(r.Call)
		return errAnswered
	}
	switch name {
	case "ioctl":
		return r.openPeerTerminal(r.Int(0), r.Int(2))
	case "prctl":
		fd, err := r.broker.Nested(r.Process(), r.Args[1] != 0)
		return r.give(fd, err, unix.O_CLOEXEC)
	case "shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl":
		return r.systemV(name)
	}
	return r.aimAtProcess(name)
}
