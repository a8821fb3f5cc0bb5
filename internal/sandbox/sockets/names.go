package sockets

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"lena-exec/internal/egress"
)

const (
	maxAddresses    = 1 << 15
	namesPerAddress = 32
)

// nameBook remembers which allowed names led to which addresses. Forgetting is
// safe: the address is then refused until its name is looked up again.
type nameBook struct {
	mu       sync.Mutex
	resolved map[netip.Addr][]string // latest first
	standIns map[string]netip.Addr
	stoodFor map[netip.Addr]string
	next     uint16
}

func (n *nameBook) note(name string, ips []netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.resolved == nil || len(n.resolved) > maxAddresses {
		n.resolved = map[netip.Addr][]string{}
	}
	for _, ip := range ips {
		others := slices.DeleteFunc(n.resolved[ip], func(other string) bool { return other == name })
		n.resolved[ip] = slices.Insert(others[:min(len(others), namesPerAddress-1)], 0, name)
	}
}

func (n *nameBook) of(ip netip.Addr) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.resolved[ip])
}

// standIn makes up an address, in a range reserved for benchmarks, for a name
// that only the upstream proxy can resolve.
func (n *nameBook) standIn(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.standIns == nil {
		n.standIns, n.stoodFor = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	ip, known := n.standIns[name]
	if !known {
		n.next++
		ip = netip.AddrFrom4([4]byte{198, 19, byte(n.next >> 8), byte(n.next)})
		delete(n.standIns, n.stoodFor[ip])
		n.standIns[name], n.stoodFor[ip] = ip, name
	}
	return ip
}

func (n *nameBook) standsFor(ip netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.stoodFor[ip]
	return name, ok
}

// readHostsFile tells which names a command may have resolved without asking.
// Go's own reverse lookup would go on to ask DNS about the command's address.
func readHostsFile() map[netip.Addr][]string {
	text, _ := os.ReadFile("/etc/hosts")
	names := map[netip.Addr][]string{}
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		ip, err := netip.ParseAddr(fields[0])
		for _, field := range fields[1:] {
			if name, ok := egress.CanonicalName(field); ok && err == nil {
				names[egress.CanonicalAddr(ip)] = append(names[egress.CanonicalAddr(ip)], name)
			}
		}
	}
	return names
}
