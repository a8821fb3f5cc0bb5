package sockets

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/internal/sandbox/relay"
)

// A command's socket is joined to the relay over loopback, and only once the
// real destination has answered, so that connect's result is the real one. If
// that is at once, the socket connects to a listener that all share. Otherwise
// it is left connecting to a listener of its own that never answers.

// loopbackTimeout bounds the wait for a loopback handshake, which the kernel
// nearly always completes within the call that starts it.
const loopbackTimeout = time.Second

// relayListener is a loopback port of the supervisor's, to which commands' sockets connect.
type relayListener struct {
	fd   int
	port uint16
}

// relayed is a connection that the relay makes for a command's socket.
type relayed struct {
	conn    *relay.Conn
	inode   uint64  // the command's socket
	dialled address // what the command believes its peer to be
}

// join connects s to the relay, now or when the destination has answered.
func (b *Broker) join(s *socket, r *relayed) error {
	if !r.conn.Reached() {
		return b.joinLater(s, r)
	}
	fd, err := b.connectAndAccept(s)
	if err == nil {
		b.serve(r, fd)
	}
	return err
}

// serve hands the relay its end of the loopback connection.
func (b *Broker) serve(r *relayed, fd int) {
	b.relayed[r.inode] = r
	r.conn.Serve(rawsock.NewStream(fd), func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.relayed[r.inode] == r {
			delete(b.relayed, r.inode)
		}
	})
}

// reachableLoopback is ::1 for a socket that is bound to an IPv6 address, and else 127.0.0.1.
func (s *socket) reachableLoopback() netip.Addr {
	if s.bound {
		return rawsock.Loopback(rawsock.FamilyOf(localName(s.fd).ip.Addr()))
	}
	return rawsock.Loopback(unix.AF_INET)
}

// connectAndAccept connects s to the shared listener, and returns the other end.
func (b *Broker) connectAndAccept(s *socket) (int, error) {
	ip := s.reachableLoopback()
	shared, open := b.relayListeners[ip]
	if !open {
		var err error
		if shared, err = listenOn(ip, func(int) error { return nil }); err != nil {
			return -1, err
		}
		b.relayListeners[ip] = shared
	}
	if err := s.connectLocal(ip, shared.port); err != nil {
		return -1, err
	}
	return shared.acceptFrom(localName(s.fd).destination())
}

// acceptFrom drops all other connections: any local process can connect to the
// port, and must not be given the command's connection to the host.
func (l relayListener) acceptFrom(expected netip.AddrPort) (int, error) {
	for start := time.Now(); time.Since(start) < loopbackTimeout; {
		fd, _, err := unix.Accept4(l.fd, typeFlags)
		switch {
		case errors.Is(err, unix.EAGAIN):
			ready(l.fd, unix.POLLIN, 10*time.Millisecond)
		case err != nil:
			return -1, err
		case peerName(fd).destination() == expected:
			return fd, nil
		default:
			unix.Close(fd)
		}
	}
	return -1, unix.ETIMEDOUT
}

func ready(fd int, events int16, timeout time.Duration) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, int(timeout.Milliseconds()))
	return n > 0
}

func listenOn(ip netip.Addr, prepare func(fd int) error) (relayListener, error) {
	const backlog = 128
	fd, err := rawsock.NewTCP(ip)
	if err != nil {
		return relayListener{}, err
	}
	if err = errors.Join(prepare(fd), bindTo(fd, inet(rawsock.FamilyOf(ip), ip, 0))); err == nil {
		err = unix.Listen(fd, backlog)
	}
	if err != nil {
		unix.Close(fd)
		return relayListener{}, err
	}
	return relayListener{fd, localName(fd).ip.Port()}, nil
}

// joinLater leaves s connecting while the relay waits for the destination. To
// poll and to a timeout, s then looks as it would without a sandbox.
func (b *Broker) joinLater(s *socket, r *relayed) error {
	silent, err := s.connectToSilentListener()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	attempt := s.attempt // by the end, s may have begun another
	attempt.cancel = cancel
	go func() {
		// With the listener gone, a socket that still waits is refused at its next SYN.
		defer unix.Close(silent.fd)
		err := r.conn.Wait(ctx)
		b.mu.Lock()
		defer b.mu.Unlock()
		if err == nil {
			err = b.finishJoin(ctx, s, r, silent)
		}
		if err != nil {
			r.conn.Close()
		}
		attempt.failure = err
		s.wakeWaiter()
	}()
	return nil
}

// connectToSilentListener starts a handshake that gets no answer: the listener
// drops every packet, because it wants a higher TTL than s sends. A socket filter
// would be plainer, but newer kernels reserve those on TCP for CAP_NET_ADMIN.
func (s *socket) connectToSilentListener() (relayListener, error) {
	const highestTTL = 255
	ip := s.reachableLoopback()
	level, ttl, minimum := unix.SOL_IP, unix.IP_TTL, unix.IP_MINTTL
	if ip.Is6() {
		level, ttl, minimum = unix.SOL_IPV6, unix.IPV6_UNICAST_HOPS, unix.IPV6_MINHOPCOUNT
	}
	if sent, _ := unix.GetsockoptInt(s.fd, level, ttl); sent == highestTTL {
		_ = unix.SetsockoptInt(s.fd, level, ttl, highestTTL-1) // a valid value for a valid option
	}
	silent, err := listenOn(ip, func(fd int) error { return unix.SetsockoptInt(fd, level, minimum, highestTTL) })
	if err != nil {
		return relayListener{}, err
	}
	if err := s.connectLocal(ip, silent.port); err != nil {
		unix.Close(silent.fd)
		return relayListener{}, err
	}
	return silent, nil
}

// finishJoin completes the handshake by connecting back to s from the silent
// listener's own port, which TCP treats as a simultaneous open. To wait for the
// next SYN of s instead would take a second.
func (b *Broker) finishJoin(ctx context.Context, s *socket, r *relayed, silent relayListener) error {
	if ctx.Err() == nil && !s.inPlace() {
		b.sweep() // a socket that was closed meanwhile must raise no event
	}
	if ctx.Err() != nil || rawsock.TCPState(s.fd) != unix.BPF_TCP_SYN_SENT {
		return unix.ECONNABORTED
	}
	at, command := localName(silent.fd), localName(s.fd).destination()
	fd, err := rawsock.NewTCP(at.ip.Addr())
	if err != nil {
		return err
	}
	err = errors.Join(
		unix.SetsockoptInt(silent.fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1),
		bindTo(fd, at),
	)
	if err == nil {
		err = connectTo(fd, inet(at.family, command.Addr(), command.Port()))
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		unix.Close(fd)
		return err
	}
	b.serve(r, fd)
	if !b.handOver(s) {
		b.sweepSoon()
	}
	return nil
}
