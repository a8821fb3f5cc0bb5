// Package spawn starts a supervisor process.
//
// It imports almost nothing, so Go initialises it before the large libraries.
// That lets a supervisor start up while the front is still doing so.
package spawn

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// SupervisorName is the argv[0] by which a supervisor knows itself.
const SupervisorName = "lena-exec: supervisor"

// Capabilities is a set of the first 32 capabilities.
type Capabilities uint32

const (
	capChown, capDacOverride, capFowner = 0, 1, 3

	// Ownership lets root work in another user's checkout and unpack an archive.
	Ownership Capabilities = 1<<capDacOverride | 1<<capFowner | 1<<capChown
	// Search lets root enter a directory that is closed to it.
	Search Capabilities = 1 << capDacOverride
)

// OnOwnThread runs work, in the background, on a thread that then ends, so that
// whatever restrictions work puts on it go to its children and nowhere else.
func OnOwnThread(work func()) {
	go func() {
		runtime.LockOSThread()
		if syscall.Gettid() != syscall.Getpid() {
			work() // still locked afterwards, so Go discards the thread
			return
		}
		// The main thread it would only park. Hold it until work has another.
		defer runtime.UnlockOSThread()
		moved := make(chan struct{})
		OnOwnThread(func() { close(moved); work() })
		<-moved
	}()
}

// Restrict sets no-new-privs on the calling thread, and drops all capabilities
// but keep. That is final even for root: an exec then gains nothing.
func Restrict(keep Capabilities) error {
	const setNoNewPrivs, version3 = 38, 0x20080522
	header := struct{ version, pid uint32 }{version: version3}
	var sets [2]struct{ effective, permitted, inheritable uint32 }
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, setNoNewPrivs, 1, 0, 0, 0, 0)
	if errno == 0 {
		_, _, errno = syscall.RawSyscall(
			syscall.SYS_CAPGET,
			uintptr(unsafe.Pointer(&header)),
			uintptr(unsafe.Pointer(&sets)),
			0,
		)
	}
	if errno == 0 {
		kept := sets[0].permitted & uint32(keep)
		clear(sets[:])
		sets[0].effective, sets[0].permitted = kept, kept
		_, _, errno = syscall.RawSyscall(
			syscall.SYS_CAPSET,
			uintptr(unsafe.Pointer(&header)),
			uintptr(unsafe.Pointer(&sets)),
			0,
		)
	}
	if errno != 0 {
		return os.NewSyscallError("dropping privileges", errno)
	}
	return nil
}

// Supervisor is a started process that waits for a job.
type Supervisor struct {
	PID  int
	Conn int // a socket, whose other end follows the supervisor's stdio
	Err  error
}

// Start starts a supervisor in dir, or if that is empty in the current
// directory. Enter runs first, on the thread that forks it.
func Start(stdio [3]uintptr, dir string, enter func() error) Supervisor {
	started := make(chan Supervisor)
	OnOwnThread(func() { started <- fork(stdio, dir, enter) })
	return <-started
}

func fork(stdio [3]uintptr, dir string, enter func() error) Supervisor {
	if err := Restrict(Ownership); err != nil {
		return Supervisor{Err: err}
	}
	if err := enter(); err != nil {
		return Supervisor{Err: err}
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return Supervisor{Err: err}
	}
	defer syscall.Close(pair[1])
	// While the command is being forked one processor is held, and a collection would wait for it.
	const maxProcessors = 9
	env := []string{"GOGC=off", "GOMAXPROCS=" + string(rune('0'+min(runtime.NumCPU()+1, maxProcessors)))}
	pid, err := syscall.ForkExec("/proc/self/exe", []string{SupervisorName}, &syscall.ProcAttr{
		Dir: dir, Env: env, Files: append(stdio[:], uintptr(pair[1])),
		// A group that has no number in this PID namespace can only be inherited.
		Sys: &syscall.SysProcAttr{Setpgid: syscall.Getpgrp() != 0},
	})
	if err != nil {
		_ = syscall.Close(pair[0])
	}
	return Supervisor{pid, pair[0], err}
}
