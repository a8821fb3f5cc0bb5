package proc

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// A command runs in its caller's process group, beside the front. A signal to
// that group reaches it directly, while one to the front alone must be passed on,
// and the kernel does not tell the front which of the two it got. So a third
// process, the witness, waits in the group with all signals blocked: if it holds
// the signal too, the whole group had it. The kernel signals a group's newest
// members first, so the witness has the signal by the time that the front does.

// witnessMemory is all that the witness writes to: a set of signals, and a timeout of zero.
var witnessMemory [3]uint64 //nolint:unused // the assembly uses it

// cloneWitness returns a pid, or minus an errno. The new process shares this one's
// memory, so starting it costs as little as a thread. It closes every descriptor but
// socket. Then, for each set of signals that it reads there, it takes one of them
// if that is pending, and writes back the result. It ends when the socket does.
func cloneWitness(flags, socket uintptr) int

// StartWitness starts a witness in a process group, or for 0 in this process's own.
// It has no exit signal, so only a wait with WALL sees it.
func StartWitness(socket, group int) (pid int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	all.Val[0] = ^uint64(0)
	// It must never run a handler: it has no stack of its own.
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, err
	}
	pid = cloneWitness(unix.CLONE_VM|unix.CLONE_FS, uintptr(socket))
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if pid < 0 {
		return 0, unix.Errno(-pid)
	}
	if group != 0 {
		_ = unix.Setpgid(pid, group)
	}
	return pid, nil
}

// IsWitness reports whether a process is the witness of a supervisor on this workspace.
func (r *Registry) IsWitness(p Process) bool {
	return p.NoExitSignal && r.IsLenaExec(p.Parent) && !IsConfined(Read(p.PID, "status"))
}

// Witness is the front's connection to one.
type Witness struct {
	Socket int
	silent bool
}

// Had reports whether the witness has got the signal since it was last asked.
// With no answer it says no, since a signal is better doubled than lost.
func (w *Witness) Had(signal unix.Signal) bool {
	const patience = 2000 // milliseconds; someone may have stopped it
	if w.silent {
		return false
	}
	message := binary.NativeEndian.AppendUint64(nil, 1<<(signal-1))
	err := unix.Send(w.Socket, message, unix.MSG_NOSIGNAL)
	ready := 0
	for again := err == nil; again; again = err == unix.EINTR {
		ready, err = unix.Poll([]unix.PollFd{{Fd: int32(w.Socket), Events: unix.POLLIN}}, patience)
	}
	if w.silent = ready != 1; w.silent { // a late answer would be taken for the next
		return false
	}
	n, _ := unix.Read(w.Socket, message)
	return n == len(message) && binary.NativeEndian.Uint64(message) == uint64(signal)
}
