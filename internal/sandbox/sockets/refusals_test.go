package sockets

import (
	"errors"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/rules"
	"lena-exec/seccomp"
)

// No test in this file connects or sends: each asks only for a verdict.

// emptyHost has no files, and collects refusals.
type emptyHost struct {
	Host
	refusals chan rules.Finding
}

func (h emptyHost) Deny(_ *seccomp.Call, refusal rules.Finding)     { h.refusals <- refusal }
func (emptyHost) Locate(*seccomp.Call, string) (int, string, error) { return -1, "", unix.ENOENT }

// expectVerdict checks the error that a new broker gives, and the rule that it names, if any.
func expectVerdict(t *testing.T, what string, ask func(*Broker) error, want error, wantRule string) {
	t.Helper()
	host := emptyHost{refusals: make(chan rules.Finding, 8)}
	b := New(egress.Spec{}, nil, host)
	err := ask(b)
	rule := ""
	if len(host.refusals) > 0 {
		rule = (<-host.refusals).Rule
	}
	if !errors.Is(err, want) || rule != wantRule {
		t.Errorf("%s: got %v and the rule %q, want %v and %q", what, err, rule, want, wantRule)
	}
}

func TestASpecialSocketIsRefusedAloud(t *testing.T) {
	create := func(family uint64) func(*Broker) error {
		return func(b *Broker) error {
			_, err := b.create(&seccomp.Call{Args: [6]uint64{family, unix.SOCK_RAW}})
			return err
		}
	}
	expectVerdict(t, "raw", create(unix.AF_INET), unix.EACCES, rules.Network)
	expectVerdict(t, "packet", create(unix.AF_PACKET), unix.EACCES, rules.Network)
	expectVerdict(t, "vsock", create(unix.AF_VSOCK), unix.EACCES, rules.Network)
	expectVerdict(t, "Bluetooth", create(unix.AF_BLUETOOTH), unix.EAFNOSUPPORT, "")
}

func TestFastOpenIsNotLeftToTheKernel(t *testing.T) {
	send := func(flags uint64) func(*Broker) error {
		return func(b *Broker) error {
			_, err := b.send(&seccomp.Call{Nr: unix.SYS_SENDTO, Args: [6]uint64{3: flags}}, nil)
			return err
		}
	}
	expectVerdict(t, "Fast Open", send(unix.MSG_FASTOPEN), unix.EOPNOTSUPP, rules.Network)
	expectVerdict(t, "another flag", send(unix.MSG_NOSIGNAL), errHarmless, "")
}

func TestAnEnginesSocketIsKnownByItsNameAlone(t *testing.T) {
	find := func(name string) func(*Broker) error {
		return func(b *Broker) error {
			_, err := b.findUnix(&seccomp.Call{}, address{family: unix.AF_UNIX, name: name}, unix.SOCK_STREAM)
			return err
		}
	}
	for _, name := range []string{"absent/docker.sock", "\x00absent/docker.sock", "\x00/containerd-shim/absent"} {
		expectVerdict(t, name, find(name), unix.EACCES, rules.DockerSocket)
	}
	expectVerdict(t, "another file", find("absent/app.sock"), unix.ENOENT, "")
	expectVerdict(t, "another abstract name", find("\x00absent/app.sock"), unix.ECONNREFUSED, "")
}

func TestAnOptionalServiceSeemsAbsentUnderEitherName(t *testing.T) {
	refuse := func(spelt, realPath string) func(*Broker) error {
		return func(b *Broker) error {
			return b.refuseUnix(&seccomp.Call{}, address{family: unix.AF_UNIX, name: spelt}, realPath)
		}
	}
	expectVerdict(t, "as spelt", refuse("/dev/log", "/srv/socket"), unix.ENOENT, rules.Network)
	expectVerdict(t, "by its real path", refuse("link", "/dev/log"), unix.ENOENT, rules.Network)
	expectVerdict(t, "neither", refuse("link", "/srv/socket"), unix.EACCES, rules.Network)
}

func TestAQueryIsAnsweredOnlyOnTheDNSPort(t *testing.T) {
	question := dnsmessage.Question{
		Name: dnsmessage.MustNewName("localhost."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET,
	}
	query, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		t.Fatal(err)
	}
	send := func(port uint16) func(*Broker) error {
		return func(b *Broker) error {
			closed := &socket{fd: -1, family: unix.AF_INET}
			return b.sendUDP(&seccomp.Call{}, closed, inet(unix.AF_INET, netip.MustParseAddr("127.0.0.1"), port), query)
		}
	}
	expectVerdict(t, "another port", send(5353), unix.EACCES, rules.Network)
	expectVerdict(t, "DNS", send(dnsPort), nil, "")
}
