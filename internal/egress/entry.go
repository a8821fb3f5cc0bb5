package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// entry is one line of an allow, deny or listen list.
type entry struct {
	name     string       // canonical; for a wildcard, what follows the star
	wildcard bool         // *.example.com, or * alone
	prefix   netip.Prefix // valid for an address or a range
	ports    []portRange  // nil if none were written

	rule       *Rule  // nil if the host is allowed whole
	credential string // set if this is one of that credential's hosts
}

type portRange struct{ low, high uint16 }

// ValidateEntry checks one entry of Spec.Allow.
func ValidateEntry(text string) error {
	_, err := parseAllowed(text)
	return err
}

// ValidateDeny checks one entry of Spec.Deny.
func ValidateDeny(text string) error {
	_, err := parseEntry(text)
	return err
}

// ValidateListen checks one entry of Spec.Listen.
func ValidateListen(text string) error {
	_, err := parseListen(text)
	return err
}

func parseEntry(text string) (entry, error) {
	var e entry
	if strings.Contains(text, "://") {
		return e, fmt.Errorf("%q is a URL: write only its host, with :PORT unless that is 80 or 443", text)
	}
	host, ports, hasPorts := splitPorts(strings.TrimSpace(text))
	err := e.setHost(host)
	if err == nil && hasPorts {
		e.ports, err = parsePorts(ports)
	}
	if err != nil {
		return e, fmt.Errorf("%q: %w", text, err)
	}
	return e, nil
}

// parseListen reads ADDRESS[:PORTS], or PORTS alone for every address.
func parseListen(text string) (entry, error) {
	if ports, err := parsePorts(strings.TrimPrefix(strings.TrimSpace(text), ":")); err == nil {
		return entry{wildcard: true, ports: ports}, nil
	}
	e, err := parseEntry(text)
	if err == nil && e.name != "" {
		err = fmt.Errorf("%q: a listener needs an address, such as 0.0.0.0:8080, not a name", text)
	}
	return e, err
}

// splitPorts splits HOST[:PORTS], and takes the brackets off an IPv6 address.
func splitPorts(text string) (host, ports string, found bool) {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		if host, ports, found = strings.Cut(inner, "]:"); found {
			return host, ports, true
		}
		if host, ok = strings.CutSuffix(inner, "]"); ok {
			return host, "", false
		}
	}
	// Of several colons, all are an IPv6 address's, except one after a range's length.
	last, slash := strings.LastIndexByte(text, ':'), strings.IndexByte(text, '/')
	followsRange := slash >= 0 && last > slash
	if strings.Count(text, ":") == 1 || followsRange {
		return text[:last], text[last+1:], true
	}
	return text, "", false
}

func (e *entry) setHost(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = CanonicalAddr(addr)
		e.prefix = netip.PrefixFrom(addr, addr.BitLen())
		return nil
	}
	if strings.Contains(host, "/") {
		prefix, err := netip.ParsePrefix(host)
		if err != nil {
			return errors.New("not a range such as 10.0.0.0/8; a host is allowed whole, without a path")
		}
		if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
		e.prefix = prefix.Masked()
		return nil
	}
	if host == "*" {
		e.wildcard = true
		return nil
	}
	host, e.wildcard = strings.CutPrefix(host, "*.")
	name, ok := CanonicalName(host)
	if !ok {
		return errors.New("not a host name, *.name, address or range")
	}
	e.name = name
	if e.wildcard {
		e.name = "." + name // with the dot, or *.example.com would cover badexample.com
	}
	return nil
}

func parsePorts(text string) ([]portRange, error) {
	if text == "*" {
		return []portRange{{0, 65535}}, nil
	}
	var ports []portRange
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.ParseUint(first, 10, 16)
		high, highErr := strconv.ParseUint(last, 10, 16)
		if lowErr != nil || highErr != nil || low == 0 || low > high {
			return nil, errors.New("ports are numbers from 1 to 65535, written as 22, 80,443, 8000-8100 or *")
		}
		ports = append(ports, portRange{uint16(low), uint16(high)})
	}
	return ports, nil
}

// hasPort is true of every port if the entry names none.
func (e entry) hasPort(port uint16) bool {
	for _, r := range e.ports {
		if r.low <= port && port <= r.high {
			return true
		}
	}
	return e.ports == nil
}

// hasAllPorts relies on port 0, which only an entry for every port has.
func (e entry) hasAllPorts() bool { return e.hasPort(0) }

// hasName is false of the empty name, which stands for a bare address.
func (e entry) hasName(name string) bool {
	switch {
	case name == "":
		return false
	case e.wildcard:
		return strings.HasSuffix(name, e.name)
	}
	return name == e.name
}

// isLocalhostAt reports whether the entry is "localhost", and addr one of its two addresses.
func (e entry) isLocalhostAt(addr netip.Addr) bool {
	return e.name == "localhost" && (addr == netip.IPv6Loopback() || addr == netip.AddrFrom4([4]byte{127, 0, 0, 1}))
}
