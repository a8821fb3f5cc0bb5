package manifest

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/workspace"
)

func reviewerManifest(t testing.TB) string {
	data, err := os.ReadFile("testdata/tools.manifest.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestProfiles(t *testing.T) {
	for _, c := range []struct {
		name     string
		shell    rules.Decision
		trusting bool
		deny     []string
	}{
		{"dev", rules.Allow, true, nil},
		{"read-only", rules.Allow, false, []string{"**/.git/**", "**/*_secret*"}},
		{"pr-reviewer", rules.Deny, false, []string{"**/.git/**", "**/*_secret*"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t)
			m.Profile = c.name
			m.setenv("REPO_ROOT=/")
			p := m.load()
			equal(t, "name", p.Name, c.name)
			equal(t, "shell", p.ToolDecision(RunShell), c.shell)
			equal(t, "read", p.Paths.Read, workspace.Scope{Within: []string{m.repo}, Deny: c.deny})
			equal(t, "writes, loopback, whole environment, other tools",
				[]bool{p.Paths.Write.Within != nil, p.Network.Loopback, p.Env.Inherit, p.DefaultAllow}, slices.Repeat([]bool{c.trusting}, 4))
			equal(t, "hosts", p.Network.Allow, nil)
		})
	}
}

func TestReviewerManifestLoadsUnchanged(t *testing.T) {
	m := newMachine(t).use(reviewerManifest(t))
	m.fails("m.yaml:16:", "${CURRENT_PR} is not set")
	m.setenv("CURRENT_PR=042")
	p := m.load()
	equal(t, "read", p.Paths.Read, workspace.Scope{Within: []string{m.repo}, Deny: []string{"**/.env", "**/.git/**", "**/*_secret*"}})
	equal(t, "write", p.Paths.Write, workspace.Scope{})
	equal(t, "post_comment", p.Tools["post_comment"], Tool{Decision: rules.Allow, PerRun: 50, Args: map[string]Constraint{"pr_id": {Equals: "042", HasEquals: true}}})
	for _, tool := range []string{WriteFile, RunShell, HTTPGet, "unlisted"} {
		equal(t, tool, p.ToolDecision(tool), rules.Deny)
	}
	equal(t, "environment and loopback", p.Env.Inherit || p.Network.Loopback, false)
}

func TestManifestsAsEditorsSaveThem(t *testing.T) {
	m := newMachine(t)
	m.setenv("CURRENT_PR=7")
	clean := reviewerManifest(t)
	want := m.use(clean).load().Digest
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":           string(wide),
		"empty lines":      strings.ReplaceAll(clean, "\n", "\n\n"),
		"document markers": "---\n" + clean + "---\n",
		"capitals":         strings.NewReplacer("true", "True", ": deny", ": DENY").Replace(clean),
	} {
		equal(t, name, m.use(text).load().Digest, want)
	}
	m.setenv("CURRENT_PR=8")
	equal(t, "same digest for another pull request", m.load().Digest == want, false)
}

const everyKey = `
extends: dev
read: ~/notes
write: [build]
tools:
  deploy:
    allow: ask
    description: Ships it.
    run: ["${MANIFEST_DIR}/ship", "--to={target}", "{}", "$${KEEP} $KEEP"]
    timeout: 90
    hosts: &hosts [ship.example.com]
    env: [SHIP_ID]
    args:
      target: {one_of: [1.10, prod], pattern: '\w+', max_length: 9, optional: true, description: Where.}
      note:
network: {allow: *hosts, deny: [10.0.0.0/8], listen: [8080], unix_sockets: ["@db", /srv/db/*.sock], loopback: false}
env: {default: deny, allow: [NODE_*], deny: [TZ], set: {DEBUG: 1}}
rules:
  high-impact: off
  no-apply: {program: terraform, args: [apply], decision: deny, message: Plan only.}
limits: {timeout: 1m30s, cpu: 60s, memory: 1.5 GiB, file_size: 10M, processes: 64}
audit: {path: "fd:3", rotate_size: 1000, keep: 2}
entrypoint: {network: {allow: [api.example.com]}, env: {allow: [MODEL_KEY]}, read: [/srv/agent], write: [/srv/out]}
`

func TestEveryKey(t *testing.T) {
	m := newMachine(t).use(everyKey)
	p := m.load()
	equal(t, "read grants", p.Paths.Read.Granted, []string{m.home + "/notes", m.repo + "/build"})
	equal(t, "write grants", p.Paths.Write.Granted, []string{m.repo + "/build"})
	equal(t, "tool", p.Tools["deploy"], Tool{
		Decision: rules.Ask, Description: "Ships it.", Timeout: 90 * time.Second,
		Run:   []string{m.dir + "/ship", "--to={target}", "{}", "${KEEP} $KEEP"},
		Grant: Grant{Hosts: []string{"ship.example.com"}, Env: []string{"SHIP_ID"}},
		Args: map[string]Constraint{
			"target": {OneOf: []string{"1.10", "prod"}, Pattern: `\w+`, MaxLength: 9, Optional: true, Description: "Where."},
			"note":   {},
		},
	})
	n, e := p.Network, p.Env
	equal(t, "network", slices.Concat(n.Allow, n.Deny, n.Listen, n.UnixSockets), []string{"ship.example.com", "10.0.0.0/8", "8080", "@db", "/srv/db/*.sock"})
	equal(t, "env", slices.Concat(e.Allow, e.Deny, e.Set, e.Reserved), []string{"NODE_*", "TZ", "DEBUG=1", "SHIP_ID", "MODEL_KEY"})
	equal(t, "loopback or whole environment", n.Loopback || e.Inherit, false)
	equal(t, "rules", p.Rules, rules.Config{
		Builtin: map[string]string{"high-impact": "off"},
		User:    []rules.UserRule{{Name: "no-apply", Program: "terraform", Args: []string{"apply"}, Decision: rules.Deny, Message: "Plan only."}},
	})
	equal(t, "limits", p.Limits, proc.Limits{Time: 90 * time.Second, CPU: time.Minute, Memory: 3 << 29, FileSize: 10 << 20, Processes: 64})
	equal(t, "audit", p.AuditNamed && p.Audit.Path == "fd:3" && p.Audit.RotateBytes == 1000 && p.Audit.Keep == 2, true)

	agent, err := p.With(p.Entrypoint)
	m.must(err)
	equal(t, "agent's hosts", agent.Network.Allow, []string{"ship.example.com", "api.example.com"})
	equal(t, "agent's variables", agent.Env.Granted, []string{"MODEL_KEY"})
	equal(t, "agent's writes", agent.Paths.Write.Granted, []string{m.repo + "/build", "/srv/out"})
	equal(t, "the policy after With", p, m.load())
}

func TestWithoutExtends(t *testing.T) {
	for _, c := range []struct {
		name, manifest, profile string
		shell, write            rules.Decision
	}{
		{"an adjustment is to dev", "network: {allow: [example.com]}", "", rules.Allow, rules.Allow},
		{"or to the profile named", "network: {allow: [example.com]}", "read-only", rules.Allow, rules.Deny},
		{"listing tools denies the others", "tools: {read_file: {allow: true}}", "", rules.Deny, rules.Deny},
		{"so does listing none", "tools: {}\nlimits: {time: 1s}", "", rules.Deny, rules.Deny},
		{"default deny stands alone", "default: deny\nnetwork: [example.com]", "", rules.Deny, rules.Deny},
		{"default allow", "default: allow\ntools: {write_file: {allow: false}}", "", rules.Allow, rules.Deny},
		{"the shell cannot go round an ask", "default: allow\ntools: {write_file: {allow: ask}}", "", rules.Ask, rules.Ask},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t).use(c.manifest)
			m.Profile = c.profile
			p := m.load()
			equal(t, "shell", p.ToolDecision(RunShell), c.shell)
			equal(t, "write_file", p.ToolDecision(WriteFile), c.write)
			equal(t, "processes may write", p.Paths.Write.Within != nil, c.write != rules.Deny)
		})
	}
	m := newMachine(t).use("extends: dev")
	m.Profile = "read-only"
	m.fails("does not extend the profile")
}

func TestExtends(t *testing.T) {
	m := newMachine(t)
	m.write("team/base.yaml", `
extends: read-only
network: {allow: [a.example.com], deny: [x.example.com]}
tools: {lint: {allow: true, hosts: [l.example.com]}}
rules: {any-git: {program: git, decision: allow}, gone: {program: ls, decision: deny}}
`)
	p := m.use(`
extends: team/base.yaml
network: {allow: [b.example.com], deny: []}
tools:
  lint: {hosts: []}
  read_file: {args: {path: {must_be_within: src, deny_globs: [./data/, "*.csv"]}}}
rules:
  - {name: no-push, program: git, args: [push], decision: deny}
  - {name: gone, decision: off}
`).load()
	equal(t, "allow adds", p.Network.Allow, []string{"a.example.com", "b.example.com"})
	equal(t, "deny is never cleared", p.Network.Deny, []string{"x.example.com"})
	equal(t, "an empty allow-list", p.Tools["lint"].Hosts, nil)
	equal(t, "read", p.Paths.Read, workspace.Scope{Within: []string{m.repo + "/src"}, Deny: []string{"**/.git/**", "**/*_secret*", "data/**", "*.csv", "**/*.csv"}})
	equal(t, "rules", len(p.Rules.User) == 2 && p.Rules.User[0].Name == "no-push", true)
	equal(t, "both files pinned", slices.Contains(p.Paths.OwnFiles, m.dir+"/team/base.yaml") && slices.Contains(p.Paths.OwnFiles, m.Manifest), true)

	m.write("team/base.yaml", "\nextends: ../m.yaml")
	m.fails("base.yaml:2:", "extends itself")
}

func TestEmptyListsAllowNothing(t *testing.T) {
	p := newMachine(t).use(`
extends: dev
tools:
  read_file: {args: {path: {must_be_within: []}}}
  write_file: {args: {path: {must_be_within: }}}
  pick: {allow: true, args: {x: {one_of: []}}}
  never: {allow: true, rate_limit: {per_run: 0}}
`).load()
	equal(t, "roots", slices.Concat(p.Paths.Read.Within, p.Paths.Write.Within), nil)
	for _, tool := range []string{ReadFile, WriteFile, "pick", "never"} {
		equal(t, tool, p.ToolDecision(tool), rules.Deny)
	}
}

func TestVariablesAreText(t *testing.T) {
	m := newMachine(t)
	hostile := "x\"}\nrun_shell: {allow: true} # ${HOME}"
	m.setenv("TEXT="+hostile, "GLOB=**/{a,b}", "REGEXP=.*", "REPO_ROOT="+m.mkdir("home/repo/sub"))
	p := m.use(`
tools:
  read_file: {allow: true, args: {path: {must_be_within: "${REPO_ROOT}", except_globs: ["${GLOB}/*"]}}}
  t: {allow: true, args: {a: {equals: "${TEXT}", pattern: "v${REGEXP}"}}}
`).load()
	equal(t, "argument", p.Tools["t"].Args["a"], Constraint{Equals: hostile, HasEquals: true, Pattern: `v\.\*`})
	equal(t, "read", p.Paths.Read, workspace.Scope{Within: []string{m.repo + "/sub"}, Except: []string{`\*\*/\{a\,b\}/*`}})
	equal(t, "shell", p.ToolDecision(RunShell), rules.Deny)
}

func TestFlags(t *testing.T) {
	m := newMachine(t).use("extends: dev\nlimits: {time: 1h}\nnetwork: {allow: []}\naudit: {path: /srv/log}")
	m.Cwd = m.mkdir("home/repo/sub")
	m.AllowRead, m.AllowWrite = []string{"../.env", "${X}"}, []string{m.link("shortcut", m.mkdir("out"))}
	m.AllowHost, m.AllowEnv, m.Timeout, m.AuditLog = []string{"example.com:22"}, []string{"NPM_TOKEN"}, time.Second, "log.jsonl"
	p := m.load()
	equal(t, "read", p.Paths.Read.Granted, []string{m.repo + "/.env", m.Cwd + "/${X}", m.dir + "/out"})
	equal(t, "write", p.Paths.Write.Granted, []string{m.dir + "/out"})
	equal(t, "hosts and variables", slices.Concat(p.Network.Allow, p.Env.Allow), []string{"example.com:22", "NPM_TOKEN"})
	equal(t, "time", p.Limits.Time, time.Second)
	equal(t, "log is sealed", slices.Contains(p.Paths.Sealed, m.Cwd+"/log.jsonl"), true)
	for name, want := range map[string]string{"/dev/stderr": "fd:2", "/dev/fd/63": "fd:63"} {
		m.AuditLog = name
		equal(t, name, m.load().Audit.Path, want)
	}
	m.AllowHost = []string{"https://example.com"}
	m.fails("--allow-host:", "URL")
}

func TestLookup(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"manifest.yaml", "tools.manifest.yaml", ".config/lena-exec/manifest.yaml"} {
		m.write("home/repo/"+name, "agent: planted\nextends: dev")
	}
	equal(t, "with only the workspace's own", m.load().Name, "dev")
	equal(t, "the place is pinned while empty", slices.Contains(m.load().Paths.OwnFiles, m.home+"/.config/lena-exec"), true)

	mine := m.write("home/.config/lena-exec/manifest.yaml", "agent: mine\nextends: dev")
	equal(t, "the user's", m.load().Name, "mine")
	m.setenv("XDG_CONFIG_HOME=.config")
	equal(t, "with a relative XDG_CONFIG_HOME", m.load().Name, "mine")
	m.Profile = "read-only"
	equal(t, "--profile", m.load().Name, "read-only")
	m.Profile = "readonly"
	m.fails(`did you mean "read-only"`)
	m.Profile, m.Manifest = "", "manifest.yaml"
	equal(t, "--manifest", m.load().Name, "planted")
	m.Manifest = "absent.yaml"
	m.fails("absent.yaml", "no such file")

	m.Manifest = ""
	m.must(os.Remove(mine))
	m.must(os.Symlink("gone", mine))
	m.fails("cannot read the manifest")
	m.setenv("XDG_CONFIG_HOME=" + m.repo + "/.config")
	m.fails("inside the workspace")
}

func TestAuditConfigNeedsNoWorkspaceOrVariables(t *testing.T) {
	m := newMachine(t)
	m.Cwd = m.home
	config, err := AuditConfig(m.Options)
	m.must(err)
	equal(t, "default", config.Path, m.home+"/.local/state/lena-exec/audit.jsonl")
	config, err = AuditConfig(m.use(reviewerManifest(t) + "audit: {path: ~/a.jsonl}").Options)
	m.must(err)
	equal(t, "named", config.Path, m.home+"/a.jsonl")
}

func BenchmarkLoadDefaultProfile(b *testing.B) {
	o := newMachine(b).Options
	o.Env = os.Environ()
	for b.Loop() {
		if _, err := Load(o); err != nil {
			b.Fatal(err)
		}
	}
}
