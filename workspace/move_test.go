package workspace

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// cache is where commands may make what they like, and then try to move it.
const cache = "home/state/cache/"

const plainConfig = "[core]\n\trepositoryformatversion = 0\n"

func (m *machine) mkdir(names ...string) {
	m.t.Helper()
	for _, name := range names {
		m.must(os.MkdirAll(m.path(name), 0o755))
	}
}

func (m *machine) symlink(target, name string) {
	m.t.Helper()
	m.must(os.Symlink(target, m.path(name)))
}

// bury nests folders in dir until no path can name the last. Unlike a mode, that stops root's walk too.
func (m *machine) bury(dir string) {
	m.t.Helper()
	m.mkdir(dir)
	root, err := os.OpenRoot(m.path(dir))
	m.must(err)
	defer root.Close()
	step := strings.Repeat("d", unix.NAME_MAX) + "/"
	m.must(root.MkdirAll(strings.Repeat(step, unix.PathMax/len(step)+1), 0o755))
}

// expect compares reasons, since many guards report the same rule.
func (m *machine) expect(what string, denial *Denial, why string) {
	m.t.Helper()
	got := allowed
	if denial != nil {
		got = denial.Why
	}
	if !strings.HasSuffix(got, why) {
		m.t.Errorf("%s: got %q, want %q", what, got, why)
	}
}

func (m *machine) expectMove(from, to, why string) {
	m.t.Helper()
	_, denial := New(m.spec).JudgeMove(m.locate(from), m.locate(to))
	m.expect(from+" to "+to, denial, why)
}

func (m *machine) expectNewFile(name, why string) {
	m.t.Helper()
	_, denial := New(m.spec).JudgeArrival(m.locate(name), unix.S_IFREG, false)
	m.expect(name, denial, why)
}

func TestMoveIsJudgedAtBothEnds(t *testing.T) {
	m := newMachine(t)
	m.write("work/src/a", "text")
	m.write("work/.env", "text")
	m.expectMove("work/src", "work/lib", allowed)
	m.expectMove("work/.env", "work/notes", "is a secret file")
	m.expectMove("work/src", "home/src", "is outside the workspace")
	m.expectMove("work/src", "work/policy", "would hold a protected file")

	m.expectMove("work/src/a", "work/.mcp.json", "is a protected file")
	m.spec.Write.Granted = []string{m.path("work/.mcp.json")}
	m.expectMove("work/src/a", "work/.mcp.json", allowed)
}

func TestMoveGivesNoLinkASecretsName(t *testing.T) {
	m := newMachine(t)
	m.write(cache+"copied/.env", "text")
	m.mkdir(cache + "linked")
	m.symlink("notes", cache+"linked/.env")
	m.expectMove(cache+"copied/.env", "work/.env", allowed)
	m.expectMove(cache+"linked/.env", "work/.env", "so it cannot be a link")
	m.expectMove(cache+"copied", "work/app", allowed)
	m.expectMove(cache+"linked", "work/app", "is a secret file")
}

func TestMoveLooksInsideAFolder(t *testing.T) {
	m := newMachine(t)
	m.spec.Write.Deny = []string{"**/*.frozen"}
	for _, file := range []string{
		"work/conf/values", "work/pinned/a.frozen", "work/free/a.txt", cache + "file/.mcp.json", cache + "folder/.mcp.json/a",
	} {
		m.write(file, "text")
	}
	m.symlink("conf/values", "work/.env")
	m.bury("work/deep")
	m.expectMove("work/free", "work/new", allowed)
	m.expectMove("work/conf", "work/new", "is a secret file")
	m.expectMove("work/pinned", "work/new", "may not be moved")
	m.expectMove("work/deep", "work/new", "too closed to check before a rename")
	m.expectMove(cache+"file", "work/new", "would be a protected file")
	m.expectMove(cache+"folder", "work/new", allowed)
}

func TestMoveRefusesAnEntryThatItCannotFindAgain(t *testing.T) {
	m := newMachine(t)
	m.mkdir("work/old")
	m.symlink("a", "work/old/link")
	rename := move{Policy: New(m.spec), from: m.path("work/old"), to: m.path("work/new")}
	rename.fromArea, rename.fromRoot = rename.areaOf(rename.from)
	rename.toArea, rename.toRoot = rename.areaOf(rename.to)
	m.expect("a link", rename.judge(m.path("work/old/link"), fs.ModeSymlink), allowed)
	m.expect("one that is gone", rename.judge(m.path("work/old/gone"), fs.ModeSymlink), "cannot be checked before a rename")
}

func TestMoveTakesNoHookOrPointerFromARepository(t *testing.T) {
	m := newMachine(t)
	m.write(cache+"active/.git/hooks/pre-commit", "text")
	m.write(cache+"unused/.git/hooks/pre-commit.sample", "text")
	m.write(cache+"active/.git/worktrees/a/commondir", "../..")
	m.write(cache+"unused/.git/worktrees/a/HEAD", "text")
	for _, folder := range []string{"hooks", "worktrees"} {
		m.expectMove(cache+"active/.git/"+folder, cache+"aside", "would change what git runs")
		m.expectMove(cache+"unused/.git/"+folder, cache+"aside", allowed)
	}
}

func TestArrivalOfHEADJudgesTheNewRepository(t *testing.T) {
	for why, prepare := range map[string]func(m *machine){
		allowed:         func(m *machine) { m.write("work/bare/config", plainConfig) },
		"is a git hook": func(m *machine) { m.write("work/bare/hooks/pre-commit", "") },

		"would be a symlink that git follows": func(m *machine) { m.symlink("../../a", "work/bare/refs/heads") },
		"repository that cannot be checked":   func(m *machine) { m.bury("work/bare/refs") },
		"configuration, and cannot be checked": func(m *machine) {
			m.write("work/bare/config", strings.Repeat("\n", MaxGitFile+1))
		},
	} {
		m := newMachine(t)
		m.mkdir("work/bare/objects", "work/bare/refs")
		prepare(m)
		m.expectNewFile("work/bare/HEAD", why)
	}
}

func TestArrivalOfAReceiptNeedsAFolderThatCanBeChecked(t *testing.T) {
	m := newMachine(t)
	m.write("work/vendor/example.com/a/a.go", "text")
	m.expectNewFile("work/vendor/modules.txt", allowed)
	m.bury("work/vendor/example.com/b")
	m.expectNewFile("work/vendor/modules.txt", "too large or too closed to check")
	m.expectNewFile("work/go.mod", "too large or too closed to check")

	// One that this call has removed still counts as a mark, but would newly cover a secret.
	p := New(m.spec)
	receipt := m.locate("work/vendor/modules.txt")
	p.formerMarks.Store(receipt.Path, true)
	_, denial := p.JudgeArrival(receipt, unix.S_IFREG, false)
	m.expect("a receipt that comes back", denial, "too large or too closed to check")
}
