package egress

import (
	"net"
	"net/netip"
	"strings"
	"sync"
)

// Class says how an address must be listed to be reached.
type Class uint8

const (
	// Public addresses are reached through any entry.
	Public Class = iota
	// Private addresses are never reached through a wildcard.
	Private
	// Loopback addresses are not reached through a wider range either.
	Loopback
	// LinkLocal addresses, where clouds serve credentials, must be listed singly.
	LinkLocal
)

type classRange struct {
	prefix netip.Prefix
	class  Class
}

// classRanges holds what netip has no predicate for. The first match decides.
var classRanges = sync.OnceValue(func() []classRange {
	p := netip.MustParsePrefix
	return []classRange{
		{p("100.100.100.200/32"), LinkLocal}, // Alibaba Cloud's metadata service
		{p("168.63.129.16/32"), LinkLocal},   // Azure's host agent
		{p("192.0.0.192/32"), LinkLocal},     // Oracle Cloud's older metadata service
		{p("fd00:ec2::/64"), LinkLocal},      // AWS's metadata and pod identity services
		{p("fd20:ce::254/128"), LinkLocal},   // Google Cloud's metadata service
		{p("0.0.0.0/8"), Private},            // "this network"
		{p("100.64.0.0/10"), Private},        // carrier NAT, overlay VPNs
		{p("192.0.0.0/24"), Private},         // protocol assignments
		{p("240.0.0.0/4"), Private},          // reserved, yet used inside clouds
		{p("64:ff9b:1::/48"), Private},       // local NAT64
		{p("fec0::/10"), Private},            // site-local
	}
})

// Classify returns an address's class, however it is spelled.
func Classify(addr netip.Addr) Class {
	addr = CanonicalAddr(addr)
	switch {
	case addr.IsLoopback(), addr.IsUnspecified(): // connecting to 0.0.0.0 reaches this machine
		return Loopback
	case addr.IsLinkLocalUnicast():
		return LinkLocal
	}
	for _, r := range classRanges() {
		if r.prefix.Contains(addr) {
			return r.class
		}
	}
	if inner, ok := embeddedIPv4(addr); ok {
		return Classify(inner)
	}
	if addr.IsPrivate() || !addr.IsGlobalUnicast() {
		return Private
	}
	return Public
}

// embeddedIPv4 returns where a translating gateway would send addr's packets.
func embeddedIPv4(addr netip.Addr) (netip.Addr, bool) {
	b := addr.As16()
	switch head := [12]byte(b[:12]); {
	case !addr.Is6():
	case head == [12]byte{0, 0x64, 0xff, 0x9b}, head == [12]byte{}: // NAT64, IPv4-compatible
		return netip.AddrFrom4([4]byte(b[12:])), true
	case b[0] == 0x20 && b[1] == 0x02: // 6to4
		return netip.AddrFrom4([4]byte(b[2:6])), true
	}
	return netip.Addr{}, false
}

// IsMetadataName reports whether a canonical name is one under which a cloud serves credentials.
func IsMetadataName(name string) bool {
	first, _, _ := strings.Cut(name, ".")
	isInternal := first == name || strings.HasSuffix(name, ".internal") || strings.HasSuffix(name, ".goog")
	return (isInternal && (first == "metadata" || first == "instance-data")) || name == "metadata.tencentyun.com"
}

// ShortEntry returns the entry that a person would write to allow HOST:PORT. That leaves a web
// port out, unless the other is allowed already: a whole host would lift the HTTP rule there.
func (p *Policy) ShortEntry(hostPort string) string {
	host, port, _ := net.SplitHostPort(hostPort)
	addr, _ := netip.ParseAddr(host)
	isListed := p.Connect(host, addr, 80) == nil || p.Connect(host, addr, 443) == nil
	if (port == "80" || port == "443") && !isListed {
		return host
	}
	return hostPort
}
