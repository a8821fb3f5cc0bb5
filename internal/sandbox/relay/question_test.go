package relay

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"lena-exec/internal/egress"
	"lena-exec/workspace"
)

// watcher is an operator who is always there. Like all of decide_test.go, this sends no packet.
type watcher struct{ policy *egress.Policy }

func (w watcher) Policy() *egress.Policy                 { return w.policy }
func (watcher) MayAsk(string) bool                       { return true }
func (watcher) Ask(context.Context, string, func() bool) {}

func TestOnlyWhatIsMerelyUnlistedIsAQuestion(t *testing.T) {
	spec := egress.Spec{Deny: []string{"denied.test", "203.0.113.200"}}
	policy, _ := egress.Compile(spec)
	r := newRelay(spec)
	r.Obey(watcher{policy}, workspace.Widening{ByGrant: true})
	for dest, want := range map[string]bool{
		"203.0.113.7:443": true, "10.0.0.1:5432": true, "127.0.0.1:5432": true,
		"203.0.113.200:443": false, "169.254.169.254:80": false, "[fd00:ec2::254]:80": false, "100.100.100.200:80": false,
	} {
		if _, got := r.Question(netip.MustParseAddrPort(dest), 0); got != want {
			t.Errorf("%s is a question: %v", dest, got)
		}
	}
	for name, want := range map[string]bool{
		"other.test.": true, "metadata.example.test.": true,
		"denied.test.": false, "Metadata.Google.Internal.": false, "instance-data.": false, "a b.test.": false,
	} {
		if _, got := r.answerForQuestion(name, dnsmessage.TypeA); got != want {
			t.Errorf("%s gets an address: %v", name, got)
		}
	}
	if hint := r.decideLookup("--packages").Hint; !strings.Contains(hint, "`lena-exec allow -- --packages`") {
		t.Errorf("a host's name can pose as a flag: %s", hint)
	}
}
