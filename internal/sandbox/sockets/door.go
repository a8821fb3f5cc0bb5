package sockets

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// A command's socket is joined to its relay over loopback, and only once the
// real destination has answered, so that connect's result is the real one.

// loopbackPatience bounds the wait for a loopback handshake, which the kernel
// nearly always completes within the call that starts it.
const loopbackPatience = time.Second

// door is a listener at which commands' sockets meet their relays.
type door struct {
	fd   int
	port uint16
}

func (b *Broker) beginRelay(r *relay, s *socket) error {
	if !r.target.ip.IsValid() || b.proxies().serve(r.target) {
		return b.park(r, s, func(ctx context.Context) (stream, error) { return b.dialIndirectly(ctx, r) })
	}
	fd, err := startDial(r.target)
	if err != nil {
		return err
	}
	switch tcpState(fd) {
	case unix.BPF_TCP_SYN_SENT:
		upstream := newStream(fd)
		if err = b.park(r, s, func(ctx context.Context) (stream, error) { return finishDial(ctx, upstream) }); err != nil {
			_ = upstream.Close()
		}
		return err
	case unix.BPF_TCP_CLOSE:
		if err = pendingError(fd); err != nil {
			unix.Close(fd)
			return err
		}
	}
	client, err := b.admit(s)
	if err != nil {
		unix.Close(fd)
		return err
	}
	b.startRelay(r, newStream(client), newStream(fd))
	return nil
}

// meetingPlace is a loopback address that s can reach.
func (s *socket) meetingPlace() netip.Addr {
	if s.bound && familyOf(localName(s.fd).ip.Addr()) == unix.AF_INET6 {
		return netip.IPv6Loopback()
	}
	return loopbackOf(unix.AF_INET)
}

// admit connects s to a door and returns the relay's end.
func (b *Broker) admit(s *socket) (int, error) {
	ip := s.meetingPlace()
	d, open := b.doors[ip]
	if !open {
		var err error
		if d, err = openDoor(ip, func(int) error { return nil }); err != nil {
			return -1, err
		}
		b.doors[ip] = d
	}
	if err := s.connectLocal(ip, d.port); err != nil {
		return -1, err
	}
	expected := localName(s.fd).destination()
	for start := time.Now(); time.Since(start) < loopbackPatience; {
		fd, _, err := unix.Accept4(d.fd, typeFlags)
		switch {
		case errors.Is(err, unix.EAGAIN):
			ready(d.fd, unix.POLLIN, 10*time.Millisecond)
		case err != nil:
			return -1, err
		case peerName(fd).destination() == expected:
			return fd, nil
		default:
			unix.Close(fd) // any local process can knock
		}
	}
	return -1, unix.ETIMEDOUT
}

func ready(fd int, events int16, patience time.Duration) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, int(patience.Milliseconds()))
	return n > 0
}

func openDoor(ip netip.Addr, prepare func(fd int) error) (door, error) {
	fd, err := relaySocket(ip)
	if err != nil {
		return door{}, err
	}
	if err = errors.Join(prepare(fd), bindTo(fd, inet(familyOf(ip), ip, 0))); err == nil {
		err = unix.Listen(fd, 128)
	}
	if err != nil {
		unix.Close(fd)
		return door{}, err
	}
	return door{fd, localName(fd).ip.Port()}, nil
}

// park leaves s connecting, at a door that drops every packet, while dial
// waits for the destination. To poll and to a timeout, s then looks as it
// would without a sandbox.
func (b *Broker) park(r *relay, s *socket, dial func(context.Context) (stream, error)) error {
	ip := s.meetingPlace()
	// The door wants a higher TTL than s sends. A socket filter would be plainer,
	// but newer kernels reserve those on TCP for CAP_NET_ADMIN.
	const highestTTL = 255
	level, ttl, minimum := unix.SOL_IP, unix.IP_TTL, unix.IP_MINTTL
	if ip.Is6() {
		level, ttl, minimum = unix.SOL_IPV6, unix.IPV6_UNICAST_HOPS, unix.IPV6_MINHOPCOUNT
	}
	if sent, _ := unix.GetsockoptInt(s.fd, level, ttl); sent == highestTTL {
		_ = unix.SetsockoptInt(s.fd, level, ttl, highestTTL-1) // a valid value for a valid option
	}
	deaf, err := openDoor(ip, func(fd int) error { return unix.SetsockoptInt(fd, level, minimum, highestTTL) })
	if err != nil {
		return err
	}
	if err := s.connectLocal(ip, deaf.port); err != nil {
		unix.Close(deaf.fd)
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	this := s.attempt
	this.cancel = cancel
	go func() {
		// With the door gone, a socket that still waits is refused at its next SYN.
		defer unix.Close(deaf.fd)
		upstream, err := dial(ctx)
		b.mu.Lock()
		defer b.mu.Unlock()
		if err == nil {
			if err = b.unpark(ctx, r, s, deaf, upstream); err != nil {
				_ = upstream.Close()
			}
		}
		this.failure = err
		s.wakeWaiter()
	}()
	return nil
}

// unpark completes the connection by calling s back from the door's own port,
// which TCP treats as both ends opening at once.
func (b *Broker) unpark(ctx context.Context, r *relay, s *socket, deaf door, upstream stream) error {
	if ctx.Err() == nil && !s.inPlace() {
		b.sweep() // a socket that was closed meanwhile must raise no event
	}
	if ctx.Err() != nil || tcpState(s.fd) != unix.BPF_TCP_SYN_SENT {
		return unix.ECONNABORTED
	}
	at, caller := localName(deaf.fd), localName(s.fd).destination()
	fd, err := relaySocket(at.ip.Addr())
	if err != nil {
		return err
	}
	err = errors.Join(unix.SetsockoptInt(deaf.fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1), bindTo(fd, at))
	if err == nil {
		err = connectTo(fd, inet(at.family, caller.Addr(), caller.Port()))
	}
	if !errors.Is(err, unix.EINPROGRESS) && err != nil {
		unix.Close(fd)
		return err
	}
	b.startRelay(r, newStream(fd), upstream)
	if !b.handOver(s) {
		b.sweepSoon()
	}
	return nil
}
