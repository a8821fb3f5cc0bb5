package proc

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// Capabilities is a set of the first 32 capabilities.
type Capabilities uint32

const (
	capChown, capDacOverride, capFowner = 0, 1, 3

	// OwnershipCaps lets root work in another user's checkout and unpack an archive.
	OwnershipCaps Capabilities = 1<<capDacOverride | 1<<capFowner | 1<<capChown
	// SearchCaps lets root enter a directory that is closed to it.
	SearchCaps Capabilities = 1 << capDacOverride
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

// DropPrivileges sets no-new-privs on the calling thread, and drops all capabilities
// but keep. That is final even for root: an exec then gains nothing.
func DropPrivileges(keep Capabilities) error {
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
