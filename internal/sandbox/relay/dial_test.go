package relay

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/rules"
	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestADirectDialJudgesTheAddressFirst(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	server, err := net.Listen("tcp", "127.0.0.1:2222")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	target := Target{name: "a.wild.test", ip: netip.MustParseAddr("127.0.0.1"), port: 2222}
	for entry, want := range map[string]error{"*.wild.test:2222": unix.EACCES, "127.0.0.1:2222": nil} {
		reported := false
		c := &Conn{
			relay: newRelay(egress.Spec{Allow: []string{entry}}), target: target,
			report: func(rules.Finding) { reported = true },
		}
		if err := c.dialDirectly(t.Context()); !errors.Is(err, want) || reported != (want != nil) {
			t.Errorf("allowing %s: got %v, want %v; reported: %v", entry, err, want, reported)
		}
		c.Close()
	}
}

func TestNoHintOffersToAllowADeniedHost(t *testing.T) {
	for why, offers := range map[error]bool{egress.ErrDenied: false, egress.ErrUnlisted: true} {
		if hint := newRelay(egress.Spec{}).refusedLookup("a.test", why).Hint; strings.Contains(hint, "--allow-host") != offers {
			t.Errorf("%v: %s", why, hint)
		}
	}
}
