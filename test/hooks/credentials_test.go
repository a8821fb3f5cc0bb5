package hooks

import (
	"strings"
	"testing"
)

const token = "dummy-CANARY-0123456789"

func TestWhatAClientsToolCarriesIsJudged(t *testing.T) {
	bed := project(t)
	bed.Setenv("SERVICE_TOKEN", token)
	bed.Setenv("DB_PASSWORD", "postgres")
	manifest := bed.Write(bed.Outside+"/manifest.yaml", `extends: dev
tools:
  write_file: {allow: true, args: {content: {max_length: 60}}}
  post_comment: {allow: true, args: {pr_id: {equals: "7"}}}
`)
	const credential, allowed = "credential", ""
	for _, c := range []struct{ client, tool, input, rule string }{
		{"claude", "Write", `{"file_path":"a","content":"plain"}`, allowed},
		{"claude", "Write", `{"file_path":"a","content":"` + token + `"}`, credential},
		{"claude", "Write", `{"file_path":"a","content":"` + strings.Repeat("x", 61) + `"}`, "max_length"},
		{"claude", "Edit", `{"file_path":"src/main.go","new_string":"` + token + `"}`, credential},
		{"claude", "MultiEdit", `{"file_path":"src/main.go","edits":[{"new_string":"plain"}]}`, allowed},
		{"claude", "MultiEdit", `{"file_path":"src/main.go","edits":[{"new_string":"dummy-\u0043ANARY-0123456789"}]}`, credential},
		{"codex", "apply_patch", patch("command", "*** Add File: a", "+"+token), credential},
		{"gemini", "write_file", `{"file_path":"a","content":"` + token + `"}`, credential},
		{"opencode", "edit", `{"filePath":"src/main.go","newString":"` + token + `"}`, credential},

		// A password that is an ordinary word counts only where it could leave.
		{"claude", "Write", `{"file_path":"a","content":"image: postgres"}`, allowed},
		{"claude", "mcp__tracker__search", `{"query":"postgres"}`, credential},

		// A server's name may hold the separator.
		{"claude", "mcp__my__host__post_comment", `{"pr_id":8}`, "equals"},
		{"opencode", "my_host_post_comment", `{"pr_id":8}`, "equals"},
		{"opencode", "my_host_post_comment", `{"pr_id":7}`, allowed},
	} {
		got := ask(t, bed, c.client, c.tool, c.input, "--manifest", manifest)
		if (got.decision == "") != (c.rule == allowed) || (c.rule != allowed && !strings.Contains(got.reason, "("+c.rule+")")) {
			t.Errorf("%s %s %s: got %+v, want %q", c.client, c.tool, c.input, got, c.rule)
		}
	}
}

func TestAnEncodedCredentialStaysOutOfTheLog(t *testing.T) {
	bed := project(t)
	bed.Setenv("SERVICE_TOKEN", token)
	encoded := strings.Join(strings.Split(token, ""), " ") // a spelling that the log alone would keep
	got := ask(t, bed, "claude", "mcp__tracker__search", `{"query":"`+encoded+`","reason":"`+encoded+`","label":"kept"}`)
	if log := bed.Read(bed.LogPath()); got.decision != "deny" || strings.Contains(log, encoded) || !strings.Contains(log, `"kept"`) {
		t.Errorf("%+v\n%s", got, log)
	}
}
