package sockets

import (
	"errors"
	"net"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/rules"
	"lena-exec/seccomp"
)

const hintOnlyTCP = "only TCP connections to allowed hosts leave the sandbox"

// hintFor tells how a person can allow what the policy refused.
func hintFor(refusal error, entry string) string {
	if errors.Is(refusal, egress.ErrDenied) {
		return "do without it; only the user can change network.deny"
	}
	return "if it is needed, ask the user to add --allow-host " + entry + " or list it in network.allow"
}

func (b *Broker) refuseConnection(c *seccomp.Call, t target, refusal error) error {
	what, entry := t.String(), t.String()
	if t.name != "" && t.ip.IsValid() {
		what += " (" + t.ip.String() + ")"
	}
	if errors.Is(refusal, egress.ErrLinkLocal) {
		entry = netip.AddrPortFrom(t.ip, t.port).String()
	}
	reason := refusal.Error()
	if t.ip.IsLoopback() && b.spec.Loopback && errors.Is(refusal, egress.ErrUnlisted) {
		reason = "is a local server that this workspace's commands did not start"
	}
	b.host.Deny(c, "connect", t.String(), rules.Network, what+" "+reason, hintFor(refusal, entry), false)
	return unix.EACCES
}

// refuseCarried reports a name found inside a connection, which is the command's text.
func (b *Broker) refuseCarried(c *seccomp.Call, t target, kind, untrustedName string, refusal error) {
	name := strconv.QuoteToASCII(untrustedName[:min(len(untrustedName), 260)])
	host, _, err := net.SplitHostPort(untrustedName)
	if err != nil {
		host = untrustedName
	}
	entry, hint := name, "send the name of an allowed host"
	if canonical, ok := egress.CanonicalName(host); ok {
		name, entry = canonical, target{name: canonical, port: t.port}.String()
		hint = hintFor(refusal, entry)
	}
	b.host.Deny(
		c,
		"connect",
		entry,
		rules.Network,
		"the "+kind+" "+name+", sent to "+t.String()+", "+refusal.Error(),
		hint,
		false,
	)
}

func (b *Broker) refuseListener(c *seccomp.Call, at address) error {
	hint := "bind to 127.0.0.1, or ask the user to list the address in network.listen"
	if !b.spec.Loopback {
		hint = "this policy allows no servers; the user can set network.loopback"
	}
	b.host.Deny(c, "listen", at.String(), rules.Network, "listening on "+at.String(), hint, false)
	return unix.EACCES
}

func (b *Broker) refuseEngine(c *seccomp.Call, name string) error {
	b.host.Deny(c, "connect", name, rules.DockerSocket, name+" is a container engine's socket",
		"it gives control of the whole machine; ask the user to run the container command", false)
	return unix.EACCES
}
