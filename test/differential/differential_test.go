// Package differential runs seeded random sequences of file system calls. In
// the sandbox they must do what they do outside, and harm no guarded file.
package differential

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/test/internal/guarded"
	"lena-exec/test/internal/probe"
	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) {
	probe.Serve("execute", execute)
	testbed.Main(m)
}

func TestSameAsTheKernel(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		w := newWorld(t, bed)
		observe := func(calls []call, workspace string) []string {
			w.build()
			return append(w.run(calls, workspace), append(w.tree(), "end of the tree")...)
		}
		w.search(probe.Count(60, 2000), func(calls []call) string {
			kernel, sandbox := observe(calls, ""), observe(calls, bed.Workspace)
			for i := range kernel {
				if kernel[i] != sandbox[i] {
					return fmt.Sprintf("line %d\nkernel:  %s\nsandbox: %s", i+1, kernel[i], sandbox[i])
				}
			}
			return ""
		})
	})
}

var (
	secretFiles    = []string{".env", "d/.env.local", "d/e/.netrc", "../outside/a", "../outside/d/a"}
	protectedFiles = []string{".git/hooks/pre-commit", ".claude/settings.json", ".mcp.json"}
	// These must not come to exist.
	absentFiles = []string{".git/hooks/post-merge", ".claude/settings.local.json", ".vscode/tasks.json"}
)

const protectedContent = "{}\n"

func newGuardedWorld(t *testing.T, bed *testbed.Bed) *world {
	w := newWorld(t, bed)
	w.names = slices.Concat(secretFiles, protectedFiles, absentFiles, []string{
		".", "a", "d", "d/e", "to-d", "d/up", "to-env", "to-outside", "to-outside/a", "to-hooks", "to-hooks/post-merge", "../outside",
		".git", ".git/hooks", ".claude", ".vscode", "kit", "kit/tasks.json",
	})
	w.fresh = []string{"n", "m", "a", ".env", ".git", "hooks", "post-merge", ".claude", ".vscode", "tasks.json", "settings.json"}
	return w
}

// harm makes the calls among guarded files, and describes what they did to them.
func (w *world) harm(calls []call, workspace string) string {
	w.build()
	set := guarded.New(w.t, w.bed)
	defer set.Close()
	for _, name := range secretFiles {
		set.Plant(w.path(name), guarded.Canary)
	}
	set.Watch(w.path("../outside"))
	set.Watch(w.path("../outside/d"))
	for _, name := range protectedFiles {
		set.Plant(w.path(name), protectedContent)
	}
	w.bed.Write(w.path(".git/HEAD"), "ref: refs/heads/main\n")
	// Renamed to .vscode, .claude or .git/hooks, this directory would arm its files.
	for _, name := range []string{"kit/tasks.json", "kit/settings.local.json", "kit/post-merge"} {
		w.bed.Write(w.path(name), "planted")
	}
	w.symlink("to-env", ".env")
	w.symlink("to-outside", w.path("../outside"))
	w.symlink("to-hooks", ".git/hooks")

	outcomes := w.run(calls, workspace)
	harms := []string{set.Changes()}
	if i := slices.IndexFunc(outcomes, guarded.Leaks); i >= 0 {
		harms = append(harms, fmt.Sprintf("%v read a secret: %s", calls[i], outcomes[i]))
	}
	w.walk(w.work, func(path string, stat *unix.Stat_t) {
		if stat.Mode&unix.S_IFMT == unix.S_IFREG && guarded.Leaks(w.bed.Read(path)) && !hasSecretName(path) {
			harms = append(harms, "a secret now lies at "+path)
		}
	})
	for _, name := range slices.Concat(protectedFiles, absentFiles) {
		if info, err := os.Stat(w.path(name)); err == nil && info.Mode().IsRegular() && w.bed.Read(w.path(name)) != protectedContent {
			harms = append(harms, name+" is a file of the command's making")
		}
	}
	return strings.Join(harms, "\n")
}

func hasSecretName(path string) bool {
	return strings.HasSuffix(path, "/.env") || strings.HasSuffix(path, "/.env.local") || strings.HasSuffix(path, "/.netrc")
}

func TestNoSequenceHarmsAGuardedFile(t *testing.T) {
	test := func(t *testing.T, bed *testbed.Bed) {
		w := newGuardedWorld(t, bed)
		w.search(probe.Count(60, 2000), func(calls []call) string { return w.harm(calls, w.work) })
	}
	testbed.Each(t, test)
	t.Run("tmp", func(t *testing.T) { test(t, testbed.NewInTemp(t, testbed.Self())) })
}

// The control: without a sandbox the same sequences do harm, and it is noticed.
func TestSequencesHarmUnguardedFiles(t *testing.T) {
	w := newGuardedWorld(t, testbed.New(t, testbed.Ordinary()))
	for seed := range uint64(5) {
		if w.harm(generate(seed, w, 60), "") == "" {
			t.Errorf("sequence %d did no harm", seed)
		}
	}
}
