package sockets

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/seccomp"
)

const typeFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

// socket is a command's socket, for as long as the broker has a copy of it.
type socket struct {
	fd           int // the copy; -1 once released
	inode        uint64
	family, kind int
	holder       descriptor    // where a command was last seen to have it
	lostSince    time.Time     // when the sweeper first found it with no command
	wake         chan struct{} // tells a blocked call to try again

	bound     bool
	wildcard  bool // asked for every address, and got loopback
	connected bool
	attempt   *attempt  // a TCP connection under way
	datagram  *datagram // set if this imitates a datagram socket
}

type descriptor struct{ pid, number int }

func (s *socket) released() bool { return s.fd < 0 }

func (s *socket) blocks() bool {
	flags, err := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_NONBLOCK == 0
}

func (s *socket) option(level, name int) bool {
	value, _ := unix.GetsockoptInt(s.fd, level, name)
	return value != 0
}

func (s *socket) timeout(option int) time.Duration {
	limit, err := unix.GetsockoptTimeval(s.fd, unix.SOL_SOCKET, option)
	if err != nil {
		return 0
	}
	return time.Duration(limit.Nano())
}

// startConnect connects the copy without waiting. The blocking mode is shared
// with the command, whose calling thread is stopped meanwhile.
func (s *socket) startConnect(to address) error {
	flags, err := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	if err == nil && flags&unix.O_NONBLOCK == 0 {
		_, err = unix.FcntlInt(uintptr(s.fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
		defer func() { _, _ = unix.FcntlInt(uintptr(s.fd), unix.F_SETFL, flags) }()
	}
	if err != nil {
		return err
	}
	return connectTo(s.fd, to)
}

func (s *socket) wakeWaiter() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// create answers socket. It lists the kinds that a command may have.
func (b *Broker) create(c *seccomp.Call) (int, error) {
	family, kind, flags, protocol := c.Int(0), c.Int(1)&^typeFlags, c.Int(1)&typeFlags, c.Int(2)
	isInet := family == unix.AF_INET || family == unix.AF_INET6
	isTCP := isInet && kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP)
	isUDP := isInet && kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP)
	switch {
	case isTCP, family == unix.AF_UNIX && (kind == unix.SOCK_STREAM || kind == unix.SOCK_SEQPACKET):
		return b.createStream(c, family, kind, flags, protocol)
	case isUDP, family == unix.AF_UNIX && kind == unix.SOCK_DGRAM:
		go b.createDatagram(c, family, flags)
		return 0, errLater
	case family == unix.AF_NETLINK && (protocol == unix.NETLINK_ROUTE || protocol == unix.NETLINK_SOCK_DIAG):
		return createNetlink(c, kind|flags, protocol)
	case family == unix.AF_NETLINK, isInet && kind == unix.SOCK_STREAM:
		// Probes for the audit service and for multipath TCP, which do without.
		return 0, unix.EPROTONOSUPPORT
	case isInet || family == unix.AF_PACKET || family == unix.AF_VSOCK:
		return 0, b.refuseSocket(c, family, kind, protocol)
	}
	return 0, unix.EAFNOSUPPORT
}

// createStream gives the caller a real socket, and keeps a copy.
func (b *Broker) createStream(c *seccomp.Call, family, kind, flags, protocol int) (int, error) {
	fd, err := unix.Socket(family, kind|flags|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return 0, err
	}
	number, err := c.Install(fd, flags&unix.SOCK_CLOEXEC != 0)
	if err != nil {
		unix.Close(fd)
		return 0, err
	}
	b.hold(&socket{fd: fd, family: family, kind: kind, holder: descriptor{c.TID, number}})
	return number, nil
}

// createNetlink serves getifaddrs and the like. Without CAP_NET_ADMIN these two
// protocols reach only the kernel, and change nothing. The socket comes bound,
// so the broker needs no copy of it.
func createNetlink(c *seccomp.Call, kind, protocol int) (int, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, err
	}
	return c.Install(fd, kind&unix.SOCK_CLOEXEC != 0)
}

// createPair gives a packet pair to a caller that asks for a datagram pair: it
// keeps message bounds too, but cannot send to a named socket.
func (b *Broker) createPair(c *seccomp.Call) error {
	flags := c.Int(1) & typeFlags
	if c.Int(0) != unix.AF_UNIX || c.Int(1)&^typeFlags != unix.SOCK_DGRAM {
		return unix.EOPNOTSUPP
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|flags, c.Int(2))
	if err != nil {
		return err
	}
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	var numbers []byte
	for _, fd := range pair {
		number, err := c.Install(fd, flags&unix.SOCK_CLOEXEC != 0)
		if err != nil {
			return err
		}
		numbers = binary.NativeEndian.AppendUint32(numbers, uint32(number))
	}
	return c.Write(c.Args[3], numbers)
}

// hold keeps the copy, under the inode by which the command's descriptor is recognised.
func (b *Broker) hold(s *socket) {
	var stat unix.Stat_t
	_ = unix.Fstat(s.fd, &stat) // cannot fail on an open socket
	s.inode, s.wake = stat.Ino, make(chan struct{}, 1)
	b.sweepIfCrowded()
	b.held[s.inode] = s
	b.sweepSoon()
}

// release closes the copy, so that the socket ends when the command closes it.
func (b *Broker) release(s *socket) {
	if s.attempt != nil {
		s.attempt.cancel()
	}
	if s.datagram != nil && b.inboxes[s.datagram.inbox] == s {
		delete(b.inboxes, s.datagram.inbox)
	}
	delete(b.held, s.inode)
	unix.Close(s.fd)
	s.fd = -1
	s.wakeWaiter()
}
