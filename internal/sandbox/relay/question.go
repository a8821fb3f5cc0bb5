package relay

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Operator is the person who may change the host policy while commands run.
type Operator interface {
	// Policy returns the same pointer until the policy changes.
	Policy() *egress.Policy
	// MayAsk reports whether Ask could get a yes for a name or an address.
	MayAsk(untrustedHost string) bool
	// Ask returns once allowed is true, or there is no hope of that.
	Ask(ctx context.Context, hostPort string, allowed func() bool)
}

// Obey says how hints name a host, and who changes the policy: nobody, if operator
// is nil. Call it before any other method.
func (r *Relay) Obey(operator Operator, widening workspace.Widening) {
	if r.widening = widening; operator != nil {
		r.operator, r.policy = operator, operator.Policy
	}
}

// mayAsk is true only of what is merely unlisted. What network.deny covers, and
// where clouds serve credentials, must not be one careless key away.
func (r *Relay) mayAsk(t Target, why error) bool {
	if r.operator == nil || !errors.Is(why, egress.ErrUnlisted) || egress.IsMetadataName(t.name) {
		return false
	}
	if t.ip.IsValid() && egress.Classify(t.ip) == egress.LinkLocal {
		return false
	}
	return r.operator.MayAsk(t.host())
}

// answerForQuestion makes up an address for an unlisted name, so that the
// question can be put when the port is known, and with no resolver's time limit.
// Nothing is looked up before the yes: the name itself can carry data.
func (r *Relay) answerForQuestion(untrustedName string, kind dnsmessage.Type) (records, bool) {
	name, valid := egress.CanonicalName(untrustedName)
	if isAddress := kind == dnsmessage.TypeA || kind == dnsmessage.TypeAAAA; !valid || !isAddress {
		return nil, false
	}
	_, why := r.policy().Lookup(name)
	// A secret may be known only in the letter case in which it was sent.
	if !r.mayAsk(Target{name: name}, why) || !r.operator.MayAsk(strings.TrimSuffix(untrustedName, ".")) {
		return nil, false
	}
	return addressRecords(kind, r.names.makeUpAddress(name)), true
}

// Question returns a target for a connection that Decide has refused, if a
// person may yet allow it. Such a target's Wait asks before it dials.
func (r *Relay) Question(dest netip.AddrPort, scope uint32) (Target, bool) {
	t, why := r.findTarget(dest.Addr(), dest.Port())
	t.scope, t.isUnlisted = scope, true
	return t, r.mayAsk(t, why)
}

// awaitYes asks about an unlisted target, and returns the refusal if it stays so.
func (r *Relay) awaitYes(ctx context.Context, t Target) *rules.Finding {
	r.operator.Ask(ctx, t.String(), func() bool { return r.decideResolved(t, t.ip) == nil })
	return r.decideResolved(t, t.ip)
}

// decideOrAsk judges a TLS server name or an HTTP Host. A name from the hosts file was
// never looked up, so this is the first chance to learn of it, and to ask about it.
func (c *Conn) decideOrAsk(kind, untrustedName string) *rules.Finding {
	r, t := c.relay, c.target
	refusal := r.decideCarried(t, kind, untrustedName)
	if refusal == nil {
		return nil
	}
	name, _ := egress.CanonicalName((&url.URL{Host: untrustedName}).Hostname())
	named := Target{name: name, port: t.port} // without the address, which is allowed already
	if !slices.Contains(r.hostsFile()[t.ip], name) || !r.mayAsk(named, r.policy().Connect(name, named.ip, t.port)) {
		return refusal
	}
	ctx, cancel := c.whileClientWaits()
	defer cancel()
	_ = r.awaitYes(ctx, named) // the refusal below says where the name was found
	return r.decideCarried(t, kind, untrustedName)
}

// whileClientWaits keeps a question from holding up the end of a command that has given up.
func (c *Conn) whileClientWaits() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		for waits := true; waits && ctx.Err() == nil; {
			time.Sleep(100 * time.Millisecond)
			waits = false
			rawsock.Control(c.client, func(fd int) { waits = rawsock.TCPState(fd) == unix.BPF_TCP_ESTABLISHED })
		}
	}()
	return ctx, cancel
}

// followRemovals breaks the connections to a host whose grant has been taken back.
func (r *Relay) followRemovals() {
	for range time.Tick(time.Second) {
		r.mu.Lock()
		conns := slices.Collect(maps.Keys(r.serving))
		r.mu.Unlock()
		for _, c := range conns {
			if refusal := c.decideAgain(); refusal != nil && !c.revoked {
				c.revoked = true
				c.report(*refusal)
				resetAndClose(c.client) // whatever serves it then lets go of the rest
			}
		}
	}
}

// decideAgain also refuses a connection that is passed through to a host which has since got a rule.
func (c *Conn) decideAgain() *rules.Finding {
	t := c.target
	if refusal := c.relay.decideResolved(t, t.ip); refusal != nil {
		return refusal
	}
	if c.unread.Load() && c.isWatched(t.name, t.port) {
		return Refusal("connect", t.String(), t.String()+" has been narrowed to some requests", "connect again")
	}
	return nil
}

func resetAndClose(s rawsock.Stream) {
	resetOnClose := &unix.Linger{Onoff: 1}
	rawsock.Control(s, func(fd int) { _ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, resetOnClose) })
	_ = s.Close()
}
