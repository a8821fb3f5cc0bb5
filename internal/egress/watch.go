package egress

import (
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Watch is what the policy says about the HTTP requests to one host and port.
// The zero value asks for no look at them.
type Watch struct {
	// Rules are those of which one must allow a request. Without any, all are allowed.
	Rules []Rule
	// Credentials names those that the host may get.
	Credentials []string
}

// Applies reports whether the host's requests must be read.
func (w Watch) Applies() bool { return len(w.Rules)+len(w.Credentials) > 0 }

// Watch finds the rules and credentials of a destination, given as for Connect.
// The entries that name it most exactly decide, so "*" does not lift the rule
// for one host; among them, one without a rule allows everything.
func (p *Policy) Watch(name string, addr netip.Addr, port uint16) (w Watch) {
	addr = CanonicalAddr(addr)
	best, whole := math.MinInt, false
	for _, e := range p.allow {
		hasAddress := e.prefix.Contains(addr) || e.isLocalhostAt(addr)
		if !e.hasPort(port) || (!hasAddress && !e.hasName(name)) {
			continue
		}
		if e.credential != "" {
			// Another site at a listed address is not the host that was meant.
			if e.hasName(name) || name == "" || name == "localhost" {
				w.Credentials = append(w.Credentials, e.credential)
			}
			continue
		}
		if e.exactness() > best {
			best, whole, w.Rules = e.exactness(), false, nil
		}
		if e.exactness() == best && e.rule != nil {
			w.Rules = append(w.Rules, *e.rule)
		} else if e.exactness() == best {
			whole = true
		}
	}
	if whole {
		w.Rules = nil
	}
	return w
}

// exactness ranks a name or a single address over wildcards, and those over ranges.
func (e entry) exactness() int {
	switch {
	case e.wildcard:
		return len(e.name)
	case e.prefix.IsValid() && !e.prefix.IsSingleIP():
		return e.prefix.Bits() - e.prefix.Addr().BitLen()
	case e.prefix.IsValid():
		return maxName + 1
	}
	return maxName + 2
}

// Watched lists the hosts that have a rule or a credential: domains, each with
// all below it, and ranges. The empty domain stands for every name.
func (p *Policy) Watched() (domains []string, ranges []netip.Prefix) {
	for _, e := range p.allow {
		switch {
		case e.rule == nil && e.credential == "":
		case e.name == "localhost" || e.prefix.Addr().IsLoopback():
			domains = append(domains, "localhost")
			ranges = append(ranges, netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"))
		case e.prefix.IsValid():
			ranges = append(ranges, e.prefix)
		default:
			domains = append(domains, strings.TrimPrefix(e.name, "."))
		}
	}
	slices.Sort(domains)
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(domains), slices.Compact(ranges)
}

// Watches reports whether any host has a rule or a credential. It compiles nothing.
func (s Spec) Watches() bool {
	return len(s.Credentials) > 0 || slices.ContainsFunc(s.Allow, HasRule)
}

// HasRule reports whether an entry's text goes on after its host.
func HasRule(entry string) bool {
	_, rule, err := SplitEntry(entry)
	return rule != nil || err != nil
}

// Authorities spells a valid entry as URLs would: once for each port, and at most a few times.
func Authorities(text string) (all []string) {
	const most = 16
	e, _ := parseEntry(text)
	host := e.name
	if e.wildcard {
		host = "*" + host
	} else if host == "" {
		host = e.prefix.Addr().String()
	}
	if e.ports == nil || e.hasAllPorts() {
		e.ports = []portRange{{443, 443}}
	}
	for _, ports := range e.ports {
		for port := int(ports.low); port <= int(ports.high) && len(all) < most; port++ {
			all = append(all, strings.TrimSuffix(net.JoinHostPort(host, strconv.Itoa(port)), ":443"))
		}
	}
	return all
}
