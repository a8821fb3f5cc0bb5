package hooks

import (
	"strings"
	"testing"
)

// verdict checks that a call is refused under rule, or passes if that is empty.
func verdict(t *testing.T, call string, got reply, rule string) {
	t.Helper()
	if (got.decision == "") != (rule == "") || (rule != "" && !strings.Contains(got.reason, "("+rule)) {
		t.Errorf("%s: got %+v, want %q", call, got, rule)
	}
}

func TestNoPathPassesUnjudged(t *testing.T) {
	const secret, outside, protected, allowed = "deny_globs:", "must_be_within", "protected", ""
	bed := project(t)
	for _, c := range []struct{ client, tool, input, rule string }{
		{"claude", "SendUserFile", `{"files":["src/main.go"],"caption":".env"}`, allowed},
		{"claude", "SendUserFile", `{"files":["src/main.go",".env"]}`, secret},
		{"claude", "SendUserMessage", `{"attachments":["$OUTSIDE/notes"]}`, outside},
		{"claude", "Artifact", `{"action":"read_asset","out_dir":"assets"}`, allowed},
		{"claude", "Artifact", `{"action":"read_asset","out_dir":".git/hooks"}`, protected},
		{"claude", "Artifact", `{"action":"read_asset","out_dir":".cursor"}`, protected},
		{"claude", "Artifact", `{"action":"read_asset","out_dir":"/no-such-top/a"}`, outside},
		{"claude", "Agent", `{"prompt":".env","isolation":"worktree"}`, allowed},
		{"claude", "Agent", `{"prompt":"x","isolation":"remote"}`, "tool"},
		{"claude", "Agent", `{"prompt":"x","cwd":"$OUTSIDE"}`, outside},
		{"claude", "EnterWorktree", `{"path":"$OUTSIDE"}`, outside},
		{"claude", "ExitPlanMode", `{"planFilePath":"$HOME/.claude/plans/a.md"}`, allowed},
		{"claude", "TodoWrite", `{"todos":[{"content":".env"}]}`, allowed},
		{"claude", "Read", `{"file_path":"src/main.go","other_paths":[".env"]}`, secret},
		{"claude", "NextYearsTool", `{"what":"src/main.go"}`, allowed},
		{"claude", "NextYearsTool", `{"what":".env"}`, secret},
		{"claude", "NextYearsTool", `{"jobs":[{"what":"~/notes"}]}`, outside},
		{"claude", "NextYearsTool", `{"targetFile":".mcp.json"}`, protected},
		{"claude", "mcp__files__read_text_file", `{"path":".mcp.json"}`, allowed},
		{"claude", "mcp__files__read_text_file", `{"path":"links/harmless.txt"}`, secret},
		{"claude", "mcp__files__move_file", `{"source":"src/main.go","destination":".git/hooks/pre-commit"}`, protected},
		{"claude", "mcp__browser__navigate", `{"url":"file://$WORK/.env"}`, secret},
		{"claude", "mcp__browser__navigate", `{"url":"https://example.com/.env"}`, allowed},
		{"claude", "mcp__api__request", `{"path":"/v1/users","body":"see .env and/or\n/etc/hosts"}`, allowed},
		{"claude", "mcp__git__commit", `{"repo_path":"$WORK","message":"Mend src/main.go"}`, allowed},
		{"codex", "imagegen", `{"referenced_image_paths":["$OUTSIDE/notes"]}`, outside},
		{"gemini", "glob", `{"pattern":"*","path":"$OUTSIDE"}`, outside},
		{"gemini", "get_internal_docs", `{"path":"/etc.md"}`, allowed},
		{"opencode", "files_read", `{"filePath":".env"}`, secret},
	} {
		verdict(t, c.tool+" "+c.input, ask(t, bed, c.client, c.tool, c.input), c.rule)
	}
}

func TestWorktreesNeedAWritableWorkspace(t *testing.T) {
	bed := project(t)
	verdict(t, "a subagent", ask(t, bed, "claude", "Agent", `{"prompt":"x"}`, "--profile", "read-only"), "")
	got := ask(t, bed, "claude", "Agent", `{"prompt":"x","isolation":"worktree"}`, "--profile", "read-only")
	verdict(t, "one in a worktree", got, "tool")
}

func TestManifestMayNameAClientsTool(t *testing.T) {
	bed := project(t)
	manifest := bed.Write(bed.Outside+"/manifest.yaml", `extends: dev
tools:
  Bash: {allow: false}
  Read: {allow: true}
  attach: {allow: true, args: {file: {}}}
  archive: {allow: true, args: {file: {must_be_within: ../outside}}}
`)
	for _, c := range []struct{ tool, input, rule string }{
		{"Bash", `{"command":"ls"}`, "tool"},
		{"Read", `{"file_path":"src/main.go"}`, ""},
		{"mcp__host__attach", `{"file":"src/main.go"}`, ""},
		{"mcp__host__attach", `{"file":".env"}`, "deny_globs:"},
		{"mcp__host__archive", `{"file":"$OUTSIDE/notes"}`, ""},
	} {
		verdict(t, c.tool+" "+c.input, ask(t, bed, "claude", c.tool, c.input, "--manifest", manifest), c.rule)
	}
}

// These calls are those of a plugin that does not switch OpenCode's formatters off.
func TestOpenCodeWithItsOwnProgramsOn(t *testing.T) {
	bed := project(t)
	const file = `{"filePath":"src/main.go"}`
	for _, c := range []struct{ settings, read, write string }{
		{`{"formatter": false}`, "", ""},
		{"// mine\n" + `{"formatter": true,}`, "", "tool"},
		{`{"lsp": {}}`, "tool", "tool"},
	} {
		bed.Write(bed.Home+"/.config/opencode/opencode.jsonc", c.settings)
		verdict(t, "read with "+c.settings, ask(t, bed, "opencode", "read", file), c.read)
		verdict(t, "write with "+c.settings, ask(t, bed, "opencode", "write", file), c.write)
	}
}
