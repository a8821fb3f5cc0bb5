package git

import (
	"os"
	"os/exec"
	"testing"
)

func TestSameEntriesSeesOnlyWhatIsStaged(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := t.TempDir()
		indexAfter := func(script string) []byte {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", script, err, output)
			}
			index, err := os.ReadFile(dir + "/.git/index")
			if err != nil {
				t.Fatal(err)
			}
			return index
		}
		before := indexAfter("git init -q --object-format=" + format + "; echo 1 >a; echo 2 >b; git add a b")
		for _, step := range []struct {
			script string
			same   bool
		}{
			{"touch -d 2001-01-01 a b; git add a b", true},
			{"git update-index --index-version 4", true},
			{"echo 3 >b; git add b", false},
			{"chmod +x b; git add b", false},
			{"git mv b c", false},
			{"git update-index --skip-worktree a", false},
			{"git rm -qf c", false},
		} {
			after := indexAfter(step.script)
			if SameEntries(before, after) != step.same || SameEntries(after, before) != step.same {
				t.Errorf("%s, %s: want %v", format, step.script, step.same)
			}
			before = after
		}
		if SameEntries(before, nil) || SameEntries(before, before[:50]) {
			t.Errorf("%s: an index equals its torn copy", format)
		}
	}
}
