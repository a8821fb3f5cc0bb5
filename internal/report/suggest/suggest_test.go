package suggest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/workspace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a scratch machine. Nothing here runs: denials are only written down and judged.
type world struct {
	t       *testing.T
	root    string
	options manifest.Options
	log     *audit.Log
	start   audit.Record
}

func newWorld(t *testing.T, manifestText string) *world {
	root := workspace.RealPath(t.TempDir())
	w := &world{t: t, root: root, options: manifest.Options{Cwd: root, Env: []string{"HOME=" + root + "/home"}}}
	for name, content := range map[string]string{
		"work/main.go": "", "work/.env": "", "work/.git/HEAD": "ref: refs/heads/main\n", "work/.git/objects/x": "", "work/.git/refs/x": "", "work/.git/hooks/x": "",
		"home/.config/tool/config.toml": "colour = true\n", "home/.config/tool/login.toml": `password = "CANARY"`,
		"data/table.csv": "a,b\n", "data/.env": "", "data/server.pem": "PRIVATE KEY", "manifest.yaml": manifestText,
	} {
		w.write(name, content)
	}
	must(t, os.Symlink(root+"/data/.env", root+"/data/link"))
	w.start = audit.Record{RunID: "run", Event: audit.EventStart, Workspace: root + "/work", Tool: audit.ShellTool, Decision: "allow", Manifest: root + "/manifest.yaml"}
	var err error
	w.log, err = audit.Open(audit.Config{Path: root + "/log"}, nil)
	must(t, err)
	t.Cleanup(func() { w.log.Close() })
	return w
}

func (w *world) write(name, content string) string {
	path := filepath.Join(w.root, name)
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(w.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// deny logs one invocation with denials written as "OP RULE TARGET", where % is the world's root.
func (w *world) deny(denials ...string) {
	record := w.start
	record.ID = audit.NewID()
	must(w.t, w.log.Append(&record))
	for _, denial := range denials {
		words := strings.SplitN(strings.ReplaceAll(denial, "%", w.root), " ", 3)
		record.Event, record.Decision, record.Op, record.Rule, record.Target = audit.EventDenial, "deny", words[0], words[1], words[2]
		must(w.t, w.log.Append(&record))
	}
}

func (w *world) suggest() *Suggestion {
	log, err := audit.OpenSnapshot(w.root + "/log")
	must(w.t, err)
	defer log.Close()
	s, err := FromLog(log, audit.Filter{}, w.options)
	must(w.t, err)
	return s
}

// want also checks that the addition loads, and leaves nothing more to propose.
func (w *world) want(text string) *manifest.Policy {
	w.t.Helper()
	got := w.suggest().Manifest()
	if _, body, _ := strings.Cut(strings.ReplaceAll(got, w.root, "%"), "\n"); body != text {
		w.t.Fatalf("got\n%s\nwant\n%s", body, text)
	}
	w.options.Manifest, w.options.Workspace = w.write("wider.yaml", got), w.start.Workspace
	if again := w.suggest().Manifest(); again != "" {
		w.t.Errorf("with the addition, there is still\n%s", again)
	}
	policy, err := manifest.Load(w.options)
	must(w.t, err)
	return policy
}

func TestTheSmallestAddition(t *testing.T) {
	w := newWorld(t, "extends: dev\nnetwork: [allowed.example.com]\n")
	w.start.RunID = "earlier"
	w.deny("resolve network earlier.example.com")
	w.start.RunID = "run"
	w.deny("read must_be_within %/data/table.csv", "read must_be_within %/home/.config/tool/config.toml", "resolve network allowed.example.com")
	w.deny("read must_be_within %/data/table.csv", "create must_be_within %/out", "write must_be_within %/out/a/b", "read must_be_within %/out/c")
	w.deny(`write must_be_within %/data/a "b": #${HOME}`, "create must_be_within %/home/.cache/tool")
	w.deny("resolve network Api.Example.com", "connect network api.example.com:443", "connect network [2001:db8::1]:5432",
		"listen network 0.0.0.0:8080", "connect network %/db/.s.PGSQL.5432")
	policy := w.want(`extends: "%/manifest.yaml"
network:
  allow:
    - "[2001:db8::1]:5432" # denied 1×
    - "api.example.com" # denied 2×
  listen:
    - "0.0.0.0:8080" # denied 1×
  unix_sockets:
    - "%/db/.s.PGSQL.5432" # denied 1×
read:
  - "%/data/table.csv" # denied 2×
  - "%/home/.config/tool/config.toml" # denied 1×
write:
  - "%/data/a \"b\": #$${HOME}" # denied 1×
  - "%/home/.cache/tool" # denied 1×
  - "%/out" # denied 3×
`)
	if !slices.Contains(policy.Paths.Write.Granted, w.root+`/data/a "b": #${HOME}`) {
		t.Errorf("granted %q", policy.Paths.Write.Granted)
	}
}

func TestAProfileIsExtendedAndNotReplaced(t *testing.T) {
	w := newWorld(t, "")
	w.start.Manifest, w.start.Policy = "", "read-only"
	w.deny("write read-only %/work/main.go", "listen network 127.0.0.1:3000")
	policy := w.want("extends: \"read-only\"\nnetwork:\n  loopback: true # denied 1×\nwrite:\n  - \"%/work/main.go\" # denied 1×\n")
	if workspace.New(policy.Paths).Check(workspace.Process, workspace.Write, w.root+"/work/other.go") == nil {
		t.Error("the whole workspace has become writable")
	}
}

func TestWhoAskedGetsIt(t *testing.T) {
	w := newWorld(t, "default: deny\ntools:\n  lint: {allow: true, run: [lint]}\n  deploy: {allow: false}\n")
	w.start.Tool = "lint"
	w.deny("connect network rules.example.com:443", "read must_be_within %/data/table.csv")
	w.start.Tool, w.start.Entry = audit.ShellTool, audit.EntryEntrypoint
	w.deny("resolve network model.example.com")
	w.start.Entry, w.start.Decision, w.start.Rule = audit.EntryHook, "deny", "tool"
	for _, w.start.Tool = range []string{"search", "deploy", "run_shell", "a.b: c"} {
		w.deny()
	}
	w.want(`extends: "%/manifest.yaml"
entrypoint:
  network:
    allow:
      - "model.example.com" # denied 1×
tools:
  lint:
    network:
      allow:
        - "rules.example.com:443" # denied 1×
    read:
      - "%/data/table.csv" # denied 1×
  search:
    allow: true # denied 1×
`)
}

// Most of these were denied only for lying outside, so their rule does not give them away.
func TestWhatIsNeverProposed(t *testing.T) {
	var denials []string
	for prefix, targets := range map[string]string{
		"read deny_globs:**/.env ": "%/work/.env",
		"write protected ":         "%/work/.mcp.json",
		"syscall syscall ":         "ptrace",
		"connect docker-socket ":   "/run/engine",
		"read must_be_within ": "/ /home %/home % /tmp /etc/passwd /etc/shadow /proc/1/environ /run/secrets/db /dev/sda /var/run/docker.sock " +
			"%/data/.env %/data/.env.production %/data/server.pem %/data/link %/data/app_secret.txt %/data/docker.sock %/data/passwords.txt " +
			"%/home/.ssh/id_ed25519 %/home/.ssh %/home/.aws/config %/home/.netrc %/home/.config/gh/hosts.yml %/home/.bash_history %/home/.config " +
			"%/home/.config/tool/login.toml %/home/.local/state/lena-exec/audit.jsonl %/home/.local relative %/a\x1b[2J %/a\xff",
		"write must_be_within ": "/usr/bin/git /etc/cron.d/x /var/spool/cron/root %/home/.bashrc %/home/.config/autostart/x %/home/bin/git %/home/.cache " +
			"%/data/.env %/data/.env.new %/data/.mcp.json %/data/.git/hooks/pre-commit %/manifest.yaml",
		"write read-only ": "%/work %/work/.env %/work/.git/hooks/pre-commit %/work/.git/config %/work/.git %/work/.vscode/tasks.json",
		"resolve network ": "* *.example.com metadata.google.internal denied.example.com a,b",
		"connect network ": "169.254.169.254:80 [::ffff:169.254.169.254]:80 [fd00:ec2::254]:80 127.0.0.1:2375 10.0.0.0/8:80 example.com:* " +
			"/var/run/docker.sock /run/user/1000/podman/podman.sock /tmp/ssh-abc/agent.1 /run/user/1000/bus @/tmp/.X11-unix/X0 /run/*",
	} {
		for target := range strings.SplitSeq(targets, " ") {
			denials = append(denials, prefix+target)
		}
	}
	w := newWorld(t, "extends: read-only\nnetwork: {deny: [denied.example.com]}\n")
	w.deny(denials...)
	s := w.suggest()
	if len(s.Proposals) > 0 || len(s.Declined) != len(denials) {
		t.Errorf("declined %d of %d, and proposed\n%s", len(s.Declined), len(denials), s.Manifest())
	}
	if remarks := s.Remarks(); strings.Contains(remarks, "\x1b") || !strings.Contains(remarks, "nothing to suggest") {
		t.Errorf("%q", remarks)
	}
}
