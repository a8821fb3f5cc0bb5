package sockets

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/seccomp"
)

func (b *Broker) bind(c *seccomp.Call, s *socket) error {
	at, err := readAddress(c, c.Args[1], c.Int(2))
	switch {
	case err != nil:
		return err
	case s == nil && at.family == unix.AF_NETLINK:
		return nil // it came bound
	case s == nil || s.bound:
		return unix.EINVAL
	case at.family != s.family:
		return unix.EAFNOSUPPORT
	}
	bind := b.bindTCP
	if s.family == unix.AF_UNIX {
		bind = b.bindUnix
	} else if s.datagram != nil {
		bind = b.bindUDP
	}
	if err = bind(c, s, at); errors.Is(err, unix.EADDRINUSE) {
		// The address may be held only by the copy of a probe that was just closed.
		b.sweep()
		if !s.released() {
			err = bind(c, s, at)
		}
	}
	s.bound = err == nil
	b.sweepSoon()
	return err
}

// bindTCP gives loopback to a socket that asks for every address, so that a
// development server works unchanged and the network cannot reach it.
func (b *Broker) bindTCP(c *seccomp.Call, s *socket, at address) error {
	ip := at.ip.Addr().Unmap()
	s.wildcard = false
	if ip.IsLoopback() || b.relay.Policy().MayListen(at.ip) {
		return bindTo(s.fd, at)
	}
	if !ip.IsUnspecified() {
		if !b.isThisMachine(ip) && !ip.IsLinkLocalUnicast() {
			return unix.EADDRNOTAVAIL // as the kernel says; no grant would help
		}
		return b.refuseListener(c, at)
	}
	// A dual-stack socket can have only one address, and clients outside the
	// sandbox are likelier to try 127.0.0.1. Those inside reach it either way.
	family := unix.AF_INET
	if s.family == unix.AF_INET6 && s.option(unix.SOL_IPV6, unix.IPV6_V6ONLY) {
		family = unix.AF_INET6
	}
	s.wildcard = true
	return bindTo(s.fd, inet(s.family, rawsock.Loopback(family), at.ip.Port()))
}

func (b *Broker) listen(c *seccomp.Call, s *socket, inode uint64) (err error) {
	switch {
	case s == nil && b.listening[inode]:
		return nil // its backlog stays as it is
	case s == nil:
		return unix.EINVAL
	case s.datagram != nil:
		return unix.EOPNOTSUPP
	case s.family == unix.AF_UNIX:
		err = unix.Listen(s.fd, c.Int(1))
	default:
		err = b.listenTCP(c, s)
	}
	if err == nil {
		b.listening[inode] = true
		b.release(s)
	}
	return err
}

func (b *Broker) listenTCP(c *seccomp.Call, s *socket) error {
	if !s.bound { // the kernel would bind it to every address
		if err := b.bindTCP(c, s, unspecified(s.family)); err != nil {
			return err
		}
		s.bound = true
	}
	at := localName(s.fd)
	isLoopbackServer := b.spec.Loopback && at.ip.Addr().Unmap().IsLoopback()
	if !isLoopbackServer && !b.relay.Policy().MayListen(at.ip) {
		return b.refuseListener(c, at)
	}
	if s.option(unix.SOL_SOCKET, unix.SO_REUSEPORT) && at.ip.Port() != 0 && b.sharesWithStranger(at.ip) {
		return unix.EADDRINUSE
	}
	if err := unix.Listen(s.fd, c.Int(1)); err != nil {
		return err
	}
	port := localName(s.fd).ip.Port()
	b.noteClaimed(claimedSocket{inode: s.inode, port: port})
	err := errors.Join(b.claims.add(portKey(port)), b.claims.add(listenerKey(s.inode, port)))
	if err == nil && s.wildcard {
		err = b.claims.add(wildcardKey(s.inode))
	}
	return err
}

// sharesWithStranger reports whether a listener at this address, with
// SO_REUSEPORT, could take a share of another program's connections.
func (b *Broker) sharesWithStranger(at netip.AddrPort) bool {
	others, err := b.listeners.on(at.Port())
	if ip := at.Addr().Unmap(); !ip.IsUnspecified() {
		others = receivers(others, ip)
	}
	return err != nil || !b.allOwn(others, at.Port())
}

func unspecified(family int) address {
	if family == unix.AF_INET {
		return inet(family, netip.IPv4Unspecified(), 0)
	}
	return inet(family, netip.IPv6Unspecified(), 0)
}

// A listener makes up to three claims: that its socket is this workspace's, that
// its port is worth asking about, and that it asked for every address.

func listenerKey(inode uint64, port uint16) string {
	return "tcp " + strconv.FormatUint(inode, 10) + " " + strconv.Itoa(int(port))
}

func portKey(port uint16) string { return "port " + strconv.Itoa(int(port)) }

func wildcardKey(inode uint64) string { return "wildcard " + strconv.FormatUint(inode, 10) }

func (b *Broker) allOwn(listeners []listener, port uint16) bool {
	return !slices.ContainsFunc(listeners, func(l listener) bool { return !b.claims.has(listenerKey(l.inode, port)) })
}

// ownServer returns the address at which a server of this workspace's commands
// takes a connection to this machine. Otherwise, nobodyListens says whether
// the port is free.
func (b *Broker) ownServer(to netip.AddrPort) (ip netip.Addr, nobodyListens bool) {
	listeners, err := b.listeners.on(to.Port())
	if err != nil {
		return netip.Addr{}, false
	}
	ip = to.Addr()
	if receivers(listeners, ip) == nil {
		// One that asked for every address would have got it.
		i := slices.IndexFunc(listeners, func(l listener) bool {
			servesFamily := l.ip.Is4In6() || l.ip.Is4() == ip.Is4()
			return servesFamily && b.claims.has(wildcardKey(l.inode))
		})
		if i < 0 {
			return netip.Addr{}, true
		}
		ip = listeners[i].ip.Unmap()
	}
	if !b.allOwn(receivers(listeners, ip), to.Port()) {
		return netip.Addr{}, false
	}
	return ip, false
}

func (b *Broker) isThisMachine(ip netip.Addr) bool {
	return ip.IsLoopback() || slices.Contains(b.ownAddrs(), ip)
}

func interfaceAddrs() (ips []netip.Addr) {
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		// A link-local address is this machine's on one link, and may be another's on the next.
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
			ips = append(ips, prefix.Addr())
		}
	}
	return ips
}
