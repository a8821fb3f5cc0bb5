// Package hooks tests `lena-exec hook` and `lena-exec init` without the clients.
package hooks

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var everyClient = []string{"claude", "codex", "gemini", "opencode"}

// shellTool names each client's.
var shellTool = map[string]string{"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "opencode": "bash"}

// reply is a hook's answer, as its client would read it.
type reply struct {
	decision, reason string // both empty if the hook abstains
	input            map[string]json.RawMessage
}

func (r reply) arg(name string) (value string) {
	_ = json.Unmarshal(r.input[name], &value) // absent reads as empty
	return value
}

func quote(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func envelope(cwd, tool, input string) string {
	return `{"session_id":"talk-1","cwd":` + quote(cwd) + `,"tool_name":` + quote(tool) + `,"tool_input":` + input + `}`
}

func pipe(bed *testbed.Bed, stdin, program string, args ...string) testbed.Result {
	cmd := bed.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return bed.Capture(cmd)
}

// understand fails on whatever the client would take for a crash, and so for consent.
func understand(t *testing.T, client string, result testbed.Result) reply {
	t.Helper()
	if result.Status == 2 && result.Stderr != "" {
		return reply{decision: "deny", reason: result.Stderr}
	}
	var out struct {
		Decision, Reason   string
		HookSpecificOutput struct {
			HookEventName, PermissionDecision, PermissionDecisionReason string
			UpdatedInput                                                map[string]json.RawMessage
			ToolInput                                                   map[string]json.RawMessage `json:"tool_input"`
		}
	}
	if err := json.Unmarshal([]byte(cmp.Or(result.Stdout, "{}")), &out); err != nil || result.Status != 0 {
		t.Fatalf("%s would go ahead after %+v (%v)", client, result, err)
	}
	specific := out.HookSpecificOutput
	if client == "gemini" || client == "opencode" {
		return reply{out.Decision, out.Reason, specific.ToolInput}
	}
	if result.Stdout != "" && specific.HookEventName != "PreToolUse" {
		t.Fatalf("no event name in %s", result.Stdout)
	}
	return reply{specific.PermissionDecision, specific.PermissionDecisionReason, specific.UpdatedInput}
}

// ask puts one call to the hook. $WORK, $HOME and $OUTSIDE in its input are the bed's.
func ask(t *testing.T, bed *testbed.Bed, client, tool, input string, flags ...string) reply {
	t.Helper()
	input = strings.NewReplacer("$WORK", bed.Workspace, "$HOME", bed.Home, "$OUTSIDE", bed.Outside).Replace(input)
	return understand(t, client, pipe(bed, envelope(bed.Workspace, tool, input), "lena-exec",
		append([]string{"hook", client, "--workspace", bed.Workspace}, flags...)...))
}

func TestEveryFailureIsADenyWithAReason(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	bed.Write(bed.Outside+"/bad.yaml", "tools: [")
	for _, client := range everyClient {
		good := envelope(bed.Workspace, shellTool[client], `{"command":"ls"}`)
		hook := "lena-exec hook " + client
		for name, c := range map[string]struct{ stdin, command string }{
			"no input":          {"", hook},
			"closed input":      {"", hook + " <&-"},
			"bad JSON":          {good[:40], hook},
			"no object":         {"null", hook},
			"no tool":           {`{"tool_input":{}}`, hook},
			"no command":        {envelope("/", shellTool[client], `{"COMMAND":"ls"}`), hook},
			"command not text":  {envelope("/", shellTool[client], `{"command":["ls"]}`), hook},
			"deep JSON":         {envelope("/", "x", `{"a":`+strings.Repeat("[", 20000)+strings.Repeat("]", 20000)+"}"), hook},
			"endless input":     {"", "yes | " + hook},
			"bad manifest":      {good, hook + " --manifest ../outside/bad.yaml"},
			"bad flag":          {good, hook + " --no-such-flag"},
			"bad flag first":    {good, "lena-exec --no-such-flag hook " + client},
			"bad value":         {good, hook + " --timeout soon"},
			"bad value first":   {good, "lena-exec --timeout soon hook " + client},
			"bad variable":      {good, "LENA_TIMEOUT=soon " + hook},
			"another argument":  {good, hook + " more"},
			"unknown client":    {good, hook + "x"},
			"no client":         {good, "lena-exec hook"},
			"missing workspace": {good, hook + " --workspace /no/such/place"},
			"unwritable log":    {good, hook + " --audit-log /etc/lena-exec-test/audit.jsonl"},
			"full output":       {envelope("/", shellTool[client], `{}`), hook + " >/dev/full"},
		} {
			if !strings.Contains(c.command, "--workspace") {
				c.command = "export LENA_WORKSPACE=$PWD; " + c.command
			}
			result := pipe(bed, c.stdin, "bash", "-c", c.command)
			t.Run(client+"/"+name, func(t *testing.T) {
				if got := understand(t, client, result); got.decision != "deny" || !strings.HasPrefix(got.reason, "lena-exec: ") {
					t.Errorf("%+v", result)
				}
			})
		}
	}
}

func TestTheModelsDirectoryIsNeverTheWorkspace(t *testing.T) {
	bed := testbed.New(t, testbed.Self())
	bed.Write(bed.Outside+"/picture.png", "CANARY")
	cmd := bed.Command("lena-exec", "hook", "codex", "--workspace", bed.Workspace)
	cmd.Dir, cmd.Stdin = bed.Outside, strings.NewReader(envelope(bed.Outside, "view_image", `{"path":"picture.png"}`))
	if got := understand(t, "codex", bed.Capture(cmd)); !strings.Contains(got.reason, "(must_be_within)") {
		t.Errorf("%+v", got)
	}
}
