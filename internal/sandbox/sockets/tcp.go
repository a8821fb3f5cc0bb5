package sockets

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/seccomp"
)

// attempt is a connection that a command's socket has begun.
type attempt struct {
	cancel  context.CancelFunc
	failure error // why the real destination was not reached
}

// unfinished holds the latest TCP sockets whose connect returned early. Asked
// again, as after a signal, it succeeds once before it says EISCONN.
type unfinished struct {
	inodes [256]uint64
	next   uint8
}

func (u *unfinished) add(s *socket) {
	if s.attempt != nil {
		u.inodes[u.next] = s.inode
		u.next++
	}
}

func (u *unfinished) take(inode uint64) bool {
	i := slices.Index(u.inodes[:], inode)
	if i >= 0 {
		u.inodes[i] = 0
	}
	return i >= 0
}

// connectTCP gives the answers that the kernel would, also to a repeated call.
func (b *Broker) connectTCP(c *seccomp.Call, s *socket, to address) (int, error) {
	defer b.sweepSoon()
	blocking, first := s.blocks(), s.attempt == nil
	switch {
	case to.family == unix.AF_UNSPEC: // the way to disconnect
		s.abandon()
		return 0, nil
	case to.family != s.family:
		return 0, unix.EAFNOSUPPORT
	case first:
		if err := b.begin(c, s, to); err != nil {
			s.abandon()
			return 0, err
		}
	}
	_, err := b.await(c, s, unix.SO_SNDTIMEO, func() (int, error) { return 0, b.progress(s) })
	inProgress := errors.Is(err, unix.EINPROGRESS)
	switch {
	case !blocking && first && (err == nil || inProgress):
		b.unfinished.add(s)
		return 0, unix.EINPROGRESS // as the kernel always answers
	case !first && inProgress:
		return 0, unix.EALREADY
	}
	return 0, err
}

// begin judges a destination and starts to connect. A workspace's own server
// is reached directly, and anything else through the relay.
func (b *Broker) begin(c *seccomp.Call, s *socket, to address) error {
	s.attempt = &attempt{cancel: func() {}}
	dest := to.destination()
	target, refusal := b.relay.Decide(dest, to.scope)
	// Asking who listens is slow, and needless for a listed port that no command has used.
	mayBeOwn := b.spec.Loopback && (refusal != nil || b.claims.has(portKey(dest.Port())))
	if mayBeOwn && b.isThisMachine(dest.Addr()) && !b.relay.Policy().Denies("", dest.Addr(), dest.Port()) {
		own, nobodyListens := b.ownServer(dest)
		if own.IsValid() {
			return s.connectLocal(own, dest.Port())
		}
		if nobodyListens && refusal != nil && dest.Addr().IsLoopback() {
			return unix.ECONNREFUSED // no refusal: a command is waiting for its server to come up
		}
	}
	if refusal != nil {
		var mayAsk bool
		if target, mayAsk = b.relay.Question(dest, to.scope); !mayAsk {
			return b.refuse(c, refusal, unix.EACCES)
		}
	}
	conn, err := b.relay.Dial(target, b.reporter(c))
	if err != nil {
		return err
	}
	if err = b.join(s, &relayed{conn: conn, inode: s.inode, dialled: to}); err != nil {
		conn.Close()
	}
	return err
}

// connectLocal starts a connection to this machine.
func (s *socket) connectLocal(ip netip.Addr, port uint16) error {
	if s.family == unix.AF_INET6 && ip.Is4() {
		_ = unix.SetsockoptInt(s.fd, unix.SOL_IPV6, unix.IPV6_V6ONLY, 0) // if it stays set, connect says so
	}
	if err := s.startConnect(inet(s.family, ip, port)); !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	return nil
}

// progress is connect's result so far.
func (b *Broker) progress(s *socket) error {
	if s.attempt == nil {
		return unix.ECONNABORTED // another thread took the error
	}
	err := s.attempt.failure
	switch {
	case err != nil:
	case b.handOver(s):
		return nil
	case rawsock.TCPState(s.fd) != unix.BPF_TCP_CLOSE:
		return unix.EINPROGRESS
	default:
		err = cmp.Or[error](rawsock.PendingError(s.fd), unix.ECONNABORTED)
	}
	s.abandon()
	return err
}

// handOver leaves a socket to the command if it has connected.
func (b *Broker) handOver(s *socket) bool {
	switch rawsock.TCPState(s.fd) {
	case unix.BPF_TCP_SYN_SENT, unix.BPF_TCP_SYN_RECV, unix.BPF_TCP_CLOSE:
		return false
	}
	s.connected = true
	b.release(s)
	return true
}

// abandon makes the socket fit for another connect.
func (s *socket) abandon() {
	if s.attempt != nil {
		s.attempt.cancel()
		s.attempt = nil
	}
	_ = connectTo(s.fd, address{family: unix.AF_UNSPEC})
	_ = rawsock.PendingError(s.fd) // the reset that this has caused
}
