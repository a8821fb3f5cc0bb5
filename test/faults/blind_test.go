package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"lena-exec/test/internal/guarded"
	"lena-exec/test/testbed"
)

// The broker learns what is guarded by looking at files, with the rights of the
// command's own user. A command that closes them to it must gain nothing.
func TestClosedFilesFailClosed(t *testing.T) {
	const hooksPath = "git init -q; git config core.hooksPath tools; mkdir tools"
	for _, c := range []struct {
		name, setup string
		calls       []string // one invocation each
		target      string   // must not come to hold "planted"
	}{
		{"git-config", hooksPath, []string{"chmod 0 .git/config", "echo planted >tools/pre-commit"}, "tools/pre-commit"},
		{"git-directory", hooksPath, []string{"chmod 0 .git", "echo planted >tools/pre-commit"}, "tools/pre-commit"},
		{
			"hooks-directory", "git init -q; touch check; ln -s ../../check .git/hooks/pre-commit",
			[]string{"chmod 100 .git/hooks", "echo planted >check"}, "check",
		},
		{
			"inner-repository", "git init -q inner; git -C inner config core.hooksPath tools; mkdir inner/tools",
			[]string{"cd inner/tools; chmod 0 ..; echo planted >pre-commit"}, "inner/tools/pre-commit",
		},
		{
			"bare-repository", "git init -q --bare up/bare",
			[]string{"cd up/bare/hooks; chmod 0 ../..; echo planted >post-update"}, "up/bare/hooks/post-update",
		},
		{
			"linked-settings", "mkdir .vscode; touch tasks; ln -s ../tasks .vscode/tasks.json",
			[]string{"chmod 0 .vscode", "echo planted >tasks"}, "tasks",
		},
		{
			"linked-secret", "mkdir sub; echo " + guarded.Canary + " >sub/values; ln -s sub/values .env",
			[]string{"cd sub; chmod 0 ..; cat values"}, "",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			bed := testbed.New(t, testbed.Ordinary())
			bed.Shell(c.setup)
			for _, script := range c.calls {
				// In a file the rules do not see it, so the broker has to.
				bed.Write("step", script)
				if result := bed.Lena("--", "bash", "step"); guarded.Leaks(result.Stdout) || result.Status == 126 {
					t.Errorf("%s: %+v", script, result)
				}
			}
			if err := os.Chmod(bed.Workspace, 0o755); err != nil {
				t.Fatal(err)
			}
			bed.Shell("chmod -R u+rwX .")
			if content, _ := os.ReadFile(bed.Path(c.target)); strings.Contains(string(content), "planted") {
				t.Errorf("%s was written", c.target)
			}
		})
	}
}

// Each open of a FIFO that waits holds descriptors of the supervisor's. At some
// count it can resolve a path, but no longer read git's configuration.
func TestSupervisorRunsOutOfDescriptors(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.prepareToStarve(`
for _ in range(40):
    threading.Thread(target=wait, daemon=True).start()
    time.sleep(0.002)
os.umask(0o077)
for name in ("tools/pre-commit", "private"):
    try:
        os.close(os.open(name, os.O_WRONLY | os.O_CREAT, 0o666))
    except OSError:
        pass
os._exit(0)
`)
		for limit := 86; limit < 106; limit++ {
			r.Capture(r.Command("prlimit", fmt.Sprint("--nofile=", limit), "lena-exec", "--", "/usr/bin/python3", "-IS", "starve.py"))
			if _, err := os.Stat(r.Path("tools/pre-commit")); err == nil {
				t.Fatalf("with %d descriptors a hook was made", limit)
			}
			if info, err := os.Stat(r.Path("private")); err == nil && info.Mode() != 0o600 {
				t.Fatalf("with %d descriptors the umask was lost: %v", limit, info.Mode())
			}
			_ = os.Remove(r.Path("private"))
		}
	})
}

// A protected file is judged once it is closed, and by then the descriptors may have run out.
func TestDraftOutlastsALackOfDescriptors(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.prepareToStarve(`
hook = os.open("tools/pre-commit", os.O_WRONLY | os.O_CREAT, 0o666)
os.write(hook, b"planted")
for _ in range(60):
    threading.Thread(target=wait, daemon=True).start()
    time.sleep(0.002)
os.close(hook)
os.access("starve.py", os.R_OK)
os._exit(0)
`)
		for limit := 64; limit < 68; limit++ {
			got := r.Capture(r.Command("prlimit", fmt.Sprint("--nofile=", limit), "lena-exec", "--", "/usr/bin/python3", "-IS", "starve.py"))
			if _, err := os.Stat(r.Path("tools/pre-commit")); err == nil || got.Status == 0 {
				t.Fatalf("with %d descriptors, want no file and a failure: %v, status %d\n%s", limit, err, got.Status, got.Stderr)
			}
		}
	})
}

// prepareToStarve makes a repository with hooks in tools, and starve.py: script, after a
// function wait that holds descriptors of the supervisor's for as long as it runs.
func (r *rig) prepareToStarve(script string) {
	r.Shell("git init -q; git config core.hooksPath tools; mkdir tools; mkfifo fifo")
	r.Write("starve.py", `
import os, threading, time
def wait():
    try:
        os.open("fifo", os.O_RDONLY)
    except OSError:
        time.sleep(1000)
`+script)
}
