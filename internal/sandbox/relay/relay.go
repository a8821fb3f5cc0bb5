// Package relay is the only way from a sandbox to other hosts. It answers the
// commands' DNS queries, and carries their TCP connections. It knows nothing of
// system calls: package sockets tells it what a command wants.
//
// A connection takes three steps:
//
//   - [Relay.Decide] (decide.go) turns an address into an allowed [Target], or
//     refuses. Every other question about a host is answered in that file too.
//   - [Relay.Dial] (dial.go) reaches the target, directly or through the machine's
//     proxy. The command's connect waits for that, with no lock or worker held.
//   - [Conn.Serve] (serve.go) moves the bytes, and judges the names among them.
package relay

import (
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"

	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/relay/terminate"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Relay serves one sandbox. It is safe for concurrent use.
type Relay struct {
	ownServers bool // commands may run loopback servers, which changes a refusal's wording
	contacted  func(host string)

	operator Operator // nil if nobody can change the policy
	widening workspace.Widening

	mayBeRegistry func(entry string) bool // for hints; may be nil

	following sync.Once // starts followRemovals

	policy     func() *egress.Policy
	proxies    func() proxies
	hostsFile  func() map[netip.Addr][]string
	terminator *terminate.Terminator
	names      nameBook
	pipes      pipePool
	lookups    atomic.Int32 // how many are under way

	mu      sync.Mutex
	serving map[*Conn]bool
}

// New returns a relay that tells contacted of each host that it reaches. hostEnv
// is the user's environment, for its proxy settings. Nothing is opened or parsed
// until it is needed.
func New(spec egress.Spec, hostEnv []string, contacted func(host string)) *Relay {
	return &Relay{
		ownServers: spec.Loopback,
		contacted:  contacted,
		policy: sync.OnceValue(func() *egress.Policy {
			policy, _ := egress.Compile(spec) // the manifest has reported bad entries; these allow nothing
			return policy
		}),
		proxies:   sync.OnceValue(func() proxies { return readProxies(hostEnv) }),
		hostsFile: sync.OnceValue(readHostsFile),
		serving:   map[*Conn]bool{},
	}
}

// Policy returns the host policy that is in force.
func (r *Relay) Policy() *egress.Policy { return r.policy() }

// Reporter logs a refusal, and tells the command's caller. It comes with each
// query and connection, since a refusal names the program that made it.
type Reporter func(rules.Finding)

// Target is a destination. Outside this package, only Decide and Question can make one.
type Target struct {
	name  string     // empty if the command gave a bare address
	ip    netip.Addr // invalid if the name is yet to be resolved
	port  uint16
	scope uint32 // the interface of a link-local IPv6 address
	// isUnlisted means that nothing may be looked up or dialled without a person's yes.
	isUnlisted bool

	isNameserver bool // the relay's own DNS service
}

// String returns HOST:PORT, with the name if there is one.
func (t Target) String() string { return net.JoinHostPort(t.host(), strconv.Itoa(int(t.port))) }

func (t Target) host() string {
	if t.name == "" {
		return t.ip.String()
	}
	return t.name
}
