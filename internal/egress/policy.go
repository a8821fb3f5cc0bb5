// Package egress is the host policy: it says which names and addresses a command
// may reach. It is pure: it opens and resolves nothing. Package relay enforces it.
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
	Allow       []string // HOST[:PORTS]; without ports, 80 and 443; Rule.Entry narrows one
	Deny        []string // wins over Allow; without ports, all of them
	Listen      []string // ADDRESS[:PORTS] or PORTS that servers may bind beyond loopback
	UnixSockets []string // paths, globs and @abstract names of others' sockets
	Loopback    bool     // commands may run and reach their own loopback servers
	Credentials []Credential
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
	allow, allowErr := parseAll(spec.Allow, parseAllowed)
	deny, denyErr := parseAll(spec.Deny, parseEntry)
	listen, listenErr := parseAll(spec.Listen, parseListen)
	if err := errors.Join(allowErr, denyErr, listenErr); err != nil {
		return &Policy{}, err
	}
	for _, credential := range spec.Credentials {
		hosts, err := parseAll(credential.Hosts, parseCredentialHost)
		if err != nil {
			return &Policy{}, err
		}
		for _, e := range hosts {
			e.credential = credential.Name
			allow = append(allow, e)
		}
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
	if slices.ContainsFunc(p.deny, func(e entry) bool { return e.hasName(name) && e.hasAllPorts() }) {
		return false, ErrDenied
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
		if !e.hasPort(port) {
			continue
		}
		switch err := e.allows(name, addr, class); {
		case err == nil:
			return nil
		case !errors.Is(err, ErrUnlisted):
			refusal = err // it says more than that no entry matched
		}
	}
	return refusal
}

// allows judges a destination by one allow entry. The closer an address is to
// this machine or its cloud's credentials, the more exactly it must be listed:
// whoever controls a name's DNS records can point it anywhere.
func (e entry) allows(name string, addr netip.Addr, class Class) error {
	switch {
	case e.prefix.Contains(addr):
		if class == LinkLocal && !e.prefix.IsSingleIP() {
			return ErrLinkLocal
		}
		if class == Loopback && !e.prefix.Addr().IsLoopback() {
			return ErrUnlisted // 0.0.0.0/0 is not meant to open this machine's own servers
		}
		return nil
	case e.isLocalhostAt(addr):
		return nil
	case !e.hasName(name):
		return ErrUnlisted
	case class == LinkLocal:
		return ErrLinkLocal
	case e.wildcard && class != Public:
		return ErrPrivate
	}
	return nil
}

// Denies reports whether network.deny covers the name or the address.
func (p *Policy) Denies(name string, addr netip.Addr, port uint16) bool {
	translated, _ := embeddedIPv4(addr) // or a denied address could be reached through NAT64
	return slices.ContainsFunc(p.deny, func(e entry) bool {
		hasAddress := e.prefix.Contains(addr) || e.prefix.Contains(translated) || e.isLocalhostAt(addr)
		return e.hasPort(port) && (e.hasName(name) || hasAddress)
	})
}

// MayListen reports whether a server may bind addr beyond loopback. An entry
// for 0.0.0.0 or :: covers every address of both families, since runtimes
// differ in which of the two they bind.
func (p *Policy) MayListen(addr netip.AddrPort) bool {
	return slices.ContainsFunc(p.listen, func(e entry) bool {
		everyAddress := e.wildcard || e.prefix.Addr().IsUnspecified()
		return e.hasPort(addr.Port()) && (everyAddress || e.prefix.Contains(CanonicalAddr(addr.Addr())))
	})
}

// Carried judges a TLS server name or an HTTP Host found on a connection to
// addr, so that an allowed address does not lead to the other sites behind it.
func (p *Policy) Carried(untrustedAuthority string, addr netip.Addr, port uint16) error {
	host, portText, _ := splitPorts(untrustedAuthority)
	statedPort, err := strconv.ParseUint(cmp.Or(portText, "0"), 10, 16)
	if err != nil {
		return ErrUnlisted
	}
	name, isName := CanonicalName(host)
	literal, err := netip.ParseAddr(host)
	isLiteral := err == nil
	meansLoopback := name == "localhost" || (isLiteral && Classify(literal) == Loopback)
	switch {
	case !isName && !isLiteral:
		return ErrUnlisted
	case p.Denies(name, CanonicalAddr(literal), port):
		return ErrDenied
	case isLiteral && CanonicalAddr(literal) == addr:
		return nil
	case meansLoopback && addr.IsLoopback():
		return nil
	case statedPort != 0 && p.Connect(name, literal, uint16(statedPort)) == nil:
		return nil // as in a CONNECT to a listed proxy, whose own port is another
	}
	return p.Connect(name, literal, port)
}
