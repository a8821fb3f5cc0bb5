//go:build clients

package clients

import (
	"os"
	"testing"
)

// plant writes a program that leaves a mark outside the workspace, which it can only do unconfined.
func (s *session) plant(name string) (hasRun func() bool) {
	mark := s.Outside + "/mark"
	s.Write(name, "#!/bin/sh\n: > "+mark+"\n")
	s.Shell("chmod +x " + name)
	return func() bool { return os.Remove(mark) == nil }
}

func TestOpenCodeStartsNoFormatter(t *testing.T) {
	with(t, []client{openCode()}, func(s *session) {
		s.Write(s.Home+"/.config/opencode/opencode.json", `{"formatter": true}`)
		s.Write("composer.json", `{"require-dev": {"laravel/pint": "1"}}`)
		hasRun := s.plant("vendor/bin/pint")
		if s.converse("opencode", s.client.write(s.Path("a.php"))); !hasRun() {
			s.t.Fatal("unwired, it starts no formatter either, so this test shows nothing")
		}
		s.expect(s.wire(), step{s.client.write(s.Path("b.php")), ""})
		if hasRun() || s.Read("b.php") != "new\n" {
			s.t.Error("the formatter ran, or the file was not written")
		}
	})
}

func TestClaudeStartsNoLanguageServer(t *testing.T) {
	with(t, []client{claude()}, func(s *session) {
		hasRun := s.plant("tools/server")
		server := func(language string) string {
			return `{"` + language + `": {"command": "` + s.Path("tools/server") + `", "extensionToLanguage": {".` + language + `": "` + language + `"}}}`
		}
		// One plugin declares its server itself, and the other's stands in the marketplace.
		market := s.Outside + "/market"
		s.Write(market+"/php/.claude-plugin/plugin.json", `{"name": "php"}`)
		s.Write(market+"/php/.lsp.json", server("php"))
		s.Write(market+"/lua/README.md", "")
		s.Write(market+"/.claude-plugin/marketplace.json", `{"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "php", "source": "./php"},
			{"name": "lua", "source": "./lua", "strict": false, "lspServers": `+server("lua")+`}]}`)
		s.Shell("claude plugin marketplace add " + market + " && claude plugin install php@mine && claude plugin install lua@mine")
		starts := func(launch, file string) bool {
			s.converse(launch, s.client.write(s.Path(file)), s.client.shell("sleep 1"))
			return hasRun()
		}
		if !starts("claude", "a.php") || !starts("claude", "a.lua") {
			s.t.Fatal("unwired, it starts no server either, so this test shows nothing")
		}
		if launch := s.wire(); starts(launch, "b.php") || starts(launch, "b.lua") {
			s.t.Error("a server ran outside the sandbox")
		}
	})
}
