package egress

import (
	"net/netip"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxName  = 253
	maxLabel = 63
)

// CanonicalName returns a host name in lower-case ASCII without a final dot.
// It rejects what another program might read as a different name: control
// bytes ("evil.test\x00.example.com"), empty labels, and numbers such as
// 0x7f.1, which inet_aton takes for addresses.
func CanonicalName(untrusted string) (string, bool) {
	name := untrusted
	if len(name) > 4*maxName || !utf8.ValidString(name) {
		return "", false
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil {
			return "", false
		}
	}
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if len(name) > maxName {
		return "", false
	}
	var label string
	for label = range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabel || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", false
		}
	}
	if hex, isHex := strings.CutPrefix(
		label,
		"0x",
	); strings.Trim(label, "0123456789") == "" ||
		(isHex && strings.Trim(hex, "0123456789abcdef") == "") {
		return "", false
	}
	return name, true
}

// CanonicalAddr drops the zone and turns IPv4-mapped IPv6 into IPv4.
func CanonicalAddr(addr netip.Addr) netip.Addr { return addr.WithZone("").Unmap() }

// IsLocalhost reports whether a canonical name means this machine (RFC 6761).
func IsLocalhost(name string) bool {
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}
