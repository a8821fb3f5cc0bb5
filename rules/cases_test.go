package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lena-exec/workspace"
)

// The commands in these tests are text to judge. Nothing here runs them.

type testCase struct{ where, command, want string }

// readCases reads testdata/*.cases. A line "== RULE" gives the verdict of the
// commands below it, one a line; a line that starts with "¦" continues one.
func readCases(t testing.TB) (cases []testCase) {
	files, _ := filepath.Glob("testdata/*.cases")
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var want string
		for i, line := range strings.Split(string(content), "\n") {
			if rule, ok := strings.CutPrefix(line, "== "); ok {
				want = rule
			} else if more, ok := strings.CutPrefix(line, "¦"); ok {
				cases[len(cases)-1].command += "\n" + more
			} else if line != "" && !strings.HasPrefix(line, "## ") {
				cases = append(cases, testCase{fmt.Sprintf("%s:%d", file, i+1), line, want})
			}
		}
	}
	return cases
}

// newJudge returns a judge for a small project in a scratch home, which has no temp directory above it.
func newJudge(t testing.TB) Judge {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	home := base + "/home"
	root := home + "/code/project"
	for name, content := range map[string]string{
		root + "/.env": "KEY=dummy", root + "/.env.example": "KEY=", root + "/.git/HEAD": "ref: refs/heads/main",
		root + "/src/main.py": "", root + "/README.md": "", root + "/shared/notes": "", home + "/.ssh/id_ed25519": "dummy",
		root + "/compose.yaml":      "services:\n  web: {image: web, volumes: ['./src:/app']}\n  debug: {image: x, profiles: [debug], privileged: true}\n",
		root + "/ci/compose.yml":    "x-base: &base\n  pid: host\nservices:\n  db: {image: db}\n  app: {image: a, depends_on: [agent]}\n  agent:\n    <<: *base\n",
		root + "/deploy/socket.yml": "services:\n  proxy:\n    volumes:\n      - type: bind\n        source: ${SOCKET:-/var/run/docker.sock}\n",
		root + "/deploy/pod.yaml":   "kind: ConfigMap\n---\nkind: Pod\nspec:\n  containers:\n    - securityContext: {privileged: true}\n",
		root + "/deploy/safe.yaml":  "kind: Pod\nspec:\n  containers:\n    - securityContext: {privileged: false, capabilities: {drop: [ALL]}}\n",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	here := workspace.Scope{Within: []string{root}}
	paths := workspace.New(workspace.Spec{
		Root: root, Home: home, Read: here, Write: here,
		System:  []string{"/usr", "/etc", "/bin", "/lib", "/opt", "/sys"},
		Private: []string{"/tmp/scratch"},
	})
	return Judge{Paths: paths, Cwd: root, Env: []string{"HOME=" + home, "PATH=/usr/local/bin:/usr/bin:/bin"}}
}

func outcome(v Verdict) string {
	if v.Decision == Allow {
		return "allow"
	}
	rule, _, _ := strings.Cut(v.Rule, ":")
	return rule
}

func TestCases(t *testing.T) {
	judge, cases, lookalikes := newJudge(t), readCases(t), 0
	for _, c := range cases {
		v := judge.Script(c.command)
		if outcome(v) != c.want {
			t.Errorf("%s: %s\n\tgot %s (%s), want %s", c.where, c.command, outcome(v), v.What, c.want)
		}
		if c.want == "allow" {
			lookalikes++
		} else if v.Decision != Allow && ((v.Decision == Ask) != (v.Rule == HighImpact) || v.Hint == "" || v.Line == 0) {
			t.Errorf("%s: incomplete finding %+v", c.where, v.Finding)
		}
	}
	t.Logf("%d cases, %d of them allowed", len(cases), lookalikes)
	if len(cases) < 400 || lookalikes < 200 {
		t.Errorf("only %d cases were read, %d of them allowed", len(cases), lookalikes)
	}
}
