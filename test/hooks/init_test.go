package hooks

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

var settingsFile = map[string]string{"claude": "/.claude/settings.json", "codex": "/.codex/hooks.json", "gemini": "/.gemini/settings.json"}

func initialise(t *testing.T, bed *testbed.Bed, args ...string) string {
	t.Helper()
	got := bed.Lena(append([]string{"init"}, args...)...)
	if got.Status != 0 {
		t.Fatalf("init %q: %+v", args, got)
	}
	return got.Stdout
}

// files lists the names and contents of the files in the home directory.
func files(bed *testbed.Bed) string {
	return bed.Shell(`cd; find . ! -type d -printf '%p %y %m\n' -exec cat {} \; `)
}

func TestInitCanBePreviewedRepeatedAndUndone(t *testing.T) {
	const mine = `{
    "zebra": 1.50, // why not
    "env": {"CLAUDE_CODE_SHELL_PREFIX": "/opt/mine", "B": "<&>"},
    "hooks": {"PreToolUse": [{"matcher": "x", "hooks": []}], "BeforeTool": [{"hooks": []}]}
}
`
	for name, content := range map[string]string{
		"no settings": "", "an empty object": "{}\n", "the user's own": mine, "one line": `{"a":true}`,
		"saved on Windows": "\ufeff" + strings.ReplaceAll(mine, "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.New(t, testbed.Ordinary())
			if content != "" {
				bed.Write(bed.Home+"/.codex/config.toml", "# mine\nmodel = \"m\"\n\n[features]\nplugins = false\n")
				for _, file := range settingsFile {
					bed.Write(bed.Home+file, content)
				}
				bed.Shell("cd; mv .claude/settings.json dotfile; ln -s ../dotfile .claude/settings.json")
			}
			before := files(bed)
			for _, client := range everyClient {
				preview := initialise(t, bed, client, "--dry-run")
				if files(bed) != before {
					t.Fatalf("%s: --dry-run changed something", client)
				}
				shown := initialise(t, bed, client)
				wired := files(bed)
				if !strings.Contains(shown, "cd "+bed.Workspace+" && ") || !strings.Contains(shown, bed.Home) || !strings.Contains(preview, bed.Home) {
					t.Errorf("%s: shows no change or no launch command:\n%s", client, shown)
				}
				if file := settingsFile[client]; file != "" && !strings.Contains(content, "//") && !json.Valid([]byte(bed.Read(bed.Home+file))) {
					t.Errorf("%s: not JSON:\n%s", client, bed.Read(bed.Home+file))
				}
				if again := initialise(t, bed, client); files(bed) != wired || strings.Contains(again, "create ") {
					t.Errorf("%s: a second init changed something:\n%s", client, again)
				}
				initialise(t, bed, client, "--undo")
				initialise(t, bed, client, "--undo")
				if after := files(bed); after != before {
					t.Fatalf("%s: after undoing:\n%s\nbefore:\n%s", client, after, before)
				}
			}
		})
	}
}

func TestUndoKeepsLaterSettings(t *testing.T) {
	bed := testbed.New(t, testbed.Self())
	path := bed.Home + settingsFile["claude"]
	initialise(t, bed, "claude")
	bed.Write(path, strings.Replace(bed.Read(path), "{", `{"later": true,`, 1))
	initialise(t, bed, "claude", "--undo")
	if got := strings.Join(strings.Fields(bed.Read(path)), ""); got != `{"later":true}` {
		t.Errorf("got %s", got)
	}
}

func TestInitRefusesWhatWouldOnlyLookWired(t *testing.T) {
	for _, c := range []struct{ client, file, content, want string }{
		{"claude", settingsFile["claude"], `{"env": `, "not valid JSON"},
		{"claude", settingsFile["claude"], `{"hooks": []}`, "hooks is not an object"},
		{"claude", settingsFile["claude"], "\xff\xfe{\x00}\x00", "UTF-16"},
		{"claude", settingsFile["claude"], "{}" + strings.Repeat(" ", 1<<20), "at most 1 MiB"},
		{"claude", settingsFile["claude"], `{"disableAllHooks": true}`, "disableAllHooks"},
		{"gemini", settingsFile["gemini"], `{"hooksConfig": {"enabled": false}}`, "hooksConfig"},
		{"codex", "/.codex/config.toml", "hooks.state = {}\n", "not inline"},
		{"emacs", "/.emacs", "", "unknown client"},
	} {
		bed := testbed.New(t, testbed.Self())
		bed.Write(bed.Home+c.file, c.content)
		before := files(bed)
		if got := bed.Lena("init", c.client); got.Status != 125 || !strings.Contains(got.Stderr, c.want) || files(bed) != before {
			t.Errorf("%s with %.80q: %+v", c.client, c.content, got)
		}
	}
}

func TestLauncherKeepsEachWorkspacesFlags(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	second := bed.Mkdir(bed.Root + "/it's *second*")
	initialise(t, bed, "gemini", "--workspace", "../it's *second*", "--profile", "read-only")
	initialise(t, bed, "gemini")
	dir := bed.Home + "/.local/state/lena-exec/clients/gemini"
	bed.Setenv("PATH", dir+":"+bed.Getenv("PATH")+":"+dir)
	if got := pipe(bed, "", "bash", "-c", "bash -c 'touch made'"); got != (testbed.Result{}) {
		t.Errorf("in the latest workspace: %+v", got)
	}
	bed.Setenv("LENA_WORKSPACE", second)
	// As a project's .env might.
	bed.Setenv("LENA_ALLOW_WRITE", second)
	if got := pipe(bed, "", "bash", "-c", "cd ../it* && touch made"); !strings.Contains(got.Stderr, "(read-only)") {
		t.Errorf("in the first: %+v", got)
	}
	bed.Setenv("LENA_WORKSPACE", bed.Outside)
	if got := pipe(bed, "", "bash", "-c", "true"); got.Status != 125 || !strings.Contains(got.Stderr, "not wired") {
		t.Errorf("in another: %+v", got)
	}
}

func TestWiredHookDeniesIfLenaExecIsGone(t *testing.T) {
	bed := project(t)
	program := bed.Install(testbed.Binary(t), bed.Outside+"/lena-exec")
	if got := pipe(bed, "", program, "init", "codex"); got.Status != 0 {
		t.Fatalf("%+v", got)
	}
	var settings struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
		}
	}
	if err := json.Unmarshal([]byte(bed.Read(bed.Home+settingsFile["codex"])), &settings); err != nil {
		t.Fatal(err)
	}
	decide := func() string {
		call := envelope(bed.Workspace, "view_image", `{"path":"a.png"}`)
		return understand(t, "codex", pipe(bed, call, "sh", "-c", settings.Hooks.PreToolUse[0].Hooks[0].Command)).decision
	}
	if got := decide(); got != "" {
		t.Errorf("while it is there: %q", got)
	}
	if err := os.Remove(program); err != nil || decide() != "deny" {
		t.Errorf("once it is gone: %q, %v", decide(), err)
	}
}
