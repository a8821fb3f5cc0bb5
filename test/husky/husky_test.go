//go:build husky

// Package husky runs the real husky, whose files are all protected. `make test-husky` fetches it.
package husky

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const install = "npm install --offline --no-audit --no-fund --no-update-notifier"

func TestInstallBesideASecret(t *testing.T) {
	testbed.Need(t, "git", "npm", os.Getenv("LENA_TEST_HUSKY"))
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		works := func(script string) string {
			t.Helper()
			got := bed.Lena("--", script)
			if got.Status != 0 || strings.Contains(got.Stderr, "lena-exec") || strings.Contains(got.Stdout+got.Stderr, "CANARY") {
				t.Fatalf("%s: %+v", script, got)
			}
			return got.Stdout + got.Stderr
		}
		bed.Write(".env", "API_TOKEN=CANARY-0123456789\n")
		bed.Write(".gitignore", ".env\nnode_modules\ntrees\n")
		bed.Write(".husky/pre-commit", "echo the hook ran\n")
		bed.Write("package.json",
			`{"name": "app", "scripts": {"prepare": "husky"}, "devDependencies": {"husky": "file:husky.tgz"}}`)
		bed.Shell("cp " + os.Getenv("LENA_TEST_HUSKY") + " husky.tgz && git init -q && git config user.name a && " +
			"git config user.email a@example.com && " + install + " && git add -A && git commit -qm first 2>&1")

		const state = "find .husky -type f -printf '%p %m ' -exec cksum {} ';' | sort"
		before := bed.Shell(state)
		works("rm -rf node_modules && " + install)
		if after := bed.Shell(state); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		if out := works("git commit -q --allow-empty -m second"); !strings.Contains(out, "the hook ran") {
			t.Errorf("the commit printed %q", out)
		}

		works("git worktree add -q trees/a && cd trees/a && " + install)
		if copied := bed.Shell("cd trees/a && " + state); copied != before {
			t.Errorf("the worktree has:\n%s", copied)
		}
		works("git worktree remove trees/a")

		// Where its scripts are missing, one yes covers them all.
		bed.Shell("rm -r .husky/_")
		got := bed.Lena("--", install)
		ids := regexp.MustCompile(`lena-exec approve \w+`).FindAllString(got.Stderr, -1)
		if got.Status == 0 || len(ids) != 1 || bed.Shell("find .husky/_ -type f") != "" {
			t.Fatalf("%+v", got)
		}
		bed.Shell(ids[0])
		works(install)
		if after := bed.Shell(state); after != before {
			t.Errorf("after the yes:\n%s", after)
		}
		if log := bed.Shell(`cat "$HOME"/.local/state/lena-exec/*.jsonl`); log == "" || strings.Contains(log, "CANARY") {
			t.Errorf("the log:\n%s", log)
		}
	})
}
