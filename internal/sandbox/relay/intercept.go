package relay

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"

	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/internal/sandbox/relay/inspect"
	"lena-exec/internal/sandbox/relay/terminate"
	"lena-exec/rules"
)

// A host that has an HTTP rule or a credential is called watched. Package
// terminate serves its connections, and no other connection may name it.

// Terminate sets who serves the watched hosts. Call it before the first connection.
func (r *Relay) Terminate(t *terminate.Terminator) { r.terminator = t }

// Roots returns the certificates that commands must trust for the watched hosts.
func (r *Relay) Roots() ([]*x509.Certificate, error) { return r.terminator.Authority.Roots(r.policy()) }

// carry serves a connection in the way that its host needs. Hosts share
// addresses, so where one of them is watched, the client's first bytes say which is meant.
func (c *Conn) carry() {
	names := c.namesOfTarget()
	watched := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !c.isWatched(name, c.target.port) })
	if len(watched) == 0 {
		c.passThrough()
		return
	}
	switch name, refusal := c.chooseName(names, watched); {
	case refusal != nil:
		c.report(*refusal)
	case len(c.opening) == 0: // the client has gone
	case slices.Contains(watched, name):
		c.terminate(name)
	default:
		c.passThrough()
		return
	}
	close(c.uploaded)
}

// namesOfTarget lists all that the command may mean by its address, the likeliest first. "" is the bare address.
func (c *Conn) namesOfTarget() []string {
	r, t := c.relay, c.target
	if !t.ip.IsValid() {
		return []string{t.name}
	}
	if t.name == "" {
		return slices.Concat([]string{""}, r.names.leadingTo(t.ip), r.hostsFile()[t.ip])
	}
	return slices.Concat([]string{t.name}, r.names.leadingTo(t.ip), r.hostsFile()[t.ip], []string{""})
}

func (c *Conn) isWatched(name string, port uint16) bool {
	return c.relay.policy().Watch(name, c.target.ip, port).Applies()
}

// chooseName returns the one of names that the client means. A client that does
// not say gets a watched one, or leaving the name out would lift that host's rules.
func (c *Conn) chooseName(names, watched []string) (string, *rules.Finding) {
	kind, authority := c.readOpening()
	if authority != "" {
		if refusal := c.decideOrAsk(kind, authority); refusal != nil {
			return "", refusal
		}
	}
	name, isName := egress.CanonicalName((&url.URL{Host: authority}).Hostname())
	switch {
	case !isName && slices.Contains(watched, ""):
		return "", nil
	case !isName:
		return watched[0], nil
	case !slices.Contains(names, name): // the server may pay no heed to it, and serve the watched host
		return "", refusedElsewhere(c.target, kind, name)
	}
	return name, nil
}

// readOpening reads into c.opening until the first host is named, or it is clear that none will be.
func (c *Conn) readOpening() (kind, untrustedAuthority string) {
	inspector := inspect.New(func(foundKind, found string) error {
		kind, untrustedAuthority = foundKind, found
		return errors.New("one is enough")
	})
	buffer := c.relay.pipes.buffer()
	defer c.relay.pipes.buffers.Put(buffer)
	for {
		n, readErr := c.client.Read(buffer[:])
		c.opening = append(c.opening, buffer[:n]...)
		if cleared, err := inspector.Feed(nil, buffer[:n]); len(cleared) > 0 || err != nil || readErr != nil {
			return kind, untrustedAuthority
		}
	}
}

// refuseWatched keeps a watched host's name out of a connection that is passed through.
func (c *Conn) refuseWatched(kind, untrustedAuthority string) *rules.Finding {
	authority, policy := url.URL{Host: untrustedAuthority}, c.relay.policy()
	name, _ := egress.CanonicalName(authority.Hostname())
	literal, _ := netip.ParseAddr(authority.Hostname())
	stated, _ := strconv.ParseUint(authority.Port(), 10, 16)
	for _, port := range [...]uint16{c.target.port, uint16(stated)} {
		if port != 0 && policy.Watch(name, literal, port).Applies() {
			return refusedElsewhere(c.target, kind, cmp.Or(name, literal.String()))
		}
	}
	return nil
}

func refusedElsewhere(t Target, kind, name string) *rules.Finding {
	what := "the " + kind + " " + name + " was sent to " + t.String() + ", and one of them has a rule or a credential"
	return Refusal(terminate.OpHTTP, name, what, "connect to the host by its own name, on a new connection")
}

func (c *Conn) terminate(name string) {
	r, t := c.relay, c.target
	t.name = name
	// A proxy was asked for the name by which the connection was decided.
	first := make(chan *Conn, 1)
	if viaProxy := r.proxies().serve(t) || r.proxies().serve(c.target); t == c.target || !viaProxy {
		first <- c
	}
	client, err := asConn(c.client)
	if err != nil {
		return
	}
	defer client.Close()
	r.terminator.Serve(client, c.opening, terminate.Origin{
		Name: name, Addr: t.ip, Port: t.port, Policy: r.policy, Refused: c.report,
		Dial: func(ctx context.Context) (net.Conn, *inspect.ForwardProxy, error) {
			select {
			case reached := <-first:
				return reached.takeUpstream()
			default:
				return r.dialAgain(ctx, t, c.report)
			}
		},
	})
}

func (r *Relay) dialAgain(ctx context.Context, t Target, report Reporter) (net.Conn, *inspect.ForwardProxy, error) {
	c, err := r.Dial(t, report)
	if err != nil {
		return nil, nil, err
	}
	if !c.Reached() {
		if err := c.Wait(ctx); err != nil {
			c.Close()
			return nil, nil, err
		}
	}
	return c.takeUpstream()
}

func (c *Conn) takeUpstream() (net.Conn, *inspect.ForwardProxy, error) {
	upstream, err := asConn(c.upstream)
	return upstream, c.forward, err
}

// asConn takes over a stream.
func asConn(s rawsock.Stream) (net.Conn, error) {
	if conn, ok := s.(net.Conn); ok {
		return conn, nil
	}
	defer s.Close()
	return net.FileConn(s.(*os.File))
}
