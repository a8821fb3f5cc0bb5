package broker

import (
	"sync"

	"golang.org/x/sys/unix"

	"lena-exec/rules"
	"lena-exec/seccomp"
)

// A handler serves one system call. It returns nil for success, an errno,
// errContinue or errAnswered.
type handler func(*request) error

// dispatch serves a trapped call. One that nothing here knows fails with ENOSYS.
func (r *request) dispatch() error {
	name := seccomp.Name(r.Nr)
	// Most calls are these, and the table brokers every form of them that the filter traps.
	if serve, found := fileHandlers()[name]; found {
		return serve(r)
	}
	return r.follow(name, seccomp.Lookup(name, r.Args))
}

// follow does what a call's row in the table says.
func (r *request) follow(name string, row seccomp.Row) error {
	switch row.Action {
	case seccomp.Allow:
		if serve := lookHandler(name); serve != nil {
			return serve(r)
		}
		return errContinue // too new for the compiler of filters
	case seccomp.Answer, seccomp.Refuse:
		return r.answer(name, row)
	case seccomp.Broker:
		if row.Socket {
			r.broker.network().Handle(r.Call)
			return errAnswered
		}
		if serve := otherHandler(name, r.Args); serve != nil {
			return serve(r)
		}
	}
	return unix.ENOSYS
}

func (r *request) answer(name string, row seccomp.Row) error {
	if row.Action == seccomp.Answer && row.Errno == 0 {
		return nil
	}
	// Other errnos say "not supported", which programs take in their stride.
	if row.Errno == unix.EPERM {
		r.refuse(rules.Finding{
			Rule: rules.Syscall, Op: "syscall", Target: name,
			What:  "the system call " + name + ": " + row.Reason,
			Hint:  "do without it, or ask the operator to run this outside",
			Quiet: name == "bpf" && r.program() == "dlv", // which tries it at each start
		})
	}
	return row.Errno
}

// pathArg is the path in argument i, which starts from the working directory.
func (r *request) pathArg(i int) target { return target{here, r.Args[i]} }

// atArgs is the directory in argument i with the path in the next.
func (r *request) atArgs(i int) target { return target{r.Int(i), r.Args[i+1]} }

// modeArg is the mode in argument i, of which the kernel takes 16 bits.
func (r *request) modeArg(i int) uint32 { return uint32(uint16(r.Args[i])) }

// The three ways in which a first argument names an object: as in chown, lchown and fchown.
func (r *request) byPath() finder       { return r.at(r.pathArg(0), 0) }
func (r *request) byLink() finder       { return r.at(r.pathArg(0), unix.AT_SYMLINK_NOFOLLOW) }
func (r *request) byDescriptor() finder { return r.held(r.Int(0)) }

// fileHandlers bring each call's older forms to its newest. They go by name,
// since the numbers differ between architectures, and arm64 lacks the old forms.
var fileHandlers = sync.OnceValue(func() map[string]handler {
	const creatFlags = unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC
	return map[string]handler{
		"openat": func(r *request) error { return r.openOrBorrow(r.atArgs(0), r.Int(2), r.modeArg(3)) },
		"open":   func(r *request) error { return r.openOrBorrow(r.pathArg(0), r.Int(1), r.modeArg(2)) },
		"creat":  func(r *request) error { return r.open(r.pathArg(0), creatFlags, r.modeArg(1)) },

		"execve":   func(r *request) error { return r.exec(r.pathArg(0), r.Args[1], 0) },
		"execveat": func(r *request) error { return r.exec(r.atArgs(0), r.Args[2], r.Int(4)) },

		"access":     func(r *request) error { return r.access(r.pathArg(0), r.Int(1), 0) },
		"faccessat":  func(r *request) error { return r.access(r.atArgs(0), r.Int(2), 0) },
		"faccessat2": func(r *request) error { return r.access(r.atArgs(0), r.Int(2), r.Int(3)) },

		"mkdir":     func(r *request) error { return r.mkdir(r.pathArg(0), r.modeArg(1)) },
		"mkdirat":   func(r *request) error { return r.mkdir(r.atArgs(0), r.modeArg(2)) },
		"mknod":     func(r *request) error { return r.mknod(r.pathArg(0), r.modeArg(1)) },
		"mknodat":   func(r *request) error { return r.mknod(r.atArgs(0), r.modeArg(2)) },
		"symlink":   func(r *request) error { return r.symlink(r.Args[0], r.pathArg(1)) },
		"symlinkat": func(r *request) error { return r.symlink(r.Args[0], r.atArgs(1)) },
		"link":      func(r *request) error { return r.link(r.pathArg(0), r.pathArg(1), 0) },
		"linkat":    func(r *request) error { return r.link(r.atArgs(0), r.atArgs(2), r.Int(4)) },
		"rename":    func(r *request) error { return r.rename(r.pathArg(0), r.pathArg(1), 0) },
		"renameat":  func(r *request) error { return r.rename(r.atArgs(0), r.atArgs(2), 0) },
		"renameat2": func(r *request) error { return r.rename(r.atArgs(0), r.atArgs(2), r.Int(4)) },
		"unlink":    func(r *request) error { return r.unlink(r.pathArg(0), 0) },
		"rmdir":     func(r *request) error { return r.unlink(r.pathArg(0), unix.AT_REMOVEDIR) },
		"unlinkat":  func(r *request) error { return r.unlink(r.atArgs(0), r.Int(2)) },

		"chmod":     func(r *request) error { return r.chmod(r.byPath(), r.modeArg(1)) },
		"fchmod":    func(r *request) error { return r.chmod(r.byDescriptor(), r.modeArg(1)) },
		"fchmodat":  func(r *request) error { return r.chmod(r.at(r.atArgs(0), 0), r.modeArg(2)) },
		"fchmodat2": func(r *request) error { return r.chmod(r.at(r.atArgs(0), r.Int(3)), r.modeArg(2)) },
		"chown":     func(r *request) error { return r.chown(r.byPath(), r.Int(1), r.Int(2)) },
		"lchown":    func(r *request) error { return r.chown(r.byLink(), r.Int(1), r.Int(2)) },
		"fchown":    func(r *request) error { return r.chown(r.byDescriptor(), r.Int(1), r.Int(2)) },
		"fchownat":  func(r *request) error { return r.chown(r.at(r.atArgs(0), r.Int(4)), r.Int(2), r.Int(3)) },
		"truncate":  func(r *request) error { return r.truncate(r.byPath(), int64(r.Args[1])) },

		"utime":     func(r *request) error { return r.setTimes(r.byPath(), r.Args[1], seconds) },
		"utimes":    func(r *request) error { return r.setTimes(r.byPath(), r.Args[1], microseconds) },
		"futimesat": func(r *request) error { return r.setTimes(r.atOrHeld(r.atArgs(0), 0), r.Args[2], microseconds) },
		"utimensat": func(r *request) error {
			return r.setTimes(r.atOrHeld(r.atArgs(0), r.Int(3)), r.Args[2], nanoseconds)
		},

		"setxattr":     func(r *request) error { return r.setAttribute(r.byPath()) },
		"lsetxattr":    func(r *request) error { return r.setAttribute(r.byLink()) },
		"fsetxattr":    func(r *request) error { return r.setAttribute(r.byDescriptor()) },
		"removexattr":  func(r *request) error { return r.removeAttribute(r.byPath()) },
		"lremovexattr": func(r *request) error { return r.removeAttribute(r.byLink()) },
		"fremovexattr": func(r *request) error { return r.removeAttribute(r.byDescriptor()) },
	}
})

// otherHandler returns the handler of a brokered call that is about neither a
// path nor a socket, or nil if it has none.
func otherHandler(name string, args [6]uint64) handler {
	const ioprioWhoProcess = 1
	switch name {
	case "kill":
		return func(r *request) error { return r.kill(r.Int(0), unix.Signal(r.Int(1))) }
	case "tgkill":
		return (*request).signalThread
	case "pidfd_send_signal":
		return (*request).signalByDescriptor
	case "tkill":
		return func(r *request) error { return r.signalOne(r.Int(0), r.Int(1), noInfo) }
	case "rt_sigqueueinfo":
		return func(r *request) error { return r.signalOne(r.Int(0), r.Int(1), 2) }
	case "rt_tgsigqueueinfo":
		return func(r *request) error { return r.signalOne(r.Int(0), r.Int(2), 3) }
	case "ptrace":
		return (*request).trace
	case "process_vm_readv", "process_vm_writev":
		return (*request).copyMemory
	case "prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler":
		return (*request).aimAtFirstArgument
	case "setpriority":
		return func(r *request) error { return r.setPriority(unix.PRIO_PROCESS) }
	case "ioprio_set":
		return func(r *request) error { return r.setPriority(ioprioWhoProcess) }
	case "shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl":
		return (*request).systemV
	}
	// Each of these calls has many operations, and a handler serves only one.
	switch {
	case name == "fcntl" && uint32(args[1]) == unix.F_SETOWN:
		return (*request).setSignalOwner
	case name == "ioctl" && uint32(args[1]) == unix.TIOCGPTPEER:
		return func(r *request) error { return r.openPeerTerminal(r.Int(0), r.Int(2)) }
	case name == "prctl" && uint32(args[0]) == seccomp.NestedRequest:
		return (*request).connectNested
	}
	return nil
}

// connectNested gives a lena-exec inside the sandbox its connection to the supervisor.
func (r *request) connectNested() error {
	asShell := r.Args[1] != 0
	fd, err := r.broker.Nested(r.Process(), asShell)
	return r.give(fd, err, unix.O_CLOEXEC)
}
