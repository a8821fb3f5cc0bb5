package seccomp

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Install puts the calling thread, and all that it starts, under the filter.
// The thread must have no-new-privs set.
func Install() (*Listener, error) { return Additions{}.Install() }

// Install is the function of that name, for a filter with these additions.
func (a Additions) Install() (*Listener, error) {
	code := a.program(runtime.GOARCH)
	program := unix.SockFprog{
		Len:    uint16(len(code) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0])),
	}
	// Once received, a call must not be interrupted: the broker may have acted already.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	fd, _, errno := unix.RawSyscall(unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return nil, explainRefusal(errno)
	}
	return &Listener{fd: int(fd)}, nil
}

// explainRefusal says why the kernel gave no listener, and what cures that.
func explainRefusal(errno unix.Errno) error {
	switch {
	case errno == unix.EBUSY:
		return fmt.Errorf("another seccomp listener is installed already (%w); run lena-exec outside the sandbox "+
			"or runtime that holds it; on WSL, set networkingMode=nat in .wslconfig and run `wsl --shutdown`", errno)
	case errno == unix.EINVAL && hasListeners():
		// There is no safe way round. A caller that has left may reuse the memory into which the broker
		// writes a result, and a restarted call cannot be told from a new one with the same arguments.
		return errors.New("the kernel's seccomp lacks WAIT_KILLABLE_RECV, so a signal could have a change made twice; " +
			"use Linux 5.19 or later: in place of RHEL 9's kernel, which OpenShift nodes run too, that of RHEL 10")
	}
	return fmt.Errorf("the kernel refused a seccomp listener (%w); use Linux 5.19 or later, and not gVisor", errno)
}

// hasListeners installs nothing: the kernel checks the flags, and then misses the program.
func hasListeners() bool {
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0)
	return errno == unix.EFAULT
}

// HandOverOnOneCPU makes round trips faster, from Linux 6.6. The thread that
// installed the filter must not call it: it would wait for itself.
func (l *Listener) HandOverOnOneCPU() {
	_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(l.fd),
		unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}
