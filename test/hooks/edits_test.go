package hooks

import (
	"regexp"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

const (
	editorSettings = "{\r\n\"git.path\": \"git\",\r\n\"editor.tabSize\": 2\r\n}\r\n"
	skillFile      = "---\nname: a\n---\nStop!X\n`now`\nname: a\n"
)

func withProtectedFiles(t *testing.T) *testbed.Bed {
	bed := testbed.New(t, testbed.Ordinary())
	bed.Write(".vscode/settings.json", editorSettings)
	bed.Write(".claude/commands/a.md", skillFile)
	bed.Write("mise.toml", "[tools]\ngo = '1'\n")
	bed.Write(".pre-commit-config.yaml", "repos:\n")
	return bed
}

func patchOf(lines ...string) string {
	return `{"command":` + quote("*** Begin Patch\n"+strings.Join(lines, "\n")+"\n*** End Patch\n") + `}`
}

func TestEditsOfProtectedFilesAreJudgedByTheirResult(t *testing.T) {
	const (
		allowed, asks, unclear = "", "lena-exec approve", "not certain"
		settings, skill        = `{"file_path":".vscode/settings.json",`, `{"file_path":".claude/commands/a.md",`
		updateSkill            = "*** Update File: .claude/commands/a.md"
	)
	bed := withProtectedFiles(t)
	for _, c := range []struct{ client, tool, input, want string }{
		{"claude", "Write", `{"file_path":".claude/commands/b.md","content":"Review it."}`, allowed},
		{"claude", "Write", `{"file_path":"mise.toml","content":"[tools]\ngo = '1'\n"}`, allowed},
		{"claude", "Write", `{"file_path":"mise.toml","content":"[hooks]"}`, asks},
		{"claude", "Edit", settings + `"old_string":"2\n}","new_string":"4\n}"}`, allowed},
		{"claude", "Edit", settings + `"old_string":"\"git\"","new_string":"\"./git\""}`, asks},
		{"claude", "Edit", settings + `"old_string":"tabSize\":  2","new_string":"tabSize\": 4"}`, unclear},
		{"claude", "Edit", skill + `"old_string":"name: a","new_string":"name: b"}`, unclear},
		{"claude", "Edit", skill + `"old_string":"name: a","new_string":"name: b","replace_all":true}`, allowed},
		{"claude", "Edit", skill + `"old_string":"X","new_string":""}`, asks}, // which joins two lines
		{"claude", "Edit", skill + `"old_string":"","new_string":"Text."}`, unclear},
		{"claude", "MultiEdit", settings + `"edits":[{"old_string":"2","new_string":"3"},{"old_string":"3","new_string":"4"}]}`, allowed},
		{"claude", "MultiEdit", settings + `"edits":[{"old_string":"2","new_string":"3"},{"old_string":"path","new_string":"x"}]}`, asks},
		{"gemini", "replace", settings + `"old_string":"2","new_string":"4"}`, allowed},
		{"gemini", "write_file", skill + `"content":"---\nname: a\\nhooks: x\n---\n"}`, unclear},
		{"opencode", "edit", `{"filePath":".claude/commands/a.md","oldString":"Stop","newString":"Go"}`, allowed},
		{"opencode", "edit", `{"filePath":".claude/commands/a.md","oldString":"Stop","newString":"$'"}`, unclear},
		{"codex", "apply_patch", patchOf("*** Add File: .codex/prompts/a.md", "+Review it."), allowed},
		{"codex", "apply_patch", patchOf("*** Delete File: .claude/commands/a.md"), allowed},
		{"codex", "apply_patch", patchOf("*** Delete File: mise.toml"), asks},
		{"codex", "apply_patch", patchOf(updateSkill, "@@", " name: a", "+hooks: x"), asks},
		{"codex", "apply_patch", patchOf(updateSkill, "@@ `now`", " name: a", "+hooks: x"), allowed},
		{"codex", "apply_patch", patchOf(updateSkill, "@@", "  name: a", "+hooks: x"), unclear},
		{"codex", "apply_patch", patchOf(updateSkill, "-`now`", "+now", updateSkill, "-Stop!X", "+Go"), unclear},
		{"codex", "apply_patch", patchOf("*** Update File: mise.toml", "*** Move to: aside"), unclear},
		{"codex", "apply_patch", patchOf("*** Update File: aside", "*** Move to: .claude/commands/b.md"), unclear},
	} {
		got := ask(t, bed, c.client, c.tool, c.input)
		if (got.decision == "deny") != (c.want != allowed) || !strings.Contains(got.reason, c.want) {
			t.Errorf("%s %s %s: %+v, want %q", c.client, c.tool, c.input, got, c.want)
		}
	}
}

func TestAnApprovedEditWorksOnRetry(t *testing.T) {
	bed := withProtectedFiles(t)
	patch := patchOf("*** Update File: mise.toml", "-go = '1'", "+go = '2'",
		"*** Update File: .pre-commit-config.yaml", " repos:", "+- repo: local")
	id := regexp.MustCompile(`approve (\w+)`).FindStringSubmatch(ask(t, bed, "codex", "apply_patch", patch).reason)
	if id == nil {
		t.Fatal("no question was filed")
	}
	shown := bed.Shell("lena-exec approve " + id[1])
	if !strings.Contains(shown, "\n-go = '1'\n+go = '2'\n") || !strings.Contains(shown, "\n+- repo: local\n") {
		t.Errorf("approve showed:\n%s", shown)
	}
	if got := ask(t, bed, "codex", "apply_patch", strings.Replace(patch, "'2'", "'3'", 1)); got.decision != "deny" {
		t.Errorf("another edit: %+v", got)
	}
	if got := ask(t, bed, "codex", "apply_patch", patch); got.decision == "deny" {
		t.Errorf("the retry: %+v", got)
	}
	// The files have their old content, as if the user had taken the edit back.
	if got := ask(t, bed, "codex", "apply_patch", patch); got.decision != "deny" {
		t.Errorf("once more: %+v", got)
	}
}
