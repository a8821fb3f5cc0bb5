package relay

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"lena-exec/internal/egress"
)

// These bound the memory that a command can take up by looking up names under a wildcard.
const (
	maxAddresses    = 1 << 15
	namesPerAddress = 32
)

// nameBook remembers which allowed names led to which addresses. Forgetting is
// safe: the address is then refused until its name is looked up again.
type nameBook struct {
	mu            sync.Mutex
	resolved      map[netip.Addr][]string // latest first
	madeUpAddress map[string]netip.Addr
	madeUpName    map[netip.Addr]string
	next          uint16
}

func (n *nameBook) remember(name string, ips []netip.Addr) {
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

// leadingTo returns the names that have resolved to ip, latest first.
func (n *nameBook) leadingTo(ip netip.Addr) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.resolved[ip])
}

// makeUpAddress makes up an address, in a range reserved for benchmarks, for a name
// that only the upstream proxy can resolve.
func (n *nameBook) makeUpAddress(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.madeUpAddress == nil {
		n.madeUpAddress, n.madeUpName = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	ip, known := n.madeUpAddress[name]
	if !known {
		n.next++
		ip = netip.AddrFrom4([4]byte{198, 19, byte(n.next >> 8), byte(n.next)})
		delete(n.madeUpAddress, n.madeUpName[ip]) // the counter may have wrapped round
		n.madeUpAddress[name], n.madeUpName[ip] = ip, name
	}
	return ip
}

// madeUpFor returns the name for which ip was made up.
func (n *nameBook) madeUpFor(ip netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.madeUpName[ip]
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
		if err != nil {
			continue
		}
		ip = egress.CanonicalAddr(ip)
		for _, field := range fields[1:] {
			if name, ok := egress.CanonicalName(field); ok {
				names[ip] = append(names[ip], name)
			}
		}
	}
	return names
}
