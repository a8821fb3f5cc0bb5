package pipeline

import (
	"strings"
	"testing"

	"lena-exec/audit"
	"lena-exec/internal/egress"
	"lena-exec/internal/manifest"
)

func TestGuardOfADeniedURLOffersNoGrant(t *testing.T) {
	in := &invocation{policy: &manifest.Policy{}}
	in.Entry = audit.EntryHook
	in.policy.Network = egress.Spec{Allow: []string{"good.test"}, Deny: []string{"denied.test"}}
	if finding := in.checkURL("https://good.test/"); finding != nil {
		t.Errorf("an allowed host: %v", finding)
	}
	for host, offered := range map[string]bool{"unlisted.test": true, "denied.test": false} {
		finding := in.checkURL("https://" + host + "/")
		if finding == nil || strings.Contains(finding.Hint, "ask the operator") != offered {
			t.Errorf("%s: %v", host, finding)
		}
	}
}
