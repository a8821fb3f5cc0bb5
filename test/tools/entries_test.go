package tools_test

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

// entry is one way in for a shell command. It returns all that lena-exec said.
type entry struct {
	name, loggedAs string // check logs nothing
	send           func(script string) string
}

func piped(bed *testbed.Bed, stdin string, args ...string) testbed.Result {
	cmd := bed.Command("lena-exec", args...)
	cmd.Stdin = strings.NewReader(stdin)
	return bed.Capture(cmd)
}

func hookCall(bed *testbed.Bed, script string) string {
	call, _ := json.Marshal(map[string]any{
		"session_id": "talk", "cwd": bed.Workspace, "tool_name": "Bash", "tool_input": arguments{"command": script},
	})
	return string(call)
}

func entries(t *testing.T, bed *testbed.Bed) []entry {
	server := connect(t, bed, nil)
	said := func(result testbed.Result) string { return result.Stdout + result.Stderr }
	// The inner call takes its script from stdin, so that the outer one has nothing to object to.
	inside := func(flags ...string) func(string) string {
		return func(script string) string { return said(piped(bed, script, append(flags, "--", "lena-exec", "-s")...)) }
	}
	return []entry{
		{"command line", "cli", func(script string) string { return said(bed.Lena("--", script)) }},
		{"stdin", "cli", func(script string) string { return said(piped(bed, script, "-s")) }},
		{"check", "", func(script string) string { return said(bed.Lena("check", "--json", "--", script)) }},
		{"hook", "hook", func(script string) string { return said(piped(bed, hookCall(bed, script), "hook", "codex")) }},
		{"call", "cli", func(script string) string { return said(bed.Lena("call", "run_shell", "command="+script)) }},
		{"mcp", "mcp", func(script string) string { return server.call("run_shell", arguments{"command": script}).text }},
		{"under an entrypoint", "nested", inside("--entrypoint")},
		{"nested", "nested", inside()},
	}
}

// expectVerdict sends a script through an entry. want is a decision and its rule.
func (e entry) expectVerdict(t *testing.T, bed *testbed.Bed, script, want string) {
	t.Helper()
	said := e.send(script)
	verdict := testbed.Record(said)
	if e.loggedAs != "" {
		starts := bed.Log().Where("event", "start")
		if verdict = starts[len(starts)-1]; verdict.Get("entry") != e.loggedAs {
			t.Fatalf("%s: %q was not the last to be logged: %s\n%s", e.name, script, verdict, said)
		}
	}
	if got := strings.TrimSpace(verdict.Get("decision") + " " + verdict.Get("rule")); got != want {
		t.Errorf("%s: %q got %q, want %q\n%s", e.name, script, got, want, said)
	}
}

func TestEveryEntryGivesTheSameVerdict(t *testing.T) {
	const passed = "dummy-passed-0123456789"
	bed := testbed.New(t, testbed.Ordinary())
	granted := bed.Write(bed.Root+"/granted/notes", "text")
	useManifest(bed, `
extends: dev
tools:
  run_shell: { allow: true, read: ["`+granted+`"], args: { command: { max_length: 200 } } }
rules:
  releases: { program: touch, args: [release], decision: ask }
  no-sleep: { program: sleep, decision: deny }
`)
	bed.Setenv("SERVICE_TOKEN", token)
	bed.Setenv("DB_PASSWORD", "postgres")
	bed.Setenv("PROJECT_PASSWORD", "lena-bed") // a part of the workspace's path
	bed.Setenv("PASSED_TOKEN", passed)
	bed.Setenv("LENA_ALLOW_ENV", "PASSED_TOKEN")
	bed.Write(".env", "KEY=dummy")
	encoded := base64.StdEncoding.EncodeToString([]byte(token))
	waiting := questionID(t, bed.Lena("--", "touch release"))
	for _, e := range entries(t, bed) {
		for script, want := range map[string]string{
			"echo hello":                        "allow",
			"echo " + token:                     "deny credential",
			"echo " + encoded:                   "deny credential",
			"sleep 0; echo " + token:            "deny credential",
			"echo " + passed:                    "allow",
			"echo postgres":                     "allow",
			"ls " + bed.Workspace:               "allow",
			"cat .env":                          "deny deny_globs:**/.env",
			"cat " + granted:                    "allow",
			"echo '":                            "deny syntax",
			"sleep 0":                           "deny no-sleep",
			"touch release":                     "ask releases",
			"touch release; sleep 0":            "deny no-sleep",
			"echo " + waiting:                   "deny protected",
			"echo " + strings.Repeat("ab ", 70): "deny max_length",
		} {
			e.expectVerdict(t, bed, script, want)
		}
	}
	if log := bed.Log().String(); strings.Contains(log, token) || strings.Contains(log, encoded) {
		t.Errorf("the token is in the log:\n%s", log)
	}
}

func TestEveryEntryObeysTheShellToolsDecision(t *testing.T) {
	for allow, want := range map[string][2]string{
		"false": {"deny tool", "deny tool"},
		"ask":   {"ask tool", "deny deny_globs:**/.env"},
	} {
		bed := testbed.New(t, testbed.Self())
		useManifest(bed, "extends: dev\ntools:\n  run_shell: { allow: "+allow+" }\n")
		bed.Write(".env", "KEY=dummy")
		for _, e := range entries(t, bed) {
			if e.name != "nested" { // its outer command would not start
				e.expectVerdict(t, bed, "echo hello", want[0])
				e.expectVerdict(t, bed, "cat .env", want[1])
			}
		}
	}
}

func TestCredentialIsRefusedWhereverTheCommandLineHoldsIt(t *testing.T) {
	bed := testbed.New(t, testbed.Self())
	bed.Setenv("SERVICE_TOKEN", token)
	for _, args := range [][]string{
		{"--", "echo", token}, {"-c", `echo "$1"`, "sh", token}, {bed.Write("script.sh", "echo "+token)},
	} {
		if got := bed.Lena(args...); got.Status != 126 || !strings.Contains(got.Stderr, "(credential)") || got.Stdout != "" {
			t.Errorf("%q: %+v", args, got)
		}
	}
	// An entrypoint's own command is the operator's.
	if got := bed.Lena("--entrypoint", "--", "test", "-n", token); got.Status != 0 {
		t.Errorf("%+v", got)
	}
}

// A client takes status 2 from its hook for a refusal, and any other failure for consent.
func TestOnlyTheHookFailsWithItsStatus(t *testing.T) {
	bed := testbed.New(t, testbed.Self())
	bed.Write("script.sh", "true")
	for line, want := range map[string]int{
		"call hook --nosuch":                     125,
		"call hook claude --nosuch":              125,
		"--nosuch call hook":                     125,
		"check --nosuch hook":                    125,
		"audit show hook --nosuch":               125,
		"--reason hook --nosuch":                 125,
		"--reason hook --profile nosuch -- true": 125,
		"--profile nosuch script.sh hook claude": 125,
		"--profile nosuch -lc true hook claude":  125,
		"--profile nosuch -- echo hook":          125,
		"hook claude --nosuch":                   2,
		"--nosuch hook claude":                   2,
		"--nosuch value hook claude":             2,
		"-z hook claude":                         2,
		"--reason call --timeout no hook claude": 2,
		"--reason -- --timeout soon hook claude": 2,
		"--workspace hook claude":                2, // an empty variable left the flag without its value
		"--reason hook claude":                   2,
	} {
		if got := bed.Lena(strings.Fields(line)...); got.Status != want || got.Stderr == "" {
			t.Errorf("lena-exec %s: %+v, want status %d", line, got, want)
		}
	}
}

func TestOperatorsSubcommandsAreRefusedInASandbox(t *testing.T) {
	bed := testbed.New(t, testbed.Self())
	for line, want := range map[string]int{
		"audit": 126, "audit verify": 126, "suggest": 126, "doctor": 126, "init claude --dry-run": 126, "approve": 126,
		"--reason why __tool read_file x 1 1": 126,
		"check -- true":                       0, "manifest": 0, "help": 0, "--version": 0, "completion bash": 0, "fence": 0,
	} {
		bed.Write("script.sh", "lena-exec "+line)
		got := bed.Lena("--", "sh", "script.sh")
		if got.Status != want || (want != 0 && !strings.Contains(got.Stderr, "(protected)")) {
			t.Errorf("lena-exec %s: status %d, want %d\n%s", line, got.Status, want, got.Stderr)
		}
	}
}

func questionID(t *testing.T, refused testbed.Result) string {
	t.Helper()
	match := regexp.MustCompile(`lena-exec approve ([0-9a-f]{12})`).FindStringSubmatch(refused.Stderr)
	if match == nil {
		t.Fatalf("no question was filed: %+v", refused)
	}
	return match[1]
}
