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
	if len(name) > utf8.UTFMax*maxName || !utf8.ValidString(name) {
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
		if !isLabel(label) {
			return "", false
		}
	}
	if isNumber(label) { // the last one
		return "", false
	}
	return name, true
}

func isLabel(text string) bool {
	return text != "" && len(text) <= maxLabel && consistsOf(text, "abcdefghijklmnopqrstuvwxyz0123456789-_")
}

// isNumber is true of what inet_aton reads as a part of an address.
func isNumber(label string) bool {
	if hex, isHex := strings.CutPrefix(label, "0x"); isHex {
		return consistsOf(hex, "0123456789abcdef")
	}
	return consistsOf(label, "0123456789")
}

func consistsOf(text, alphabet string) bool { return strings.Trim(text, alphabet) == "" }

// CanonicalAddr drops the zone and turns IPv4-mapped IPv6 into IPv4.
func CanonicalAddr(addr netip.Addr) netip.Addr { return addr.WithZone("").Unmap() }

// IsLocalhost reports whether a canonical name means this machine (RFC 6761).
func IsLocalhost(name string) bool {
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}
