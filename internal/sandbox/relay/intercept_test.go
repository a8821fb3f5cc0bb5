package relay

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"lena-exec/internal/egress"
)

func TestGuardOfTheNameSentToAWatchedHost(t *testing.T) {
	r := newRelay(egress.Spec{Allow: []string{"good.test method=GET"}})
	for host, allowed := range map[string]bool{"good.test": true, "other.test": false, "203.0.113.200": false} {
		client, command, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = command.WriteString("GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n")
		_ = command.Close()
		c := &Conn{relay: r, client: client, target: Target{name: "good.test", ip: netip.MustParseAddr(sharedIP), port: 80}}
		name, refusal := c.chooseName([]string{"good.test"}, []string{"good.test"})
		_ = client.Close()
		isUnlisted := refusal != nil && strings.Contains(refusal.What, egress.ErrUnlisted.Error())
		if isUnlisted == allowed || (name == host) != allowed {
			t.Errorf("%s: got %q, %v", host, name, refusal)
		}
	}
}
