package sockets

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/rules"
)

// stream is a connected socket that Go's poller watches.
type stream interface {
	io.ReadWriteCloser
	syscall.Conn
	SetReadDeadline(time.Time) error
}

func newStream(fd int) stream { return os.NewFile(uintptr(fd), "socket") }

// control runs f on the stream's descriptor, unless it is closed.
func control(s stream, f func(fd int)) {
	if raw, err := s.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}

// relaySocket makes either end of a relay. The command's own socket decides
// whether small writes wait, and keepalives find an end that has vanished.
func relaySocket(ip netip.Addr) (int, error) {
	fd, err := unix.Socket(familyOf(ip), unix.SOCK_STREAM|typeFlags, 0)
	if err != nil {
		return -1, err
	}
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(
			fd,
			unix.SOL_TCP,
			unix.TCP_KEEPIDLE,
			60,
		),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
	)
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func startDial(t target) (int, error) {
	fd, err := relaySocket(t.ip)
	if err != nil {
		return -1, err
	}
	to := inet(familyOf(t.ip), t.ip, t.port)
	to.scope = t.scope
	if err := connectTo(fd, to); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// finishDial waits for a handshake, and closes upstream if that fails.
func finishDial(ctx context.Context, upstream stream) (stream, error) {
	stop := context.AfterFunc(ctx, func() { _ = upstream.Close() })
	defer stop()
	var failure error
	raw, err := upstream.SyscallConn()
	if err == nil {
		err = raw.Write(func(fd uintptr) bool {
			state := tcpState(int(fd))
			if state == unix.BPF_TCP_CLOSE {
				failure = pendingError(int(fd))
			}
			return state != unix.BPF_TCP_SYN_SENT
		})
	}
	if err = errors.Join(err, failure); err != nil {
		_ = upstream.Close()
		return nil, err
	}
	return upstream, nil
}

// dialIndirectly reaches a target through the machine's proxy, or by a name
// that was not resolved because a proxy might have served it.
func (b *Broker) dialIndirectly(ctx context.Context, r *relay) (stream, error) {
	t := r.target
	if b.proxies().serve(t) {
		if err := b.checkWildcard(ctx, r); err != nil {
			return nil, err
		}
		upstream, forward, err := b.proxies().dial(ctx, t)
		if r.forward = forward; err == nil || ctx.Err() != nil {
			return upstream, err
		}
		// Outside the sandbox, ssh or a database client would not have used the proxy.
		if t.port == 80 || t.port == 443 {
			b.host.Deny(r.call, "connect", t.String(), rules.Network, t.String()+" is allowed, but "+err.Error(),
				"ask the user to check the proxy variables that lena-exec was started with", false)
			return nil, unix.ECONNREFUSED
		}
	}
	ips := []netip.Addr{t.ip}
	if !t.ip.IsValid() {
		ips, _ = b.resolve(ctx, t.name)
	}
	var failure error = unix.EHOSTUNREACH
	for _, t.ip = range ips {
		if refusal := b.policy().Connect(t.name, t.ip, t.port); refusal != nil {
			return nil, b.refuseConnection(r.call, t, refusal)
		}
		var fd int
		if fd, failure = startDial(t); failure != nil {
			continue
		}
		var upstream stream
		if upstream, failure = finishDial(ctx, newStream(fd)); failure == nil {
			return upstream, nil
		}
	}
	return nil, failure
}

// checkWildcard refuses a name that only a wildcard allows, if this machine can
// see that it leads somewhere private. Behind a proxy it often cannot resolve
// at all, and then where the name leads is for the proxy to police.
func (b *Broker) checkWildcard(ctx context.Context, r *relay) error {
	t := r.target
	if exact, _ := b.policy().Lookup(t.name); exact || t.ip.IsValid() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	ips, _ := b.resolve(ctx, t.name)
	for _, t.ip = range ips {
		if refusal := b.policy().Connect(t.name, t.ip, t.port); refusal != nil {
			return b.refuseConnection(r.call, t, refusal)
		}
	}
	return nil
}
