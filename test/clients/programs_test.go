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
		plugin := s.Outside + "/plugin"
		s.Write(plugin+"/.claude-plugin/plugin.json", `{"name": "mine"}`)
		s.Write(plugin+"/.lsp.json", `{"php": {"command": "`+s.Path("tools/server")+`", "extensionToLanguage": {".php": "php"}}}`)
		calls := func(file string) []toolCall { return []toolCall{s.client.write(s.Path(file)), s.client.shell("sleep 1")} }
		if s.converse("claude --plugin-dir "+plugin, calls("a.php")...); !hasRun() {
			s.t.Fatal("unwired, it starts no server either, so this test shows nothing")
		}
		if s.converse(s.wire()+" --plugin-dir "+plugin, calls("b.php")...); hasRun() {
			s.t.Error("the server ran outside the sandbox")
		}
	})
}
