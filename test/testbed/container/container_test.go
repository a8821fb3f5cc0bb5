package container

import (
	"strings"
	"testing"
)

func TestHardenedContainerIsAsStrictAsDockers(t *testing.T) {
	const script = `echo pid=$$ uid=$(id -u)
		grep -q 'CapBnd:.0*$' /proc/self/status && echo no-capabilities
		touch /tmp/x 2>/dev/null || echo read-only
		unshare --user true 2>/dev/null || echo no-namespaces
		ls /sys/class/net`
	out, err := New(t).Command(Spec{User: "1000:1000", Hardened: true, Argv: []string{"sh", "-c", script}}).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	const want = "pid=1 uid=1000 no-capabilities read-only no-namespaces lo"
	if got := strings.Join(strings.Fields(string(out)), " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
