package relay

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"lena-exec/internal/egress"
	"lena-exec/rules"
)

// No test in this file sends a packet: each asks only for a decision, or for an
// answer that the relay gives by itself.

const sharedIP = "203.0.113.1"

// newRelay returns a relay whose hosts file has only filed.test, at 203.0.113.3.
func newRelay(spec egress.Spec, env ...string) *Relay {
	r := New(spec, env, func(string) {})
	r.hostsFile = func() map[netip.Addr][]string {
		return map[netip.Addr][]string{netip.MustParseAddr("203.0.113.3"): {"filed.test"}}
	}
	return r
}

func TestDecide(t *testing.T) {
	spec := egress.Spec{
		Allow: []string{"good.test", "filed.test", "*.wild.test", "203.0.113.9"},
		Deny:  []string{"203.0.113.200"},
	}
	for name, c := range map[string]struct{ lookedUp, dest, target, refusal string }{
		"a name's address":          {"good.test", sharedIP + ":443", "good.test:443", ""},
		"a name in the hosts file":  {"", "203.0.113.3:80", "filed.test:80", ""},
		"a listed address":          {"", "203.0.113.9:80", "203.0.113.9:80", ""},
		"a listed address, by name": {"good.test", "203.0.113.9:80", "good.test:80", ""},
		"not looked up":             {"", sharedIP + ":443", "", sharedIP + ":443 is not an allowed host"},
		"another port":              {"good.test", sharedIP + ":22", "", "good.test:22 (" + sharedIP + ") is not an allowed host"},
		"a denied address":          {"good.test", "203.0.113.200:80", "", "network.deny"},
		"a wildcard gone private":   {"a.wild.test", "10.9.0.1:80", "", "private address"},
	} {
		r, dest := newRelay(spec), netip.MustParseAddrPort(c.dest)
		if c.lookedUp != "" {
			r.names.remember(c.lookedUp, []netip.Addr{dest.Addr()})
		}
		target, refusal := r.Decide(dest, 0)
		if c.refusal == "" && (refusal != nil || target.String() != c.target) {
			t.Errorf("%s: got %v, %+v, want %s", name, target, refusal, c.target)
		}
		if c.refusal != "" && (refusal == nil || refusal.Rule != rules.Network || !strings.Contains(refusal.What, c.refusal)) {
			t.Errorf("%s: got %+v, want a refusal with %q", name, refusal, c.refusal)
		}
	}
}

func TestAMadeUpAddressOpensOnlyItsNamesPorts(t *testing.T) {
	r := newRelay(egress.Spec{Allow: []string{"a.test:443", "b.test:22"}})
	a, b := r.names.makeUpAddress("a.test"), r.names.makeUpAddress("b.test")
	if target, refusal := r.Decide(netip.AddrPortFrom(a, 443), 0); refusal != nil || target.String() != "a.test:443" {
		t.Errorf("got %v, %+v", target, refusal)
	}
	for _, dest := range []netip.AddrPort{netip.AddrPortFrom(a, 22), netip.AddrPortFrom(b, 443), netip.AddrPortFrom(b.Next(), 22)} {
		if _, refusal := r.Decide(dest, 0); refusal == nil {
			t.Errorf("%v was allowed", dest)
		}
	}
}

func TestALateAddressIsJudged(t *testing.T) {
	r, target := newRelay(egress.Spec{Allow: []string{"*.wild.test:22"}}), Target{name: "a.wild.test", port: 22}
	for ip, allowed := range map[string]bool{sharedIP: true, "10.9.0.1": false, "127.0.0.1": false} {
		if refusal := r.decideResolved(target, netip.MustParseAddr(ip)); (refusal == nil) != allowed {
			t.Errorf("%s: %+v", ip, refusal)
		}
	}
}

func TestACarriedNameIsQuotedAndCut(t *testing.T) {
	r := newRelay(egress.Spec{Allow: []string{"good.test"}})
	refusal := r.decideCarried(Target{name: "good.test", port: 80}, "HTTP Host", "\x1b[2J"+strings.Repeat("a", 5000))
	if refusal == nil || strings.Contains(refusal.What+refusal.Target, "\x1b") || len(refusal.What) > 500 {
		t.Errorf("got %+v", refusal)
	}
}

func TestNameBookIsBounded(t *testing.T) {
	var book nameBook
	ip := netip.MustParseAddr("2001:db8::")
	for i := range 2 * namesPerAddress {
		book.remember(strconv.Itoa(i), []netip.Addr{ip})
	}
	if names := book.leadingTo(ip); len(names) != namesPerAddress || names[0] != strconv.Itoa(2*namesPerAddress-1) {
		t.Errorf("got %q", names)
	}
	for range maxAddresses + 10 {
		ip = ip.Next()
		book.remember("a.test", []netip.Addr{ip})
	}
	if len(book.resolved) > maxAddresses+1 || book.leadingTo(ip) == nil {
		t.Errorf("%d addresses, and %q for the latest", len(book.resolved), book.leadingTo(ip))
	}
}

func query(t *testing.T, header dnsmessage.Header, name string) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	packed, err := (&dnsmessage.Message{Header: header, Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

// With a proxy set, the relay resolves no name itself, whatever it decides.
const proxySetting = "all_proxy=http://proxy.invalid"

func TestAnswerQuery(t *testing.T) {
	for name, c := range map[string]struct {
		query    string
		underWay int32
		code     dnsmessage.RCode
		reported bool
	}{
		"allowed":           {"A.Wild.test.", 0, dnsmessage.RCodeSuccess, false},
		"this machine":      {"app.localhost.", 0, dnsmessage.RCodeSuccess, false},
		"unlisted":          {"evil.test.", 0, dnsmessage.RCodeNameError, true},
		"denied":            {"no.wild.test.", 0, dnsmessage.RCodeNameError, true},
		"no proper name":    {"a b.wild.test.", 0, dnsmessage.RCodeNameError, true},
		"the search domain": {"evil.test." + searchDomain + ".", 0, dnsmessage.RCodeNameError, false},
		"reverse":           {"1.113.0.203.in-addr.arpa.", 0, dnsmessage.RCodeNameError, false},
		"too many at once":  {"a.wild.test.", maxLookups, dnsmessage.RCodeServerFailure, false},
	} {
		r := newRelay(egress.Spec{Allow: []string{"*.wild.test"}, Deny: []string{"no.wild.test"}}, proxySetting)
		r.lookups.Store(c.underWay)
		reported, answers := false, make(chan []byte)
		report, respond := func(rules.Finding) { reported = true }, func(answer []byte) { answers <- answer }
		if !r.AnswerQuery(query(t, dnsmessage.Header{ID: 7}, c.query), report, respond) {
			t.Fatalf("%s was not taken for a query", name)
		}
		var answer dnsmessage.Message
		err := answer.Unpack(<-answers)
		hasAddress := len(answer.Answers) == 1
		if err != nil || answer.ID != 7 || answer.RCode != c.code || hasAddress != (c.code == dnsmessage.RCodeSuccess) {
			t.Errorf("%s: %v, %+v", name, err, answer)
		}
		if reported != c.reported {
			t.Errorf("%s: reported is %v", name, reported)
		}
	}
}

func TestOnlyQueriesAreAnswered(t *testing.T) {
	const update = 5
	for name, payload := range map[string][]byte{
		"text":        []byte("leak"),
		"a response":  query(t, dnsmessage.Header{Response: true}, "localhost."),
		"an update":   query(t, dnsmessage.Header{OpCode: update}, "localhost."),
		"no question": make([]byte, 12),
	} {
		if newRelay(egress.Spec{}, proxySetting).AnswerQuery(payload, func(rules.Finding) {}, func([]byte) {}) {
			t.Errorf("%s was taken for a query", name)
		}
	}
}

func TestWhichProxyServes(t *testing.T) {
	p := readProxies([]string{"http_proxy=plain.test", "HTTPS_PROXY=secure.test", "no_proxy=near.test"})
	for target, want := range map[Target]string{
		{name: "far.test", port: 80}:                                         "plain.test",
		{name: "far.test", port: 443}:                                        "secure.test",
		{name: "far.test", port: 22}:                                         "secure.test",
		{name: "near.test", port: 443}:                                       "",
		{name: "own.test", ip: netip.MustParseAddr("127.0.0.1"), port: 443}:  "",
		{name: "link.test", ip: netip.MustParseAddr("fe80::1234"), port: 80}: "",
	} {
		if got := p.pick(target); (got == nil) != (want == "") || (got != nil && got.Host != want) {
			t.Errorf("%v goes through %v, want %q", target, got, want)
		}
	}
}

func TestAPipeWithDataServesNoOtherConnection(t *testing.T) {
	var pool pipePool
	var taken []*pipe
	for p := pool.take(); p != nil && len(taken) <= maxPipes; p = pool.take() {
		taken = append(taken, p)
	}
	if len(taken) != maxPipes {
		t.Errorf("took %d pipes", len(taken))
	}
	for _, p := range taken {
		pool.give(p, false)
	}
	if fresh := pool.take(); fresh == nil || slices.Contains(taken, fresh) {
		t.Error("a pipe that was not empty was given out again, or none was")
	}
}

func TestAProxysAnswerIsChecked(t *testing.T) {
	for answer, want := range map[string]string{
		"HTTP/1.1 200 OK\r\n\r\n":                    "",
		"HTTP/1.1 403 No\r\n\r\n":                    "status 403",
		"hello there\r\n\r\n":                        "not HTTP",
		"HTTP/1.1 200 " + strings.Repeat("x", 1<<15): "over 16 KiB",
	} {
		err := tunnel(scripted{strings.NewReader(answer)}, Target{name: "a.test", port: 22}, "")
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%.20q: got %v, want %q", answer, err, want)
		}
		if _, declined := errors.AsType[declinedError](err); declined != (want == "status 403") {
			t.Errorf("%.20q: declined is %v", answer, declined)
		}
	}
}

// scripted is a peer that gives a fixed answer.
type scripted struct{ *strings.Reader }

func (scripted) Write(data []byte) (int, error) { return len(data), nil }
