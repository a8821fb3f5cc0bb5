package packages

import "testing"

// It connects to nothing.
func TestTheProbeRefusesLinkLocalAddresses(t *testing.T) {
	for address, refused := range map[string]bool{"169.254.1.1:80": true, "[fe80::1]:80": true, "10.0.0.1:443": false} {
		if err := refuseLinkLocal("tcp", address, nil); (err != nil) != refused {
			t.Errorf("%s: %v", address, err)
		}
	}
}
