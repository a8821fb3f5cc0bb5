package relay

import (
	"errors"
	"net"
	"net/netip"
	"strconv"

	"lena-exec/internal/egress"
	"lena-exec/rules"
)

// Refusal returns a finding of the network rule.
func Refusal(op, target, what, hint string) *rules.Finding {
	return &rules.Finding{Decision: rules.Deny, Rule: rules.Network, Op: op, Target: target, What: what, Hint: hint}
}

// hintFor tells how a person can allow what the policy refused.
func (r *Relay) hintFor(why error, entry string) string {
	if errors.Is(why, egress.ErrDenied) {
		return "do without it; only the user can change network.deny"
	}
	hint := "if it is needed, ask the user for "
	if r.widening.ByGrant && r.mayBeRegistry != nil && r.mayBeRegistry(r.policy().ShortEntry(entry)) {
		hint = "for a package registry, ask the user for `" + r.widening.Packages() + "`; otherwise, " + hint
	}
	return hint + r.widening.Spell("host", r.policy().ShortEntry(entry))
}

// KnowRegistries lets hints tell a package registry from another host. Call it before serving.
func (r *Relay) KnowRegistries(mayBeRegistry func(entry string) bool) {
	r.mayBeRegistry = mayBeRegistry
}

func (r *Relay) refusedLookup(name string, why error) *rules.Finding {
	hint := r.hintFor(why, name)
	if errors.Is(why, egress.ErrUnlisted) {
		hint += " (add :PORT unless it is 80 or 443)"
	}
	return Refusal("resolve", name, name+" "+why.Error(), hint)
}

func (r *Relay) refusedConnection(t Target, why error) *rules.Finding {
	what, entry := t.String(), t.String()
	if t.name != "" && t.ip.IsValid() {
		what += " (" + t.ip.String() + ")"
	}
	if errors.Is(why, egress.ErrLinkLocal) {
		entry = netip.AddrPortFrom(t.ip, t.port).String() // no entry for a name would do
	}
	reason := why.Error()
	if t.ip.IsLoopback() && r.ownServers && errors.Is(why, egress.ErrUnlisted) {
		reason = "is a local server that this workspace's commands did not start"
	}
	return Refusal("connect", t.String(), what+" "+reason, r.hintFor(why, entry))
}

// refusedCarried tells of a name found inside a connection. That is the command's
// own text, so it is quoted and cut unless it is a proper host name.
func (r *Relay) refusedCarried(t Target, kind, untrustedName string, why error) *rules.Finding {
	const longestQuote = 260
	host, _, err := net.SplitHostPort(untrustedName)
	if err != nil {
		host = untrustedName
	}
	name := strconv.QuoteToASCII(untrustedName[:min(len(untrustedName), longestQuote)])
	entry, hint := name, "send the name of an allowed host"
	if canonical, valid := egress.CanonicalName(host); valid {
		name, entry = canonical, Target{name: canonical, port: t.port}.String()
		hint = r.hintFor(why, entry)
	}
	return Refusal("connect", entry, "the "+kind+" "+name+", sent to "+t.String()+", "+why.Error(), hint)
}

func refusedUnreadable(t Target, why error) *rules.Finding {
	const hint = "its host name cannot be checked; send a well-formed one"
	return Refusal("connect", t.String(), why.Error()+" sent to "+t.String(), hint)
}

func refusedByProxy(t Target, why error) *rules.Finding {
	const hint = "ask the user to check the proxy variables that lena-exec was started with"
	return Refusal("connect", t.String(), t.String()+" is allowed, but "+why.Error(), hint)
}
