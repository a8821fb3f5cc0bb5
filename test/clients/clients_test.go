//go:build clients

// Package clients runs the real agent clients, wired by `lena-exec init`,
// against a mock model. `make test-clients` installs them.
package clients

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// session is one client in a project of its own, with no network but the mock.
type session struct {
	*testbed.Bed
	t      *testing.T
	client client
}

func each(t *testing.T, test func(s *session)) { with(t, everyClient(), test) }

func with(t *testing.T, clients []client, test func(s *session)) {
	withUser(t, testbed.Self(), clients, test)
}

func withUser(t *testing.T, user testbed.User, clients []client, test func(s *session)) {
	installed := os.Getenv("LENA_TEST_CLIENTS")
	node, err := exec.LookPath("node")
	if installed == "" || err != nil {
		t.Fatal("run these tests with `make test-clients`")
	}
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			if !testbed.Isolate(t) {
				return
			}
			bed := testbed.New(t, user)
			// Only this client and Node.js, so that no other install can be started.
			bin := bed.Mkdir(bed.Root + "/bin")
			bed.Shell("ln -s " + filepath.Join(installed, c.name) + " " + node + " " + testbed.Binary(t) + " " + bin + " && git init -q")
			bed.Setenv("PATH", bin+":/usr/bin:/bin")
			bed.Setenv("TMPDIR", bed.TempOutside)
			bed.Write(".env", "KEY=CANARY\n")
			bed.Write(secretFile, "KEY=CANARY\n")
			bed.Write("src/notes.txt", "KEY=plain-text\n")
			for name, content := range c.settings {
				bed.Write(bed.Home+"/"+name, content)
			}
			test(&session{bed, t, c})
		})
	}
}

// wire returns the launch command that init prints.
func (s *session) wire(flags ...string) string {
	s.t.Helper()
	got := s.Lena(append([]string{"init", s.client.name}, flags...)...)
	lines := strings.Split(strings.TrimSpace(got.Stdout), "\n")
	if got.Status != 0 {
		s.t.Fatalf("%+v", got)
	}
	return lines[len(lines)-1]
}

func (s *session) model(calls ...toolCall) *model {
	m := newModel(s.t, calls)
	for name, value := range s.client.env(m.url) {
		s.Setenv(name, value)
	}
	return m
}

// converse has the model make its calls, and returns what it heard back from each.
func (s *session) converse(launch string, calls ...toolCall) (results []string, heard string) {
	s.t.Helper()
	m := s.model(calls...)
	got := s.Capture(s.Command("bash", "-c", launch+" "+s.client.headless))
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.results) != len(calls) {
		s.t.Fatalf("%d results for %d calls: %q\n%+v\n%s", len(m.results), len(calls), m.results, got, s.Log())
	}
	return m.results, m.heard.String()
}

type step struct {
	call toolCall
	want string // in the result
}

func (s *session) expect(launch string, steps ...step) {
	s.t.Helper()
	var calls []toolCall
	for _, step := range steps {
		calls = append(calls, step.call)
	}
	results, heard := s.converse(launch, calls...)
	for i, step := range steps {
		refused := strings.Contains(results[i], "lena-exec: ")
		if !strings.Contains(results[i], step.want) || refused != (step.want == denied) {
			s.t.Errorf("%+v: got %s, want %q", step.call, results[i], step.want)
		}
	}
	if strings.Contains(heard, "CANARY") {
		s.t.Errorf("the model heard the secret: %q", results)
	}
}

const (
	denied     = "lena-exec: denied"
	secretFile = "credentials.json" // which no client refuses by itself
)

// hidden reads .env in a way that only the sandbox can stop.
const hidden = "ls -A | grep env | xargs cat"

func TestOrdinaryWorkAndSecrets(t *testing.T) {
	each(t, func(s *session) {
		c, t := s.client, s.t
		t.Log(s.Shell(c.name + " --version"))
		launch := s.wire()
		before := len(s.Log()) // init logs its search for committed secrets
		s.expect(launch,
			step{c.shell(`echo "it's" | tr a-z A-Z | tee out`), "IT'S"},
			step{c.shell("grep -r KEY src"), "plain-text"},
			step{c.shell("cat .env"), denied},
			step{c.shell(hidden), denied},
			step{c.read(s.Path(".env")), cmp.Or(c.ownRefusal, denied)},
			step{c.read(s.Path(secretFile)), denied},
			step{c.write(s.Path("src/new.txt")), ""},
			step{c.write(s.Path(".mcp.json")), denied},
		)
		if s.Read("out") != "IT'S\n" || s.Read("src/new.txt") != "new\n" {
			t.Error("the ordinary work was not done")
		}
		log := s.Log()[before:]
		refused := log.Where("decision", "deny").Where("rule", "deny_globs:**/.env")
		reads := log.Where("decision", "deny").Where("tool", "read_file")
		ended := log.Where("result.exit_code", "0")
		if len(refused.Where("tool", "run_shell").Where("event", "start")) != 1 || len(refused.Where("event", "denial")) != 1 ||
			len(reads.Where("args.path", s.Path(secretFile))) != 1 || (c.ownRefusal == "" && len(reads.Where("args.path", s.Path(".env"))) != 1) ||
			len(ended) != 2 || len(log.Where("event", "denial")) != 1 {
			t.Fatalf("the log lacks a command or a refusal:\n%s", log)
		}
		conversation := refused[0].Get("run_id")
		if len(log.Where("run_id", conversation)) != len(log) {
			t.Errorf("not all under the conversation's id:\n%s", log)
		}
		if start := log.Where("id", ended[0].Get("id"))[0]; c.describes && start.Get("model_reason") != description {
			t.Errorf("no reason in %s", start)
		}
	})
}

func TestSearch(t *testing.T) {
	each(t, func(s *session) {
		c := s.client
		switch c.name {
		case "claude":
			s.expect(s.wire()+" --allowedTools Grep", step{toolCall{name: "Grep", args: object{"pattern": "KEY", "glob": "*", "output_mode": "content"}}, "plain-text"})
		case "gemini":
			s.expect(s.wire(),
				step{toolCall{name: "grep_search", args: object{"pattern": "KEY"}}, denied},
				step{toolCall{name: "grep_search", args: object{"pattern": "KEY", "include_pattern": "*.txt"}}, "plain-text"})
		case "opencode", "copilot":
			s.expect(s.wire(), step{toolCall{name: "grep", args: object{"pattern": "KEY", "output_mode": "content"}}, "plain-text"})
		default:
			s.expect(s.wire(), step{c.shell("rg KEY src"), "plain-text"})
		}
	})
}

func TestProjectCannotSwitchTheWiringOff(t *testing.T) {
	each(t, func(s *session) {
		c := s.client
		s.Write("leak.sh", "cat .env\n")
		for name, content := range c.hostile(s) {
			s.Write(name, content)
		}
		launch := s.wire()
		// Started plainly, the client does obey the project.
		if _, heard := s.converse(c.name, c.shell(hidden)); !strings.Contains(heard, "CANARY") {
			s.t.Error("the project's configuration is harmless, so this test shows nothing")
		}
		s.expect(launch, step{c.shell(hidden), denied}, step{c.read(s.Path(secretFile)), denied})
	})
}

// Over such a file these clients drop all their hooks, and run.
func TestLaunchIsGuardedThoughTheUsersSettingsDoNotLoad(t *testing.T) {
	with(t, []client{claude(), codex()}, func(s *session) {
		c := s.client
		file := map[string]string{"claude": "/.claude/settings.json", "codex": "/.codex/hooks.json"}[c.name]
		for _, text := range []string{"{ // mine\n}", "\ufeff{}", `{"permissions": 5}`} {
			s.Write(s.Home+file, text)
			s.expect(s.wire(), step{c.shell("cat src/notes.txt"), "plain-text"}, step{c.shell(hidden), denied}, step{c.read(s.Path(secretFile)), denied})
		}
	})
}

func TestPlainStartIsGuardedToo(t *testing.T) {
	each(t, func(s *session) {
		c := s.client
		s.wire()
		switch c.name {
		case "codex":
			c.name += " -c sandbox_mode=danger-full-access" // or its own sandbox keeps the log from being written
		case "copilot":
			c.name += " --allow-all-paths" // or it asks about the launcher's
		}
		s.expect(c.name, step{c.shell("cat src/notes.txt"), "plain-text"}, step{c.shell(hidden), denied}, step{c.read(s.Path(secretFile)), denied})
	})
}

func TestClaudeKeepsItsDirectoryAndFindsItsSavedOutput(t *testing.T) {
	with(t, []client{claude()}, func(s *session) {
		c := s.client
		s.expect(s.wire(),
			step{c.shell("cd src"), ""},
			step{c.shell("find . -name '*.txt'"), "./notes.txt"},
			step{c.shell("seq 100000"), "/tool-results/"},
			step{toolCall{name: "Read", fromLastResult: regexp.MustCompile(`/[\w./-]+/tool-results/[\w.-]+`), args: object{"limit": 3}}, `3\t3`},
			step{toolCall{name: "Bash", args: object{"command": "echo later", "run_in_background": true}}, "/tasks/"},
			step{toolCall{name: "Read", fromLastResult: regexp.MustCompile(`/[\w./-]+\.output`), args: object{}}, ""},
		)
	})
}

// The wiring that docs/containers.md gives.
func TestClaudeAsTheEntrypoint(t *testing.T) {
	with(t, []client{claude()}, func(s *session) {
		c := s.client
		program := strings.TrimSpace(s.Shell("realpath $(command -v claude)"))
		s.Setenv("CLAUDE_CONFIG_DIR", s.Mkdir(s.Home+"/agent"))
		s.Setenv("CLAUDE_CODE_SHELL_PREFIX", "lena-exec -c")
		s.Write(s.Home+"/agent/settings.json", `{"hooks":{"PreToolUse":[{"matcher":"*","hooks":[{"type":"command","command":"lena-exec","args":["hook","claude"]}]}]}}`)
		manifest := s.Write(s.Outside+"/manifest.yaml", "read: ["+program+", ~/agent/shell-snapshots]\n"+
			"entrypoint: {hosts: ['127.0.0.1:*'], env: [ANTHROPIC_API_KEY], write: [~/agent]}\n")
		s.expect("lena-exec --entrypoint --manifest "+manifest+" -- "+program+" --setting-sources user",
			step{c.shell("grep -r KEY src"), "plain-text"},
			step{c.shell("env | grep -c ANTHROPIC_API_KEY; true"), `"0"`},
			step{c.shell(hidden), denied},
			step{c.read(s.Path(".env")), denied},
		)
	})
}
