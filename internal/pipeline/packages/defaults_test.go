//go:build registry

package packages

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"lena-exec/internal/host/settings"
	"lena-exec/test/testbed"
	"lena-exec/workspace"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// The tools are only asked, in a network namespace that leads nowhere.
func TestRegistryOfEachRealTool(t *testing.T) {
	testbed.Need(t, "npm", "pip", "go", "mvn", "cargo")
	if !testbed.Isolate(t) {
		return
	}
	scratch := t.TempDir()
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + scratch, "MAVEN_OPTS=-Duser.home=" + scratch}
	if sysroot, err := exec.Command("rustc", "--print", "sysroot").Output(); err == nil { // past rustup
		env[0] = "PATH=" + strings.TrimSpace(string(sysroot)) + "/bin:" + os.Getenv("PATH")
	}
	l := &learner{Operator: Operator{User: settings.User{Env: env}, Paths: workspace.New(workspace.Spec{Root: t.TempDir()})}}
	for _, q := range questions() {
		_, err := exec.LookPath(strings.Fields(q.argv)[0])
		if err != nil || q.argv == "pip config list" {
			continue
		}
		found := l.ask(t.Context(), q)
		if t.Log(q.argv, found); len(found) == 0 {
			t.Errorf("`%s` named no registry", q.argv)
		}
	}
}
