package seccomp

import (
	"errors"
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listener receives the calls that a filter traps.
type Listener struct{ fd int }

// notification is struct seccomp_notif.
type notification struct {
	id         uint64
	tid, flags uint32
	nr         int32
	arch       uint32
	ip         uint64
	args       [6]uint64
}

// Receive waits for the next call. It returns io.EOF once no process is left
// under the filter, on kernels that say so; on others it waits for ever.
func (l *Listener) Receive() (*Call, error) {
	for {
		var n notification
		_, errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
		switch {
		case errno == 0:
			return &Call{listener: l, id: n.id, TID: int(n.tid), Nr: int(n.nr), Args: n.args}, nil
		case errno != unix.ENOENT: // ENOENT: a signal took the call back
			return nil, errno
		case l.deserted():
			return nil, io.EOF
		}
	}
}

func (l *Listener) deserted() bool {
	fds := []unix.PollFd{{Fd: int32(l.fd)}}
	_, err := unix.Poll(fds, 0)
	return err == nil && fds[0].Revents&unix.POLLHUP != 0
}

func (l *Listener) ioctl(request uintptr, arg unsafe.Pointer) (int, unix.Errno) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(arg))
		if errno != unix.EINTR {
			return int(result), errno
		}
	}
}

func errnoOf(err error) unix.Errno {
	if errno, ok := errors.AsType[unix.Errno](err); ok && errno != 0 {
		return errno
	}
	return unix.EACCES
}

// FD returns the listener's descriptor.
func (l *Listener) FD() int { return l.fd }
