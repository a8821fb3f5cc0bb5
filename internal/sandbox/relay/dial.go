package relay

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/internal/sandbox/relay/inspect"
)

// Conn is one connection between a command and an allowed host. Its owner calls
// Wait unless it is Reached, and then Serve or Close.
type Conn struct {
	relay   *Relay
	target  Target
	report  Reporter
	reached bool
	forward *inspect.ForwardProxy // set if upstream is a proxy that gave no tunnel

	client, upstream rawsock.Stream
	opening          []byte        // what was read from client to learn which host it means
	sent             atomic.Int64  // bytes given to upstream
	unread           atomic.Bool   // it is passed through, since its target had no HTTP rule
	revoked          bool          // followRemovals has dealt with it
	uploaded         chan struct{} // closed when there will be no more
}

// Dial starts to connect to t, and does not wait. Its errors, and Wait's, are
// the errno for the command's connect.
func (r *Relay) Dial(t Target, report Reporter) (*Conn, error) {
	c := &Conn{relay: r, target: t, report: report}
	if t.isNameserver {
		c.reached = true
		return c, nil
	}
	if r.operator != nil {
		r.following.Do(func() { go r.followRemovals() })
	}
	if t.isUnlisted || !t.ip.IsValid() || r.proxies().serve(t) {
		return c, nil // it takes a yes, a lookup or a proxy, which Wait sees to
	}
	fd, err := startHandshake(t.ip, t.port, t.scope)
	if err != nil {
		return nil, err
	}
	// A server on this machine has usually answered by now.
	if c.reached, err = handshakeResult(fd); err != nil {
		unix.Close(fd)
		return nil, err
	}
	c.upstream = rawsock.NewStream(fd)
	return c, nil
}

// Reached reports whether the host answered at once.
func (c *Conn) Reached() bool { return c.reached }

// Wait returns when the host has answered, or ctx has ended.
func (c *Conn) Wait(ctx context.Context) error {
	if c.upstream != nil {
		return awaitHandshake(ctx, c.upstream)
	}
	if c.target.isUnlisted {
		if refusal := c.relay.awaitYes(ctx, c.target); refusal != nil {
			c.report(*refusal)
			return unix.EACCES
		}
	}
	if !c.relay.proxies().serve(c.target) {
		return c.dialDirectly(ctx)
	}
	if refusal := c.relay.decideProxied(ctx, c.target); refusal != nil {
		c.report(*refusal)
		return unix.EACCES
	}
	var err error
	c.upstream, c.forward, err = c.relay.proxies().dial(ctx, c.target)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if isWeb := c.target.port == 80 || c.target.port == 443; isWeb {
		c.report(*refusedByProxy(c.target, err))
		return unix.ECONNREFUSED
	}
	// Outside the sandbox, ssh or a database client would not have used the proxy.
	return c.dialDirectly(ctx)
}

// Close gives up a connection that will not be served.
func (c *Conn) Close() {
	if c.upstream != nil {
		_ = c.upstream.Close()
	}
}

// dialDirectly tries each address of a target that a proxy might have served,
// and whose name has therefore not been resolved.
func (c *Conn) dialDirectly(ctx context.Context) error {
	t := c.target
	ips := []netip.Addr{t.ip}
	if !t.ip.IsValid() {
		ips, _ = c.relay.resolve(ctx, t.name)
	}
	var failure error = unix.EHOSTUNREACH
	for _, ip := range ips {
		if refusal := c.relay.decideResolved(t, ip); refusal != nil {
			c.report(*refusal)
			return unix.EACCES
		}
		var fd int
		if fd, failure = startHandshake(ip, t.port, t.scope); failure != nil {
			continue
		}
		c.upstream = rawsock.NewStream(fd)
		if failure = awaitHandshake(ctx, c.upstream); failure == nil {
			return nil
		}
		c.Close()
	}
	return failure
}

// startHandshake connects to a canonical address, and does not wait.
func startHandshake(ip netip.Addr, port uint16, scope uint32) (int, error) {
	fd, err := rawsock.NewTCP(ip)
	if err != nil {
		return -1, err
	}
	var to unix.Sockaddr = &unix.SockaddrInet6{Addr: ip.As16(), Port: int(port), ZoneId: scope}
	if ip.Is4() {
		to = &unix.SockaddrInet4{Addr: ip.As4(), Port: int(port)}
	}
	if err := unix.Connect(fd, to); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func handshakeResult(fd int) (over bool, failure error) {
	switch rawsock.TCPState(fd) {
	case unix.BPF_TCP_SYN_SENT:
		return false, nil
	case unix.BPF_TCP_CLOSE:
		return true, rawsock.PendingError(fd)
	}
	return true, nil
}

func awaitHandshake(ctx context.Context, upstream rawsock.Stream) error {
	stop := context.AfterFunc(ctx, func() { _ = upstream.Close() })
	defer stop()
	raw, err := upstream.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Write(func(fd uintptr) (over bool) {
		over, failure = handshakeResult(int(fd))
		return over
	})
	return errors.Join(err, failure)
}
