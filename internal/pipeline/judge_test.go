package pipeline

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline/shellargs"
	"lena-exec/rules"
	"lena-exec/workspace"
)

const someTools = `
default: allow
tools:
  deploy: { allow: true, args: { target: { one_of: [staging] } } }
  lint: { allow: true, args: { file: { must_be_within: src } } }
  format: { allow: true, args: { file: { deny_globs: ["vendor/**"] } } }
  http_get: { allow: true, hosts: [example.com] }
`

// openScratch loads someTools for an empty workspace, with a home of its own.
func openScratch(t *testing.T) *Session {
	t.Helper()
	root, home := t.TempDir(), t.TempDir()
	file := filepath.Join(t.TempDir(), "manifest.yaml")
	must(t, os.WriteFile(file, []byte(someTools), 0o600))
	options := manifest.Options{Workspace: root, Cwd: root, Manifest: file, Env: []string{"HOME=" + home}}
	s, err := Open(Operator{Options: options})
	must(t, err)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// callOf takes the arguments as NAME=VALUE.
func callOf(tool string, args ...string) Request {
	request := Request{Entry: audit.EntryCLI, Tool: tool, Args: map[string]string{}}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		request.Args[name] = value
	}
	return request
}

func hookCallOf(client ClientCall, tool string, args ...string) Request {
	request := callOf(tool, args...)
	request.Entry, request.Client = audit.EntryHook, client
	return request
}

// wantVerdict checks the decision, and that its rule or its reason holds the words.
func wantVerdict(t *testing.T, s *Session, request Request, decision rules.Decision, words string) {
	t.Helper()
	got := s.Judge(request)
	if got.Decision != decision || !strings.Contains(got.Rule+": "+got.What, words) {
		t.Errorf("%s %.60q: got %+v, want %s with %q", request.Tool, request.Args, got.Finding, decision, words)
	}
}

func TestJudgeArguments(t *testing.T) {
	s := openScratch(t)
	for _, c := range []struct{ tool, harmless, refused, why string }{
		{"lint", "file=src/a.go", "file=docs/a.go", rules.MustBeWithin},
		{"format", "file=src/a.go", "file=vendor/a.go", "vendor/a.go"},
		{"read_file", "path=a", "path=", "is not a path"},
		{"read_file", "path=a", "path=a\x00b", "is not a path"},
		{"read_file", "path=" + strings.Repeat("a/", 100), "path=" + strings.Repeat("a/", 2048), "is not a path"},
		{"http_get", "url=http://example.com/", "url=ftp://example.com/", "is not a plain"},
		{"http_get", "url=https://example.com/@a", "url=https://a@example.com/", "is not a plain"},
		{"http_get", "url=https://example.com/a", `url=https://example.com/\a`, "is not a plain"},
		{"http_get", "url=https://example.com:443/", "url=https://example.com:65979/", "is not a host"},
		{"http_get", "url=https://example.com/", "url=https:///example.com", "is not a host"},
		{"run_shell", "command=true", "command=", "the command is empty"},
	} {
		wantVerdict(t, s, callOf(c.tool, c.harmless), rules.Allow, "")
		wantVerdict(t, s, callOf(c.tool, c.refused), rules.Deny, c.why)
	}
}

func TestJudgeTimeout(t *testing.T) {
	s := openScratch(t)
	wantVerdict(t, s, callOf("run_shell", "command=true", "timeout=30"), rules.Allow, "")
	wantVerdict(t, s, callOf("run_shell", "command=true", "timeout=soon"), rules.Deny, "timeout cannot be")
}

func TestJudgeSizeOfArguments(t *testing.T) {
	s := openScratch(t)
	wantVerdict(t, s, callOf("deploy", "target=staging", "body=done"), rules.Allow, "")
	body := "body=" + strings.Repeat(" ", MaxArguments)
	wantVerdict(t, s, callOf("deploy", "target=staging", body), rules.Deny, "the arguments take more than")
}

func TestJudgeAsksOnlyAboutValidCalls(t *testing.T) {
	s := openScratch(t)
	deploy := s.Policy.Tools["deploy"]
	deploy.Decision = rules.Ask
	s.Policy.Tools["deploy"] = deploy
	wantVerdict(t, s, callOf("deploy", "target=staging"), rules.Ask, "must approve")
	wantVerdict(t, s, callOf("deploy", "target=production"), rules.Deny, rules.OneOf)
}

func TestJudgeAllowsUnlistedToolsOnlyToAClient(t *testing.T) {
	s := openScratch(t)
	wantVerdict(t, s, hookCallOf(ClientCall{}, "unlisted"), rules.Allow, "")
	wantVerdict(t, s, callOf("unlisted"), rules.Deny, "does not allow the tool")
}

func TestJudgeNamesADeniedShellFirst(t *testing.T) {
	s, command := openScratch(t), Request{Entry: audit.EntryCLI, Script: "true"}
	wantVerdict(t, s, command, rules.Allow, "")
	s.Policy.Tools[manifest.RunShell] = manifest.Tool{Decision: rules.Deny}
	wantVerdict(t, s, command, rules.Deny, "does not allow free-form commands")
	wantVerdict(t, s, callOf("run_shell", "command="), rules.Deny, "does not allow the tool")
}

func TestJudgeRefusesAGrantThatCannotBeGiven(t *testing.T) {
	s := openScratch(t)
	for host, decision := range map[string]rules.Decision{"example.com": rules.Allow, "no host": rules.Deny} {
		s.Policy.Tools["post"] = manifest.Tool{Decision: rules.Allow, Grant: manifest.Grant{Hosts: []string{host}}}
		wantVerdict(t, s, callOf("post"), decision, "")
	}
}

func TestJudgeOperatorsSubcommand(t *testing.T) {
	s, request := openScratch(t), Request{Entry: audit.EntryCLI, Argv: []string{"lena-exec", "doctor"}}
	wantVerdict(t, s, request, rules.Allow, "")
	request.OperatorOnly = true
	wantVerdict(t, s, request, rules.Deny, "is for the operator")
}

func TestJudgeScriptThatIsASecretFile(t *testing.T) {
	s := openScratch(t)
	for name, decision := range map[string]rules.Decision{"build.sh": rules.Allow, ".env": rules.Deny} {
		must(t, os.WriteFile(filepath.Join(s.Cwd, name), []byte("A=dummy\n"), 0o600))
		request, err := s.ShellRequest(shellargs.Invocation{Source: shellargs.File, Operand: name}, [3]*os.File{})
		must(t, err)
		wantVerdict(t, s, request, decision, "")
	}
}

func TestJudgeSearchThatSweepsUpASecret(t *testing.T) {
	s := openScratch(t)
	wantVerdict(t, s, hookCallOf(ClientCall{}, "read_file", "path=."), rules.Allow, "")
	sweeping := ClientCall{SweptUp: &workspace.Denial{Path: ".env", Why: "is a secret file"}}
	wantVerdict(t, s, hookCallOf(sweeping, "read_file", "path=."), rules.Deny, "this would read .env")
}

func TestJudgeRemovalOfALinkAndNotOfItsTarget(t *testing.T) {
	s, removing := openScratch(t), ClientCall{Removes: true}
	outward, inward := filepath.Join(s.Cwd, "link"), filepath.Join(s.Paths.Home(), "link")
	must(t, os.Symlink(filepath.Join(s.Paths.Home(), "notes"), outward))
	must(t, os.Symlink(filepath.Join(s.Cwd, "notes"), inward))
	wantVerdict(t, s, hookCallOf(removing, "write_file", "path="+outward), rules.Allow, "")
	wantVerdict(t, s, hookCallOf(removing, "write_file", "path="+inward), rules.Deny, "")
}
