package proc

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// OnOwnThread runs work on a thread that ends afterwards. Seccomp, Landlock and
// capabilities apply to one thread, so whatever work gives up is lost to the
// children that it forks, and not to the rest of this process.
func OnOwnThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			GrowStack()
			done <- work()
			return // Go ends a thread whose goroutine returns while it is locked
		}
		// Go never ends the main thread. While we hold it, a second try gets another.
		err := OnOwnThread(work)
		runtime.UnlockOSThread()
		done <- err
	}()
	return <-done
}

// Capabilities is a set of the first 32 capabilities.
type Capabilities uint32

const (
	// OwnershipCaps let root work in another user's checkout, and unpack an archive.
	// Without CAP_FSETID, chmod would drop the setgid bit of another group's directory.
	OwnershipCaps Capabilities = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_CHOWN | 1<<unix.CAP_FSETID
	// SearchCaps let root enter a directory that is closed to it.
	SearchCaps Capabilities = 1 << unix.CAP_DAC_OVERRIDE
)

// DropPrivileges sets no-new-privs on the calling thread, and drops all
// capabilities but keep. That is final even for root: an exec then gains nothing.
func DropPrivileges(keep Capabilities) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("dropping privileges", err)
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return os.NewSyscallError("dropping privileges", err)
	}
	kept := held[0].Permitted & uint32(keep)
	wanted := [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return os.NewSyscallError("dropping privileges", unix.Capset(&header, &wanted[0]))
}

// WakePromptly ties the goroutine to its thread, and has the scheduler run that as soon as it is
// woken. Until the broker has received a trapped call, a signal can fail the call with EINTR.
// From Linux 6.12 a short time slice, which needs no privilege, lets a thread go ahead of others.
func WakePromptly() {
	const shortestSlice = 100_000 // nanoseconds
	runtime.LockOSThread()
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime, attr.Flags = shortestSlice, unix.SCHED_FLAG_RESET_ON_FORK
		_ = unix.SchedSetAttr(0, attr, 0)
	}
}
