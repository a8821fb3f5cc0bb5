package egress

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

func compile(t *testing.T, spec Spec) *Policy {
	t.Helper()
	policy, err := Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func addr(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip
}

func TestBadEntriesNameTheirFault(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a host", "https://example.com": "is a URL", "example.com/path": "without a path", "example.com:": "ports are",
		"example.com:0": "ports are", "example.com:70000": "ports are", "example.com:9-8": "ports are", "a*.example.com": "not a host",
		"*.*.example.com": "not a host", "exa mple.com": "not a host", "example..com": "not a host", "0x7f.1": "not a host",
		"010.0.0.1": "not a host", "2130706433": "not a host", "a\x00.example.com": "not a host", "10.0.0.0/33": "not a range",
		"user@example.com": "not a host", strings.Repeat("a", 64) + ".test": "not a host",
	} {
		if err := ValidateEntry(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
	policy, err := Compile(Spec{Allow: []string{"example.com"}, Deny: []string{"bad entry"}})
	if err == nil || policy.Connect("example.com", addr("203.0.113.1"), 443) == nil {
		t.Error("a bad deny entry left the allow list in force")
	}
}

func TestClassify(t *testing.T) {
	for class, texts := range map[Class]string{
		Public:    "203.0.113.7 172.32.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107",
		Private:   "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 fec0::1 ::ffff:10.0.0.1 2002:a00:1:: 0.1.2.3 224.0.0.1 255.255.255.255 ff02::1",
		Loopback:  "127.0.0.1 127.9.9.9 ::1 0.0.0.0 :: ::ffff:127.0.0.1 64:ff9b::7f00:1 ::127.0.0.1",
		LinkLocal: "169.254.169.254 fe80::1%eth0 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fd00:ec2::254 100.100.100.200",
	} {
		for text := range strings.FieldsSeq(texts) {
			if got := Classify(netip.MustParseAddr(text)); got != class {
				t.Errorf("%s is of class %d, want %d", text, got, class)
			}
		}
	}
}

func TestConnect(t *testing.T) {
	const public = "203.0.113.1"
	for _, c := range []struct {
		allow, deny, name, ip string
		port                  uint16
		want                  error
	}{
		{"", "", "example.com", public, 443, ErrUnlisted},
		{"Example.COM.", "", "example.com", public, 443, nil},
		{"example.com", "", "example.com", public, 80, nil},
		{"example.com", "", "example.com", public, 22, ErrUnlisted},
		{"example.com", "", "", public, 443, ErrUnlisted},
		{"example.com", "", "a.example.com", public, 443, ErrUnlisted},
		{"example.com:22", "", "example.com", public, 443, ErrUnlisted},
		{"example.com:22,8000-8100", "", "example.com", public, 8100, nil},
		{"example.com:*", "", "example.com", public, 1, nil},
		{"bücher.example", "", "xn--bcher-kva.example", public, 443, nil},
		{"*.example.com", "", "a.b.example.com", public, 443, nil},
		{"*.example.com", "", "example.com", public, 443, ErrUnlisted},
		{"*.example.com", "", "badexample.com", public, 443, ErrUnlisted},
		{"*.example.com", "", "a.example.com", "10.0.0.1", 443, ErrPrivate},
		{"*.example.com", "", "a.example.com", "::ffff:127.0.0.1", 443, ErrPrivate},
		{"*.example.com 10.0.0.0/8", "", "a.example.com", "10.0.0.1", 443, nil},
		{"*", "", "any.test", public, 443, nil},
		{"*", "", "", public, 443, ErrUnlisted},
		{"db.test:5432", "", "db.test", "10.0.0.1", 5432, nil},
		{"db.test", "", "db.test", "169.254.169.254", 80, ErrLinkLocal},
		{"0.0.0.0/0", "", "", "169.254.169.254", 80, ErrLinkLocal},
		{"169.254.0.0/16", "", "", "169.254.169.254", 80, ErrLinkLocal},
		{"169.254.169.254", "", "", "::ffff:169.254.169.254", 80, nil},
		{"0.0.0.0/0:*", "", "", "127.0.0.1", 5432, ErrUnlisted},
		{"127.0.0.0/8:5432", "", "", "127.0.0.2", 5432, nil},
		{"localhost:5432", "", "", "::1", 5432, nil},
		{"localhost:5432", "", "", "127.0.0.1", 5433, ErrUnlisted},
		{"[2001:db8::1]:22", "", "", "2001:db8::1", 22, nil},
		{"2001:db8::1", "", "", "2001:db8::1", 443, nil},
		{"2001:db8::/32:22", "", "", "2001:db8::9", 22, nil},
		{"::ffff:10.0.0.0/104", "", "", "10.1.1.1", 80, nil},
		{"*.example.com:*", "a.example.com", "a.example.com", public, 22, ErrDenied},
		{"example.com", "example.com:80", "example.com", public, 443, nil},
		{"example.com", "203.0.113.0/24", "example.com", "::ffff:" + public, 443, ErrDenied},
		{"::/0", "203.0.113.0/24", "", "64:ff9b::cb00:7101", 443, ErrDenied},
	} {
		policy := compile(t, Spec{Allow: strings.Fields(c.allow), Deny: strings.Fields(c.deny)})
		if got := policy.Connect(c.name, addr(c.ip), c.port); !errors.Is(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestLookup(t *testing.T) {
	policy := compile(t, Spec{Allow: []string{"db.test:5432", "*.example.com", "0.0.0.0/0"}, Deny: []string{"a.example.com", "b.example.com:80"}})
	for name, want := range map[string]error{"db.test": nil, "b.example.com": nil, "a.example.com": ErrDenied, "other.test": ErrUnlisted} {
		if exact, got := policy.Lookup(name); !errors.Is(got, want) || exact != (name == "db.test") {
			t.Errorf("%s: %v, %v", name, exact, got)
		}
	}
}

func TestCarried(t *testing.T) {
	policy := compile(t, Spec{Allow: []string{"*.example.com", "203.0.113.1"}, Deny: []string{"no.example.com"}})
	for authority, allowed := range map[string]bool{
		"a.example.com": true, "A.Example.COM.:443": true, "203.0.113.1:80": true, "[::ffff:203.0.113.1]": true,
		"evil.test": false, "NO.example.com.": false, "no.example.com:80": false, "evil.test\x00.example.com": false, "203.0.113.2": false,
		"evil.test#.example.com": false, "evil.test/.example.com": false, "a.example.com@evil.test": false, "a.example.com:80@evil.test": false,
		"evil.test, a.example.com": false, "localhost": false, "": false,
	} {
		if err := policy.Carried(authority, addr("203.0.113.1"), 443); (err == nil) != allowed {
			t.Errorf("%q: %v", authority, err)
		}
	}
}

func TestMayListen(t *testing.T) {
	policy := compile(t, Spec{Listen: []string{"0.0.0.0:8080", "9000-9001", "192.0.2.1"}})
	for text, want := range map[string]bool{"0.0.0.0:8080": true, "[::]:8080": true, "[::]:9001": true, "192.0.2.1:1": true, "0.0.0.0:8081": false, "0.0.0.0:0": false} {
		if policy.MayListen(netip.MustParseAddrPort(text)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
	if ValidateListen("example.com:80") == nil {
		t.Error("a name was taken as a listener's address")
	}
}

func FuzzEntry(f *testing.F) {
	for _, seed := range []string{"*.example.com:80,443", "[::1]:1-2", "10.0.0.0/8:*", "Bücher.example."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ValidateEntry(text), ValidateListen(text)
		if name, ok := CanonicalName(text); ok {
			if again, _ := CanonicalName(name); again != name {
				t.Errorf("%q is canonically %q, and then %q", text, name, again)
			}
		}
	})
}
