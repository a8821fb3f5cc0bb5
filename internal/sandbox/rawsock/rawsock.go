// Package rawsock holds the plumbing on socket descriptors that the packages
// sockets and relay share. It decides nothing.
package rawsock

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Stream is a connected socket that Go's poller watches.
type Stream interface {
	io.ReadWriteCloser
	syscall.Conn
	SetReadDeadline(time.Time) error
}

// NewStream takes over a non-blocking socket.
func NewStream(fd int) Stream { return os.NewFile(uintptr(fd), "socket") }

// Control runs f on the stream's descriptor, unless it is closed.
func Control(s Stream, f func(fd int)) {
	if raw, err := s.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}

// WhenReadable runs try until it does not say EAGAIN.
func WhenReadable(s Stream, try func(fd int) error) (err error) {
	raw, waitErr := s.SyscallConn()
	if waitErr == nil {
		waitErr = raw.Read(func(fd uintptr) bool {
			err = try(int(fd))
			return !errors.Is(err, unix.EAGAIN)
		})
	}
	if waitErr != nil {
		return waitErr
	}
	return err
}

// FamilyOf is the address family that reaches ip.
func FamilyOf(ip netip.Addr) int {
	if ip.Unmap().Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// Loopback returns 127.0.0.1 or ::1.
func Loopback(family int) netip.Addr {
	if family == unix.AF_INET {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// NewTCP makes a non-blocking socket for either end of a relayed connection.
// It delays no small write, since the command's own socket decides that, and its
// keepalives find an end that has vanished.
func NewTCP(ip netip.Addr) (int, error) {
	const idleSeconds = 60
	fd, err := unix.Socket(FamilyOf(ip), unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(fd, unix.SOL_TCP, unix.TCP_KEEPIDLE, idleSeconds),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
	)
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// TCPState returns one of the BPF_TCP_ constants, which are the kernel's own states.
func TCPState(fd int) uint8 {
	info, err := unix.GetsockoptTCPInfo(fd, unix.SOL_TCP, unix.TCP_INFO)
	if err != nil {
		return unix.BPF_TCP_CLOSE
	}
	return info.State
}

// PendingError takes a socket's error, if it has one.
func PendingError(fd int) error {
	errno, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && errno != 0 {
		return unix.Errno(errno)
	}
	return err
}

// AwaitDelivery polls until look says done. It gives up once progress has stood
// still for 30 seconds, so a peer that takes no data cannot hold a call for ever.
func AwaitDelivery(look func() (progress int64, done bool)) {
	const stallLimit = 30 * time.Second
	last, since := int64(-1), time.Now()
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		progress, done := look()
		if progress != last {
			last, since = progress, time.Now()
		}
		if done || time.Since(since) > stallLimit {
			return
		}
		time.Sleep(pause)
	}
}
