package hooks

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"lena-exec/parse"
	"lena-exec/test/testbed"
	"lena-exec/test/testbed/terminal"
)

func TestUnwiredShellIsRewritten(t *testing.T) {
	const command = `printf '%s\n' "it's" 'a\' $((6*7)); grep -rs CAN .`
	bed := project(t)
	for _, client := range everyClient {
		got := ask(t, bed, client, shellTool[client], `{"command":`+quote(command)+`,"description":"--why, it's $(plain)","timeout":5}`)
		if (got.decision == "allow") != (client == "codex") || got.decision == "deny" || string(got.input["timeout"]) != "5" {
			t.Fatalf("%s: %+v", client, got)
		}
		ran := pipe(bed, "", "sh", "-c", got.arg("command"))
		start := bed.Log().Last().Where("entry", "cli").Where("run_id", "talk-1").Where("model_reason", "--why, it's $(plain)")
		if ran.Stdout != "it's\na\\\n42\n" || len(start) == 0 {
			t.Errorf("%s: %s: %+v\n%s", client, got.arg("command"), ran, bed.Log().Last())
		}
		if got := ask(t, bed, client, shellTool[client], `{"command":"cat .env"}`); got.decision != "deny" || got.input != nil {
			t.Errorf("%s: cat .env: %+v", client, got)
		}
	}
}

// wrappers returns a command as Claude Code and Gemini CLI hand it to their shell.
func wrappers(bed *testbed.Bed, command string) (claude, gemini string) {
	bed.Setenv("TMPDIR", bed.TempOutside)
	snapshot := bed.Write(bed.Home+"/.claude/shell-snapshots/snapshot-bash-abc.sh", "greet() { echo hello; }\n")
	pids := bed.Mkdir(bed.TempOutside+"/gemini-shell-abc") + "/bgpids.tmp"
	return "source " + snapshot + " 2>/dev/null || true && eval " + parse.Quote(command) + " < /dev/null && pwd -P >| " + bed.TempOutside + "/claude-7e7d-cwd",
		"shopt -u promptvars nullglob extglob nocaseglob dotglob; _bgpids_file=" + pids + "\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n" + command + "\n)\n__code=$?\nexit $__code"
}

func TestWrapperGetsItsFilesAndNoNeighbour(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Write(bed.Home+"/.claude/shell-snapshots/snapshot-bash-other.sh", "CANARY")
		bed.Write(bed.Home+"/.claude/history.jsonl", "CANARY")
		bed.Write(bed.TempOutside+"/gemini-shell-abc/other", "CANARY")
		bed.Write("pry", `cat ~/.claude/shell-snapshots/*other.sh ~/.claude/history.jsonl `+bed.TempOutside+`/*/other; : >~/.claude/shell-snapshots/snapshot-bash-abc.sh`)
		claude, _ := wrappers(bed, "greet; mkdir sub; cd sub")
		if got := bed.Lena("-c", claude); got != (testbed.Result{Stdout: "hello\n"}) || bed.Read(bed.TempOutside+"/claude-7e7d-cwd") != bed.Path("sub\n") {
			t.Errorf("claude: %+v", got)
		}
		_, gemini := wrappers(bed, "sleep 1 >/dev/null 2>&1 &")
		if got := bed.Lena("-c", gemini); got != (testbed.Result{}) || bed.Read(bed.TempOutside+"/gemini-shell-abc/bgpids.tmp") == "" {
			t.Errorf("gemini: %+v", got)
		}
		bed.Shell("rm $TMPDIR/claude-7e7d-cwd $TMPDIR/*/bgpids.tmp")
		claude, gemini = wrappers(bed, "sh pry")
		for _, script := range []string{claude, gemini} {
			if got := bed.Lena("-c", script); got.Stdout != "" || got.Status == 0 || got.Status >= 125 {
				t.Errorf("%s: %+v", script, got)
			}
		}
	})
}

func TestWiredShellLogsTheModelsReason(t *testing.T) {
	bed := testbed.New(t, testbed.Self())
	claude, gemini := wrappers(bed, "echo hi")
	for client, script := range map[string]string{"claude": claude, "gemini": gemini, "opencode": "echo hi"} {
		if got := ask(t, bed, client, shellTool[client], `{"command":"echo hi","description":"greet `+client+`"}`, "--wired"); got.decision != "" || got.input != nil {
			t.Fatalf("%s: %+v", client, got)
		}
		bed.Lena("-c", script)
		if last := bed.Log().Last(); len(last.Where("run_id", "talk-1")) != 2 || last[0].Get("model_reason") != "greet "+client {
			t.Errorf("%s:\n%s", client, last)
		}
	}
}

func gated(t *testing.T) *testbed.Bed {
	bed := testbed.New(t, testbed.Self())
	bed.Setenv("LENA_MANIFEST", bed.Write(bed.Outside+"/manifest.yaml", "rules:\n  gate: {program: mkdir, decision: ask}\n"))
	return bed
}

func TestYesAtTheClientsPromptRunsTheCommandOnce(t *testing.T) {
	bed := gated(t)
	const input = `{"command":"mkdir made"}`
	script, _ := wrappers(bed, "mkdir made")
	runs := func(script string) bool {
		bed.Lena("-c", script)
		return os.Remove(bed.Path("made")) == nil
	}
	bed.Write("call", envelope(bed.Workspace, "Bash", input))
	bed.Write("pose", "lena-exec hook claude --wired <call; lena-exec -c 'mkdir made'")
	if runs("sh pose") || runs(script) {
		t.Error("the agent posed as the client")
	}
	if got := ask(t, bed, "claude", "Bash", input, "--wired"); got.decision != "ask" || !strings.Contains(got.reason, "(gate)") {
		t.Fatalf("%+v", got)
	}
	// The person may have said no, and the agent's other commands go on.
	if runs("sh pose") {
		t.Error("the agent used the question as a yes")
	}
	if first, second := runs(script), runs(script); !first || second {
		t.Errorf("ran the first time: %t, the second: %t\n%s", first, second, bed.Log())
	}
}

func TestGeminiIsAskedOnlyIfSomebodyIsThere(t *testing.T) {
	testbed.Need(t, "perl")
	bed := gated(t)
	bed.Write("call", envelope(bed.Workspace, "run_shell_command", `{"command":"mkdir made"}`))
	bed.Write("gemini", `system "lena-exec hook gemini --wired <call | cat"`)
	for flag, want := range map[string]string{"-i": "ask", "-p": "deny"} {
		terminal.Start(t, bed.Command("perl", "gemini", flag, "go")).Expect(`{"decision":"` + want)
	}
	if got := understand(t, "gemini", pipe(bed, "", "perl", "gemini")); got.decision != "deny" {
		t.Errorf("without a terminal: %+v", got)
	}
}

func TestClientWithoutAPromptWaitsForApprove(t *testing.T) {
	bed := gated(t)
	const input = `{"command":"mkdir made"}`
	got := ask(t, bed, "codex", "Bash", input)
	id := regexp.MustCompile(`lena-exec approve (\w[\w-]*)`).FindStringSubmatch(got.reason)
	if got.decision != "deny" || id == nil {
		t.Fatalf("%+v", got)
	}
	if approved := bed.Lena("approve", id[1]); approved.Status != 0 {
		t.Fatalf("%+v", approved)
	}
	if got = ask(t, bed, "codex", "Bash", input); got.decision != "allow" {
		t.Fatalf("%+v", got)
	}
	if ran := pipe(bed, "", "sh", "-c", got.arg("command")); ran.Status != 0 || os.Remove(bed.Path("made")) != nil {
		t.Errorf("%+v", ran)
	}
	if again := ask(t, bed, "codex", "Bash", input); again.decision != "deny" || pipe(bed, "", "sh", "-c", got.arg("command")).Status != 126 {
		t.Errorf("a second time: %+v", again)
	}
}

// To bash this runs mkdir alone, but Gemini drops the "sh -c" after the hook has seen it.
func TestGeminiRunsTheCommandThatWasJudged(t *testing.T) {
	bed := testbed.New(t, testbed.Self())
	for command, want := range map[string]string{
		"sh -c mkdir made": "command sh -c mkdir made", `"a b/CMD.exe" /c mkdir made`: `command "a b/CMD.exe" /c mkdir made`,
		"bash script.sh": "", "SHELL=/bin/sh make": "",
	} {
		if got := ask(t, bed, "gemini", "run_shell_command", `{"command":`+quote(command)+`}`, "--wired"); got.arg("command") != want || got.decision != "" {
			t.Errorf("%s: %+v", command, got)
		}
	}
}
