// Package egress decides which hosts a command may reach, and finds the names
// that a connection's bytes carry. It is pure: it opens and resolves nothing.
//
// It cannot see inside TLS, so a request's Host there goes unjudged.
package egress

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strconv"
)

// Spec is the manifest's network section, as plain data.
type Spec struct {
	Allow       []string // HOST[:PORTS]; without ports, 80 and 443
	Deny        []string // wins over Allow; without ports, all of them
	Listen      []string // ADDRESS[:PORTS] or PORTS that servers may bind beyond loopback
	UnixSockets []string // paths, globs and @abstract names of others' sockets
	Loopback    bool     // commands may run and reach their own loopback servers
}

// The reasons for which a destination is refused.
var (
	ErrUnlisted  = errors.New("is not an allowed host")
	ErrDenied    = errors.New("is listed in network.deny")
	ErrPrivate   = errors.New("leads to a private address, which a wildcard does not cover")
	ErrLinkLocal = errors.New("leads to a link-local address")
)

// Policy is a parsed Spec. Names given to it must be canonical.
type Policy struct{ allow, deny, listen []entry }

// Compile parses spec. If an entry is bad, the policy returned allows nothing.
func Compile(spec Spec) (*Policy, error) {
	allow, allowErr := parseAll(spec.Allow, parseEntry)
	deny, denyErr := parseAll(spec.Deny, parseEntry)
	listen, listenErr := parseAll(spec.Listen, parseListen)
	if err := errors.Join(allowErr, denyErr, listenErr); err != nil {
		return &Policy{}, err
	}
	for i := range allow {
		if allow[i].ports == nil {
			allow[i].ports = []portRange{{80, 80}, {443, 443}}
		}
	}
	return &Policy{allow, deny, listen}, nil
}

func parseAll(texts []string, parse func(string) (entry, error)) ([]entry, error) {
	entries := make([]entry, len(texts))
	for i, text := range texts {
		var err error
		if entries[i], err = parse(text); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Lookup says whether name may be sent to a DNS server, and whether an entry
// spells it out, as opposed to covering it with a wildcard.
func (p *Policy) Lookup(name string) (exact bool, err error) {
	if slices.ContainsFunc(p.deny, func(e entry) bool { return e.hasName(name) && e.hasPort(0) }) {
		return false, ErrDenied // only an entry for every port has port 0
	}
	err = ErrUnlisted
	for _, e := range p.allow {
		if e.hasName(name) {
			exact, err = exact || !e.wildcard, nil
		}
	}
	return exact, err
}

// Connect judges a connection to addr, which the caller got by resolving name.
// Without a name it judges the bare address; without an address (an upstream
// proxy resolves, or the name is a request's) the name alone.
func (p *Policy) Connect(name string, addr netip.Addr, port uint16) error {
	addr = CanonicalAddr(addr)
	if p.Denies(name, addr, port) {
		return ErrDenied
	}
	class := Public
	if addr.IsValid() {
		class = Classify(addr)
	}
	refusal := ErrUnlisted
	for _, e := range p.allow {
		switch {
		case !e.hasPort(port):
		case e.prefix.Contains(addr):
			if class == LinkLocal && !e.prefix.IsSingleIP() {
				refusal = ErrLinkLocal
			} else if class != Loopback || e.prefix.Addr().IsLoopback() {
				return nil
			}
		case e.name == "localhost" && isLocalhostAddr(addr):
			return nil
		case name == "" || !e.hasName(name):
		case class == LinkLocal:
			refusal = ErrLinkLocal
		case e.wildcard && class != Public:
			refusal = ErrPrivate
		default:
			return nil
		}
	}
	return refusal
}

// Denies reports whether network.deny covers the name or the address.
func (p *Policy) Denies(name string, addr netip.Addr, port uint16) bool {
	inner, _ := embeddedIPv4(addr)
	return slices.ContainsFunc(p.deny, func(e entry) bool {
		return e.hasPort(port) && ((name != "" && e.hasName(name)) || e.prefix.Contains(addr) || e.prefix.Contains(inner) ||
			(e.name == "localhost" && isLocalhostAddr(addr)))
	})
}

func isLocalhostAddr(addr netip.Addr) bool {
	return addr == netip.IPv6Loopback() || addr == netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// MayListen reports whether a server may bind addr beyond loopback. An entry
// for 0.0.0.0 or :: covers every address of both families, since runtimes
// differ in which of the two they bind.
func (p *Policy) MayListen(addr netip.AddrPort) bool {
	return slices.ContainsFunc(p.listen, func(e entry) bool {
		return e.hasPort(addr.Port()) &&
			(e.wildcard || e.prefix.Addr().IsUnspecified() || e.prefix.Contains(CanonicalAddr(addr.Addr())))
	})
}

// Carried judges a TLS server name or an HTTP Host found on a connection to
// addr, so that an allowed address does not lead to the other sites behind it.
func (p *Policy) Carried(untrustedAuthority string, addr netip.Addr, port uint16) error {
	host, portText, _ := splitPorts(untrustedAuthority)
	stated, err := strconv.ParseUint(cmp.Or(portText, "0"), 10, 16)
	if err != nil {
		return ErrUnlisted
	}
	name, isName := CanonicalName(host)
	literal, err := netip.ParseAddr(host)
	switch {
	case !isName && err != nil:
		return ErrUnlisted
	case p.Denies(name, CanonicalAddr(literal), port):
		return ErrDenied
	case err == nil && CanonicalAddr(literal) == addr:
		return nil
	case addr.IsLoopback() && (name == "localhost" || (err == nil && Classify(literal) == Loopback)):
		return nil
	case stated != 0 && p.Connect(name, literal, uint16(stated)) == nil:
		return nil
	}
	return p.Connect(name, literal, port)
}
