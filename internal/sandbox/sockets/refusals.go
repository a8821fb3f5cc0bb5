package sockets

import (
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/relay"
	"lena-exec/rules"
	"lena-exec/seccomp"
)

// Each function here reports a refusal, and returns the error for the call.

const hintOnlyTCP = "only TCP connections to allowed hosts leave the sandbox"

// reporter puts the relay's refusals down to the program that made the call.
func (b *Broker) reporter(c *seccomp.Call) relay.Reporter {
	return func(refusal rules.Finding) { b.host.Deny(c, refusal) }
}

func (b *Broker) refuse(c *seccomp.Call, refusal *rules.Finding, errno unix.Errno) error {
	b.host.Deny(c, *refusal)
	return errno
}

func (b *Broker) refuseSocket(c *seccomp.Call, family, kind, protocol int) error {
	call := fmt.Sprintf("socket(%d, %d, %d)", family, kind, protocol)
	refusal := relay.Refusal("syscall", call, "a raw, packet, ICMP or other special socket", hintOnlyTCP)
	return b.refuse(c, refusal, unix.EACCES)
}

// refuseOption is quiet, since programs try options and do without.
func (b *Broker) refuseOption(c *seccomp.Call, level, name int) error {
	call := fmt.Sprintf("setsockopt(%d, %d)", level, name)
	refusal := relay.Refusal("syscall", call, "a socket option that could reroute packets", "connect without it")
	refusal.Quiet = true
	return b.refuse(c, refusal, unix.ENOPROTOOPT)
}

func (b *Broker) refuseFastOpen(c *seccomp.Call) error {
	call := seccomp.Name(c.Nr) + "(MSG_FASTOPEN)"
	return b.refuse(c, relay.Refusal("syscall", call, "TCP Fast Open", "call connect first"), unix.EOPNOTSUPP)
}

func (b *Broker) refuseUDP(c *seccomp.Call, dest netip.AddrPort) error {
	return b.refuse(c, relay.Refusal("send", dest.String(), "UDP to "+dest.String(), hintOnlyTCP), unix.EACCES)
}

func (b *Broker) refuseListener(c *seccomp.Call, at address) error {
	hint := "bind to 127.0.0.1, or ask the user to list the address in network.listen"
	if !b.spec.Loopback {
		hint = "this policy allows no servers; the user can set network.loopback"
	}
	return b.refuse(c, relay.Refusal("listen", at.String(), "listening on "+at.String(), hint), unix.EACCES)
}

// refuseUnix makes an optional service seem absent, which its library expects.
func (b *Broker) refuseUnix(c *seccomp.Call, to address, name string) error {
	refusal := relay.Refusal("connect", name, "the socket "+name+" was not made by this workspace's commands",
		"if it is needed, ask the user to list it in network.unix_sockets")
	if isOptionalService(to.name) || isOptionalService(name) {
		refusal.Quiet = true
		return b.refuse(c, refusal, unix.ENOENT)
	}
	return b.refuse(c, refusal, unix.EACCES)
}

func (b *Broker) refuseEngine(c *seccomp.Call, name string) error {
	refusal := relay.Refusal("connect", name, name+" is a container engine's socket",
		"it gives control of the whole machine; ask the user to run the container command")
	refusal.Rule = rules.DockerSocket
	return b.refuse(c, refusal, unix.EACCES)
}
