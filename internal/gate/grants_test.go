package gate

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"lena-exec/audit"
	"lena-exec/internal/egress"
)

func newStore(t *testing.T) (GrantStore, *audit.Log) {
	dir := t.TempDir()
	log, err := audit.Open(audit.Config{Path: dir + "/log"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	return GrantStore{StateDir: dir, Workspace: "/src/app"}, log
}

func plant(t *testing.T, store GrantStore, content string) {
	_ = os.MkdirAll(filepath.Dir(store.File()), 0o700)
	if err := os.WriteFile(store.File(), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTheStoredSampleIsReadAndWritten(t *testing.T) {
	sample, err := os.ReadFile("testdata/grants-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	store, _ := newStore(t)
	plant(t, store, string(sample))
	grants, err := store.Read()
	if err != nil || len(grants) != 9 || grants[1].Entry() != "files.example.com download-only" {
		t.Fatalf("%v, %v", grants, err)
	}
	fresh, log := newStore(t)
	if _, err := fresh.Add(log, "test", grants...); err != nil {
		t.Fatal(err)
	}
	if written, _ := os.ReadFile(fresh.File()); string(written) != string(sample) {
		t.Errorf("the format has changed; that needs a new version and sample:\n%s", written)
	}
	if name := filepath.Base(store.File()); name != "c0167fc91cc666ffa066a8e6.json" {
		t.Errorf("stored grants would no longer be found: the name is now %s", name)
	}
}

func TestGrantsThatCannotBeUnderstoodAreAnError(t *testing.T) {
	for content, want := range map[string]string{
		`{"version": 2, "grants": {}}`:                  "newer lena-exec",
		`{"version": 1, "grants": [{"kind": "other"}]}`: "newer lena-exec",
		`{"grants": []}`:                                "no format version",
		`{"version": 1, "gra`:                           "damaged",
	} {
		store, log := newStore(t)
		plant(t, store, content)
		_, err := store.Add(log, "test", Grant{Kind: GrantHost, Value: "a.test"})
		if kept, _ := os.ReadFile(store.File()); err == nil || !strings.Contains(err.Error(), want) || string(kept) != content {
			t.Errorf("%s: %v", content, err)
		}
	}
}

func TestNoGrantIsLostOrUnlogged(t *testing.T) {
	store, log := newStore(t)
	var adding sync.WaitGroup
	for i := range 10 {
		adding.Go(func() { _, _ = store.Add(log, "test", Grant{Kind: GrantEnv, Value: "V" + strconv.Itoa(i)}) })
	}
	adding.Wait()
	if _, err := store.Add(log, "test", Grant{Kind: GrantRead, Value: "/\xff"}); err == nil {
		t.Error("a name was stored that JSON changes")
	}
	full, err := syscall.Open("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	broken, err := audit.Open(audit.Config{Path: "fd:" + strconv.Itoa(full)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := store.Add(broken, "test", Grant{Kind: GrantEnv, Value: "UNLOGGED"}); err == nil {
		t.Error("a grant needs no record")
	}
	if grants, _ := store.Read(); len(grants) != 10 {
		t.Errorf("stored: %v", grants)
	}
}

func TestRemovingAGrantLeavesWhatTheManifestAllows(t *testing.T) {
	store, log := newStore(t)
	held := []Grant{{Kind: GrantHost, Value: "both.test"}, {Kind: GrantHost, Value: "granted.test"}, {Kind: GrantCredential, Value: "T=api.test"}}
	_, _ = store.Add(log, "test", held...)
	hosts := Gate{Grants: Grants{store, held}}.Hosts(egress.Spec{
		Allow:       []string{"both.test", "both.test", "granted.test"},
		Credentials: []egress.Credential{{Name: "T", Hosts: []string{"api.test"}}},
	}, nil)
	allowed := func() []string {
		return slices.DeleteFunc([]string{"both.test", "granted.test", "api.test"}, func(name string) bool {
			return hosts.Policy().Connect(name, netip.Addr{}, 443) != nil
		})
	}
	if got := allowed(); len(got) != 3 {
		t.Errorf("at first: %q", got)
	}
	_, _ = store.Remove(log, "test", held...)
	if got := allowed(); !slices.Equal(got, []string{"both.test"}) {
		t.Errorf("after the removal: %q", got)
	}
}

func TestQuestionsAboutHostsAreMergedAndCapped(t *testing.T) {
	dir := t.TempDir()
	for i := range 3 * maxHostQuestions {
		q := Question{Workspace: "/w", Host: "h" + strconv.Itoa(i/2) + ".test:443", Command: strconv.Itoa(i)}
		if _, _, err := redeem(dir, q, byAnyCommand); (err == nil) != (i/2 < maxHostQuestions) {
			t.Errorf("question %d: %v", i, err)
		}
	}
	if waiting, _ := Waiting(dir); len(waiting) != maxHostQuestions {
		t.Errorf("%d questions wait", len(waiting))
	}
}

func TestAlwaysLiftsNoRuleOnTheOtherWebPort(t *testing.T) {
	store, _ := newStore(t)
	spec := egress.Spec{Allow: []string{"api.test:443 method=GET"}}
	hosts := Gate{Grants: Grants{Store: store}, Redact: strings.Clone}.Hosts(spec, func() *audit.Record { return &audit.Record{} })
	for asked, want := range map[string]string{"api.test:80": "api.test:80", "new.test:443": "new.test", "new.test:22": "new.test:22"} {
		if got := hosts.question(asked).Always.Value; got != want {
			t.Errorf("always for %s grants %s", asked, got)
		}
	}
}
