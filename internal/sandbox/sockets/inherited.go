package sockets

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// CheckInherited refuses a descriptor that a command must not start with: a
// socket on which sendmsg, whose address no filter sees, could reach anyone.
func CheckInherited(fd int) error {
	kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil {
		return nil // no socket
	}
	family, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	isInet := family == unix.AF_INET || family == unix.AF_INET6
	switch {
	case family == unix.AF_UNIX && kind != unix.SOCK_DGRAM,
		isInet && kind == unix.SOCK_STREAM && protocol == unix.IPPROTO_TCP,
		family == unix.AF_VSOCK && kind == unix.SOCK_STREAM:
		return nil
	}
	const remedy = "pass a pipe, a file or a stream socket instead"
	return fmt.Errorf("descriptor %d is a socket that can send to any address; %s", fd, remedy)
}
