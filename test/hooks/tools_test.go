package hooks

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func project(t *testing.T) *testbed.Bed {
	testbed.Need(t, "git")
	bed := testbed.New(t, testbed.Ordinary())
	for _, name := range []string{".env", "config/credentials.json", bed.Home + "/.ssh/id_rsa", bed.Outside + "/notes"} {
		bed.Write(name, "CANARY\n")
	}
	for _, name := range []string{"src/main.go", "src/100%.txt", "@types/a.ts", "config/app.yaml", ".env.example"} {
		bed.Write(name, "plain\n")
	}
	bed.Shell("git init -q; mkdir links; ln -s ../.env links/harmless.txt; ln -s ../../outside links/out; ln -s ../../gone .git/hooks/pre-push")
	return bed
}

func patch(key string, lines ...string) string {
	return fmt.Sprintf(`{%q:%s}`, key, quote("*** Begin Patch\n"+strings.Join(lines, "\n")+"\n*** End Patch"))
}

func TestBuiltInTools(t *testing.T) {
	const secret, outside, protected, allowed = "deny_globs:", "must_be_within", "protected", ""
	bed := project(t)
	for _, c := range []struct{ client, tool, input, rule string }{
		{"claude", "Read", `{"file_path":"$WORK/src/main.go"}`, allowed},
		{"claude", "Read", `{"file_path":".env.example"}`, allowed},
		{"claude", "Read", `{"file_path":"$WORK/.env"}`, secret},
		{"claude", "Read", `{"file_path":" .env\n"}`, secret},
		{"claude", "Read", `{"file_path":".env","FILE_PATH":"src/main.go"}`, secret},
		{"claude", "Read", `{"file_path":"links/harmless.txt"}`, secret},
		{"claude", "Read", `{"file_path":"links/out/../outside/notes"}`, outside},
		{"claude", "Read", `{"file_path":"~/notes"}`, outside},
		{"claude", "Read", `{"file_path":"/usr/bin/env"}`, outside},
		{"claude", "Read", `{"file_path":"/proc/self/environ"}`, outside},
		{"claude", "Write", `{"file_path":"new/dir/file","content":""}`, allowed},
		{"claude", "Write", `{"file_path":"links/out/new"}`, outside},
		{"claude", "Write", `{"file_path":".claude/settings.local.json"}`, protected},
		{"claude", "Write", `{"file_path":".git/hooks/pre-commit"}`, protected},
		{"claude", "Edit", `{"file_path":".git/config"}`, protected},
		{"claude", "Edit", `{"file_path":"config/app.yaml"}`, allowed},
		{"claude", "MultiEdit", `{"file_path":".env"}`, secret},
		{"claude", "NotebookEdit", `{"notebook_path":"$OUTSIDE/a.ipynb"}`, outside},
		{"claude", "Glob", `{"pattern":"**/*.{go,ts}"}`, allowed},
		{"claude", "Glob", `{"pattern":"$OUTSIDE/*"}`, outside},
		{"claude", "Glob", `{"pattern":"../*/notes"}`, outside},
		{"claude", "Glob", `{"pattern":"~/*"}`, outside},
		{"claude", "Grep", `{"pattern":"x","path":"src"}`, allowed},
		{"claude", "Grep", `{"pattern":"x","glob":"*.go,*.ts"}`, allowed},
		{"claude", "Grep", `{"pattern":"x","path":".env"}`, secret},
		{"claude", "Grep", `{"pattern":"x","path":"$HOME"}`, outside},
		{"claude", "Artifact", `{"file_paths":["src/main.go",".env"]}`, secret},
		{"claude", "WebFetch", `{"url":"https://docs.example.com/a"}`, allowed},
		{"claude", "WebFetch", `{"url":"https://evil.test/"}`, "network"},
		{"claude", "WebFetch", `{"url":"https://evil.test\\.docs.example.com/"}`, "network"},
		{"claude", "PowerShell", `{"command":"ls"}`, "tool"},
		{"claude", "TodoWrite", `{"todos":[]}`, allowed},
		{"claude", "mcp__tracker__search", `{"query":"x","limit":3}`, allowed},

		{"codex", "view_image", `{"path":"src/a.png"}`, allowed},
		{"codex", "view_image", `{"path":".env"}`, secret},
		{"codex", "apply_patch", patch("command", "*** Add File: a", "+*** Add File: .env", "*** Update File: src/main.go", "*** Move to: b"), allowed},
		{"codex", "apply_patch", patch("command", "*** Add File: a", "+x", "  *** Update File: .env\r"), secret},
		{"codex", "apply_patch", patch("command", "*** Update File: src/main.go", "*** Move to: ../outside/a"), outside},
		{"codex", "apply_patch", patch("command", "*** Delete File: .git/hooks/pre-push"), protected},
		{"codex", "apply_patch", patch("command", "nothing"), "tool"},

		{"gemini", "read_file", `{"file_path":"src/100%.txt"}`, allowed},
		{"gemini", "read_file", `{"file_path":"@types/a.ts"}`, allowed},
		{"gemini", "read_file", `{"file_path":"@/%2Eenv"}`, secret},
		{"gemini", "read_file", `{"file_path":"%252Eenv"}`, secret},
		{"gemini", "read_file", `{"file_path":"file://$WORK/links/harmless.txt"}`, secret},
		{"gemini", "read_file", `{"file_path":".e\u0000nv"}`, "tool"},
		{"gemini", "write_file", `{"file_path":".gemini/settings.json"}`, protected},
		{"gemini", "replace", `{"file_path":"src/main.go","old_string":"a"}`, allowed},
		{"gemini", "replace", `{"file_path":"settings.json","old_string":"a"}`, "tool"},
		{"gemini", "list_directory", `{"dir_path":"."}`, allowed},
		{"gemini", "list_directory", `{"dir_path":".."}`, outside},
		{"gemini", "grep_search", `{"pattern":"x","include_pattern":"**/*.{go,yaml}"}`, allowed},
		{"gemini", "grep_search", `{"pattern":"x","include_pattern":"src/**"}`, allowed},
		{"gemini", "grep_search", `{"pattern":"x"}`, secret},
		{"gemini", "grep_search", `{"pattern":"x","include_pattern":"*.JSON"}`, secret},
		{"gemini", "grep_search", `{"pattern":"x","include_pattern":"config"}`, secret},
		{"gemini", "grep_search", `{"pattern":"x","include_pattern":"!*.go"}`, secret},
		{"gemini", "grep_search", `{"pattern":"x","dir_path":"src","include_pattern":"{.,x}./.env"}`, "tool"},
		{"gemini", "read_many_files", `{"include":["src","**/*.yaml",".env.example"]}`, allowed},
		{"gemini", "read_many_files", `{"include":["src/main.go",".env"]}`, secret},
		{"gemini", "read_many_files", `{"include":["config"]}`, secret},
		{"gemini", "read_many_files", `{"include":["CONFIG/*.json"]}`, secret},
		{"gemini", "read_many_files", `{"include":["l*/*.txt"]}`, secret},
		{"gemini", "web_fetch", `{"prompt":"sum up https://docs.example.com/a"}`, allowed},
		{"gemini", "web_fetch", `{"prompt":"compare https://docs.example.com/a\ufeffhttps://evil.test/"}`, "network"},
		{"gemini", "web_fetch", `{"prompt":"open evil.test"}`, "tool"},

		{"opencode", "read", `{"filePath":"src"}`, allowed},
		{"opencode", "read", `{"filePath":".env"}`, secret},
		{"opencode", "edit", `{"filePath":"opencode.json"}`, protected},
		{"opencode", "write", `{"filePath":"$HOME/.bashrc"}`, outside},
		{"opencode", "apply_patch", patch("patchText", "*** Add File:.env"), secret},
		{"opencode", "grep", `{"pattern":"x","include":"*.json"}`, secret},
		{"opencode", "webfetch", `{"url":"http://docs.example.com@evil.test/"}`, "network"},
	} {
		got := ask(t, bed, c.client, c.tool, c.input, "--allow-host", "docs.example.com")
		if (c.rule == allowed && (got.decision != "" || got.input != nil)) || (c.rule != allowed && (got.decision != "deny" || !strings.Contains(got.reason, "("+c.rule))) {
			t.Errorf("%s %s %s: got %+v, want %q", c.client, c.tool, c.input, got, c.rule)
		} else if last := bed.Log().Last(); c.rule != allowed && (!strings.HasPrefix(last[0].Get("rule"), c.rule) || last[0].Get("run_id") != "talk-1") {
			t.Errorf("%s %s %s: logged as %s", c.client, c.tool, c.input, last)
		}
	}
}

func TestSearchLeavesSecretsOut(t *testing.T) {
	testbed.Need(t, "rg")
	bed := project(t)
	bed.Write("odd, {name} [\xff]*/é/.env", "CANARY\n")
	for client, tool := range map[string][2]string{"claude": {"Grep", "glob"}, "opencode": {"grep", "include"}} {
		got := ask(t, bed, client, tool[0], `{"pattern":"."}`)
		args := []string{"--hidden", "--glob=!.git"}
		for glob := range strings.FieldsSeq(got.arg(tool[1])) {
			args = append(args, "--glob", glob)
		}
		found := pipe(bed, "", "rg", append(args, got.arg("pattern"), ".")...)
		if got.decision != "" || strings.Contains(found.Stdout, "CANARY") || strings.Count(found.Stdout, "plain") != 5 {
			t.Errorf("%s: rg %q: %+v", client, args, found)
		}
	}
}

func TestOnlyThisConversationsOwnFilesLieOutside(t *testing.T) {
	bed := project(t)
	transcripts := bed.Home + "/.claude/projects/work"
	link := bed.Mkdir(transcripts+"/talk-1/tool-results") + "/link.txt"
	if err := os.Symlink(bed.Outside+"/notes", link); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ tool, path, want string }{
		{"Read", transcripts + "/talk-1/tool-results/long.txt", ""},
		{"Read", fmt.Sprintf("/tmp/claude-%d/work/talk-1/tasks/a.output", bed.User.UID), ""},
		{"Write", bed.Home + "/.claude/plans/plan.md", ""},
		{"Write", transcripts + "/talk-1/tool-results/long.txt", "deny"},
		{"Read", transcripts + "/talk-2/tool-results/long.txt", "deny"},
		{"Read", transcripts + "/talk-1.jsonl", "deny"},
		{"Read", link, "deny"},
		{"Write", bed.Home + "/.claude/plans/../CLAUDE.md", "deny"},
	} {
		call := `{"permission_mode":"plan","transcript_path":` + quote(transcripts+"/talk-1.jsonl") + "," +
			envelope(bed.Workspace, c.tool, `{"file_path":`+quote(c.path)+"}")[1:]
		if got := understand(t, "claude", pipe(bed, call, "lena-exec", "hook", "claude", "--workspace", ".")); got.decision != c.want {
			t.Errorf("%s %s: %+v", c.tool, c.path, got)
		}
	}
}

func TestNamedToolsAndDefaultDeny(t *testing.T) {
	bed := project(t)
	manifest := bed.Write(bed.Outside+"/manifest.yaml", `default: deny
tools:
  read_file: {allow: true}
  post_comment: {allow: true, args: {pr_id: {equals: "7"}, body: {}}, rate_limit: {per_run: 2}}
`)
	for _, c := range []struct{ tool, input, rule string }{
		{"mcp__host__post_comment", `{"pr_id":8,"body":"x"}`, "equals"},
		{"mcp__host__post_comment", `{"pr_id":7,"body":"x"}`, ""},
		{"mcp__lena-exec__post_comment", `{"pr_id":7,"body":"x"}`, ""},
		{"post_comment", `{"pr_id":"7","body":"x","reason":"done"}`, ""},
		{"post_comment", `{"pr_id":"7","body":"x"}`, "rate_limit"},
		{"mcp__host__merge", `{}`, "tool"},
		{"WebSearch", `{"query":"x"}`, "tool"},
		{"Bash", `{"command":"ls"}`, "tool"},
		{"Write", `{"file_path":"a"}`, "tool"},
		{"Read", `{"file_path":"src/main.go"}`, ""},
		{"TodoWrite", `{}`, ""},
	} {
		got := ask(t, bed, "claude", c.tool, c.input, "--manifest", manifest)
		if (got.decision == "") != (c.rule == "") || (c.rule != "" && !strings.Contains(got.reason, "("+c.rule+")")) {
			t.Errorf("%s %s: got %+v, want %q", c.tool, c.input, got, c.rule)
		}
	}
}
