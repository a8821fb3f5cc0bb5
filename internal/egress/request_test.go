package egress

import (
	"errors"
	"net/netip"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func watchOf(t testing.TB, name string, spec Spec) Watch {
	t.Helper()
	policy, err := Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return policy.Watch(name, netip.MustParseAddr("203.0.113.1"), 443)
}

func TestTheMostExactEntriesDecide(t *testing.T) {
	for entries, rules := range map[string]int{
		"a.test method=GET":                      1,
		"a.test method=GET|a.test path=/x":       2,
		"a.test method=GET|a.test":               0,
		"a.test|a.test method=GET":               0,
		"a.test method=GET|*|*.test|0.0.0.0/0":   1,
		"203.0.113.1|a.test method=GET":          1,
		"*.test method=GET|a.test":               0,
		"*|*.test method=GET":                    1,
		"a.test:8443 method=GET|b.test path=/|*": 0,
		"203.0.113.0/24 download-only":           1,
	} {
		if got := watchOf(t, "a.test", Spec{Allow: strings.Split(entries, "|")}); len(got.Rules) != rules {
			t.Errorf("%s: %+v, want %d rules", entries, got, rules)
		}
	}
}

func TestACredentialAllowsItsHostsAsFarAsNoEntryNarrowsThem(t *testing.T) {
	spec := Spec{Allow: []string{"*.test method=GET"}, Credentials: []Credential{
		{Name: "OURS", Hosts: []string{"a.test"}}, {Name: "OTHER", Hosts: []string{"b.test", "a.test:8443", "203.0.113.1"}},
	}}
	if got := watchOf(t, "a.test", spec); len(got.Rules) != 1 || !slices.Equal(got.Credentials, []string{"OURS"}) {
		t.Errorf("%+v", got)
	}
	for _, host := range []string{"*", "10.0.0.0/8", "a.test method=GET", ""} {
		if ValidateCredentialHost(host) == nil {
			t.Errorf("a credential may go to %q", host)
		}
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for _, rule := range []string{"method=G/T", "path=x", "path=/[", "path=/a?b", "path=/%zz", "push=main", "push=refs/../x", "a=b"} {
		if ValidateEntry("a.test "+rule) == nil {
			t.Errorf("%s passed", rule)
		}
	}
	if ValidateDeny("a.test method=GET") == nil {
		t.Error("a deny entry took a rule")
	}
}

func TestRulesJudgeRequests(t *testing.T) {
	get := func(path string) Request { return Request{Method: "GET", Path: path} }
	push := func(ref string, deletes bool) Request {
		return Request{Method: "POST", Path: "/", Updates: []RefUpdate{{"refs/heads/a/first", false}, {ref, deletes}}}
	}
	refusedRef := errors.New("any RefError")
	for _, c := range []struct {
		rule    string
		request Request
		want    error
	}{
		{"method=get", get("/"), nil},
		{"method=", get("/"), ErrMethod},
		{"path=", get("/"), ErrPath},
		{"method=GET", Request{Method: "GET", Path: "/", Upgrade: true}, ErrUpgrade},
		{"method=GET method=POST", Request{Method: "GET", Path: "/", Upgrade: true}, nil},
		{"download-only", get("/"), ErrDownloadOnly},
		{"download-only", Request{Method: "POST", Path: "/", Download: true}, nil},
		{"path=/a/**", get("/a"), nil},
		{"path=/a/**", get("/%61/b%20c/.git/..x/100%25"), nil},
		{"path=/a/**", get("/ab"), ErrPath},
		{"path=/a/**", get("/a%2Fb/c"), ErrPath},
		{"path=/a/*", get("/a/b%2Fc"), ErrPath},
		{"path=/a/*", get("/a/b%5Cc"), ErrPath},
		{"path=/a/*/c", get("/a//c"), ErrPath},
		{"path=/a/*/c", get("/a/;x/c"), ErrPath},
		{"path=/a/%2A", get("/a/b"), ErrPath},
		{"path=/a/%2A", get("/a/*"), nil},
		{"path=/@a/*", get("/@a%2fb"), nil},
		{"path=/@a%2F*", get("/%40a/b"), nil},
		{"path=/projects/a%2Fb/**", get("/projects/a%2fb/issues"), nil},
		{"push=refs/heads/a/*", push("refs/heads/a/b/c", false), nil},
		{"push=refs/heads/a/*", push("refs/heads/main", false), refusedRef},
		{"push=refs/heads/a/*", push("refs/heads/a/../main", false), refusedRef},
		{"push=refs/heads/a/*", push("refs/heads/a/b", true), refusedRef},
		{"push=refs/heads/a/* push=:refs/heads/a/*", push("refs/heads/a/b", true), nil},
		{"push=", push("refs/heads/a/b", false), refusedRef},
	} {
		got := watchOf(t, "a.test", Spec{Allow: []string{"a.test " + c.rule}}).Judge(c.request)
		if errors.As(got, new(RefError)) {
			got = refusedRef
		}
		if !errors.Is(got, c.want) {
			t.Errorf("%s, %+v: %v, want %v", c.rule, c.request, got, c.want)
		}
	}
}

var oddPaths = []string{
	"/a/..", "/a/./b", "/a/%2e%2E/b", "/a/.%2e/b", "/a/%252e%252e/b", "/a/%25%32%65%25%32%65/b", "/a/..;x/b", "/a/..%3Bx/b",
	`/a/..\b`, "/a/x%2F..%2Fb", "/a/x%255c..%255cb", "/a/%c0%ae%c0%ae/b", "/a/..%20/b", "/a/%00", "/a/%25u002e%25u002e/b",
	"/a/%EF%BC%8E%EF%BC%8E/b", "/a/%2525252525252e/b", "/a/%zz", "*", "",
}

func TestDotSegmentsAreRefusedInAnySpelling(t *testing.T) {
	watch := watchOf(t, "a.test", Spec{Allow: []string{"a.test path=/a/**"}})
	for _, odd := range oddPaths {
		if err := watch.Judge(Request{Method: "GET", Path: odd}); !errors.Is(err, ErrOddPath) {
			t.Errorf("%s: %v", odd, err)
		}
	}
}

// An allowed path stays under its rule, however often a server decodes and cleans it.
func FuzzPath(f *testing.F) {
	for _, seed := range append(oddPaths, "/a/b", "/a/@b%2Fc") {
		f.Add(seed)
	}
	watch := watchOf(f, "a.test", Spec{Allow: []string{"a.test path=/a/**"}})
	f.Fuzz(func(t *testing.T, escaped string) {
		if watch.Judge(Request{Method: "GET", Path: escaped}) != nil {
			return
		}
		for text, layer := escaped, 0; layer < 3; layer++ {
			var err error
			if text, err = url.PathUnescape(text); err != nil {
				return
			}
			if served := path.Clean(strings.ReplaceAll(text, `\`, "/")); !strings.HasPrefix(served+"/", "/a/") {
				t.Fatalf("%q is allowed, and leads to %q", escaped, served)
			}
		}
	})
}

func FuzzRuleEntry(f *testing.F) {
	f.Add("a.test:80, 443 download-only method=get path=/a/** push= path=/b")
	f.Fuzz(func(t *testing.T, text string) {
		host, rule, err := SplitEntry(text)
		if err != nil || rule == nil {
			return
		}
		if sameHost, same, err := SplitEntry(rule.Entry(host)); err != nil || sameHost != host || !reflect.DeepEqual(same, rule) {
			t.Fatalf("%q is written as %q: %v", text, rule.Entry(host), err)
		}
	})
}
