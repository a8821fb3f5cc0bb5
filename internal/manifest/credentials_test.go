package manifest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func loadWithRules(t *testing.T, text string, flags ...string) (*Policy, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "manifest.yaml")
	if err := os.WriteFile(file, []byte("extends: dev\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	env := []string{"HOME=" + t.TempDir(), "NUMBER=7", "WIDE=**", "MORE=7 path=/x"}
	return Load(Options{Manifest: file, Workspace: t.TempDir(), Cwd: "/", Env: env, Credentials: flags})
}

func TestHTTPRulesAndCredentialsAreRead(t *testing.T) {
	p, err := loadWithRules(t, `credentials: {TOKEN: [a.test]}
network: [a.test, {host: b.test, methods: [GET], paths: ["/pulls/${NUMBER}/**"], push: []}]`, "TOKEN=b.test", "TOKEN=c.test:8443")
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"a.test", "b.test method=GET path=/pulls/7/** push="}; !slices.Equal(p.Network.Allow, want) {
		t.Errorf("the hosts are %q", p.Network.Allow)
	}
	if all := p.Network.Credentials; len(all) != 1 || !slices.Equal(all[0].Hosts, []string{"a.test", "b.test", "c.test:8443"}) {
		t.Errorf("the credentials are %+v", all)
	}
}

func TestMistakesInHTTPRulesAndCredentialsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"network: [{host: a.test, method: [GET]}]":                `"methods"`,
		"network: [{methods: [GET]}]":                             "needs a host",
		"network: [{host: a.test, paths: [repos]}]":               "must start with /",
		"network: [{host: a.test, paths: ['/a method=PUT']}]":     "space",
		"network: [{host: a.test, paths: ['/a/${WIDE}']}]":        "may not bring",
		"network: [{host: a.test, paths: ['/a/${MORE}']}]":        "may not bring",
		"network: [{host: a.test, push: [main]}]":                 "refs/heads",
		"network: {deny: [{host: a.test, methods: [PUT]}]}":       "cannot hold",
		"credentials: {TOKEN: {command: [gh]}}":                   "who gets it",
		"credentials: {TOKEN: ['*']}":                             "anyone's server",
		"credentials: {A-B: [a.test]}":                            "like a variable",
		"credentials: {T: {hosts: [a.test], command: []}}":        "no program",
		"credentials: {T: {hosts: [a.test], headers: ['a: b']}}":  "header's name",
		"credentials: {T: {hosts: [a], command: [gh], file: /t}}": "keep one",
	} {
		if _, err := loadWithRules(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
	dummy := "ghp_" + strings.Repeat("a1", 18)
	if _, err := loadWithRules(t, "", "TOKEN="+dummy); err == nil || strings.Contains(err.Error(), dummy) {
		t.Errorf("a value in place of the host: %v", err)
	}
}
