package broker

import (
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// aimAt serves a call that signals or adjusts the process or thread pid. The
// target is in a register, so the kernel may go on to run the call: a pid would
// have to be reused within microseconds to mislead that.
func (r *request) aimAt(pid int) error {
	if pid == r.TID {
		return errContinue
	}
	if _, err := r.reach(seccomp.Name(r.Nr), pid); err != nil {
		return err
	}
	return errContinue
}

func (r *request) aimAtFirstArgument() error { return r.aimAt(r.Int(0)) }

// signalThread serves tgkill, with which Go's runtime signals its own threads all the time.
func (r *request) signalThread() error {
	pid := r.Int(0)
	if isOwnProcess := unix.Tgkill(pid, r.TID, 0) == nil; isOwnProcess {
		return errContinue
	}
	return r.signalOne(pid, r.Int(2), noInfo)
}

// noInfo says that no argument of a call points to a siginfo.
const noInfo = -1

// signalOne serves the calls that signal one process, or a thread of it.
func (r *request) signalOne(pid, signal, infoAt int) error {
	if pid == r.TID {
		return errContinue
	}
	if signal == 0 && pid > 0 {
		// Programs ask this of their parent, to learn whether they have been orphaned.
		if err := unix.Kill(pid, 0); err != nil || pid == unix.Getpid() {
			return err
		}
	}
	local, err := r.reach(seccomp.Name(r.Nr), pid)
	switch {
	case err != nil:
		return err
	case local:
		return errContinue // so that the signal names its true sender
	}
	// The command's own Landlock domain ends at its sandbox, so the broker makes the call.
	var info [128]byte
	args := r.Args
	if infoAt != noInfo {
		if err := r.Read(args[infoAt], info[:]); err != nil {
			return err
		}
	}
	var errno unix.Errno
	if infoAt == 2 {
		_, _, errno = unix.Syscall(uintptr(r.Nr), uintptr(args[0]), uintptr(args[1]), uintptr(unsafe.Pointer(&info)))
	} else { // the calls without a siginfo ignore a fourth argument
		_, _, errno = unix.Syscall6(uintptr(r.Nr),
			uintptr(args[0]), uintptr(args[1]), uintptr(args[2]), uintptr(unsafe.Pointer(&info)), 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// setSignalOwner serves F_SETOWN, which names who gets a descriptor's signals.
func (r *request) setSignalOwner() error {
	if r.Int(2) == 0 {
		return errContinue // nobody
	}
	return r.aimAt(r.Int(2))
}

// setPriority serves setpriority and ioprio_set. Unless their first argument is
// oneProcess, they aim at a whole group or user, which would include the agent.
func (r *request) setPriority(oneProcess int) error {
	if r.Int(0) != oneProcess {
		return r.aimAt(-1)
	}
	return r.aimAt(r.Int(1))
}

// reach fails unless pid is one of this workspace's commands. Local says that it is in this very sandbox.
func (r *request) reach(op string, pid int) (local bool, err error) {
	if pid > 0 {
		relation, local := r.broker.Registry.Place(pid)
		if relation == workspace.Sibling {
			return local, nil
		} else if unix.Kill(pid, 0) == unix.ESRCH {
			return false, unix.ESRCH
		}
	}
	r.refuse(rules.Finding{
		Rule: rules.Syscall, Op: "signal", Target: strconv.Itoa(pid),
		What: op + ": process " + strconv.Itoa(pid) + " is not one of this workspace's commands",
		Hint: "aim only at processes that you started, and with no wider grants than this call has",
	})
	return false, unix.EPERM
}

func (r *request) kill(pid int, signal unix.Signal) error {
	if pid <= 0 {
		return r.killMany(pid, signal)
	}
	return r.signalOne(pid, int(signal), noInfo)
}

// signalByDescriptor sends the signal itself: another thread could swap the descriptor.
func (r *request) signalByDescriptor() error {
	info := proc.Read(r.TID, "fdinfo/"+strconv.Itoa(r.Int(0)))
	pid, alive := proc.Field(info, "Pid", 10)
	switch _, isPidfd := proc.Field(info, "flags", 8); {
	case !isPidfd:
		return unix.EBADF
	case r.Args[2] != 0 || r.Int(3) != 0:
		return unix.EINVAL
	case !alive || pid == 0:
		return unix.ESRCH
	}
	if _, err := r.reach("kill", int(pid)); err != nil {
		return err
	}
	return unix.Kill(int(pid), unix.Signal(r.Int(1)))
}
