package sockets

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/seccomp"
)

// target is a judged destination.
type target struct {
	name  string     // empty if the command gave a bare address
	ip    netip.Addr // invalid if the name is yet to be resolved
	port  uint16
	scope uint32
}

func (t target) host() string {
	if t.name == "" {
		return t.ip.String()
	}
	return t.name
}

func (t target) String() string { return net.JoinHostPort(t.host(), strconv.Itoa(int(t.port))) }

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

func (b *Broker) connectTCP(c *seccomp.Call, s *socket, to address) (int, error) {
	defer b.sweepSoon()
	blocking, first := s.blocks(), s.attempt == nil
	switch {
	case to.family == unix.AF_UNSPEC:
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
	switch {
	case !blocking && first && (err == nil || errors.Is(err, unix.EINPROGRESS)):
		b.unfinished.add(s)
		return 0, unix.EINPROGRESS // as the kernel always answers
	case !first && errors.Is(err, unix.EINPROGRESS):
		return 0, unix.EALREADY
	}
	return 0, err
}

// begin judges a destination and starts to connect. A workspace's own server
// is reached directly, and anything else through a relay that reads along.
func (b *Broker) begin(c *seccomp.Call, s *socket, to address) error {
	s.attempt = &attempt{cancel: func() {}}
	dest, vacant := to.destination(), false
	t, refusal := b.judge(dest)
	// Asking who listens is slow, and needless for a listed port that no command has used.
	mayBeOwn := b.spec.Loopback && (refusal != nil || b.claims.has(portKey(dest.Port())))
	if mayBeOwn && b.isThisMachine(dest.Addr()) && !b.policy().Denies("", dest.Addr(), dest.Port()) {
		var own netip.Addr
		if own, vacant = b.ownServer(dest); own.IsValid() {
			return s.connectLocal(own, dest.Port())
		}
	}
	switch {
	case refusal == nil:
		t.scope = to.scope
		return b.beginRelay(&relay{call: c, inode: s.inode, dialled: to, target: t}, s)
	case vacant && dest.Addr().IsLoopback():
		return unix.ECONNREFUSED // a command that waits for its server to come up
	}
	return b.refuseConnection(c, t, refusal)
}

// judge finds the entry that allows dest: one for a name that resolved to it,
// or for the address itself.
func (b *Broker) judge(dest netip.AddrPort) (target, error) {
	ip, port := dest.Addr(), dest.Port()
	if name, ok := b.names.standsFor(ip); ok {
		return target{name: name, port: port}, b.policy().Connect(name, netip.Addr{}, port)
	}
	resolved := b.names.of(ip)
	closest, refusal := target{ip: ip, port: port}, b.policy().Connect("", ip, port)
	for i, name := range append(resolved, b.hostsFile()[ip]...) {
		t := target{name: name, ip: ip, port: port}
		switch err := b.policy().Connect(name, ip, port); {
		case err == nil && (refusal != nil || i < len(resolved)):
			return t, nil
		case err == nil, refusal == nil:
		// Many names share 127.0.0.1, so the first says little.
		case errors.Is(refusal, egress.ErrUnlisted) && !errors.Is(err, egress.ErrUnlisted),
			i == 0 && (len(resolved) > 0 || ip != loopbackOf(familyOf(ip))):
			closest, refusal = t, err
		}
	}
	return closest, refusal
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
	if err == nil {
		if b.handOver(s) {
			return nil
		}
		if tcpState(s.fd) != unix.BPF_TCP_CLOSE {
			return unix.EINPROGRESS
		}
		if err = pendingError(s.fd); err == nil {
			err = unix.ECONNABORTED
		}
	}
	s.abandon()
	return err
}

// handOver leaves a socket to the command if it has connected.
func (b *Broker) handOver(s *socket) bool {
	switch tcpState(s.fd) {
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
	_ = pendingError(s.fd) // the reset that this has caused
}

func tcpState(fd int) uint8 {
	info, err := unix.GetsockoptTCPInfo(fd, unix.SOL_TCP, unix.TCP_INFO)
	if err != nil {
		return unix.BPF_TCP_CLOSE
	}
	return info.State
}

// pendingError takes a socket's error, if it has one.
func pendingError(fd int) error {
	errno, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && errno != 0 {
		return unix.Errno(errno)
	}
	return err
}
