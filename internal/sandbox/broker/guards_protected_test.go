package broker

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/rules"
	"lena-exec/workspace"
)

// Both are protected. Commands may change the second as long as it runs nothing.
const tasksFile, settingsFile = ".vscode/tasks.json", ".vscode/settings.json"

// approveAll stands for a person who has approved every edit, so that only the broker's guards refuse.
type approveAll struct{}

func (approveAll) Admits(workspace.Edit) bool          { return true }
func (approveAll) Note(workspace.Edit)                 {}
func (approveAll) Ask([]workspace.Edit) string         { return "" }
func (approveAll) Tell(rules.Finding, []rules.Finding) {}

// newProtectedScene has two protected files, a repository, and a bare one that lacks only its HEAD.
func newProtectedScene(t *testing.T) *scene {
	s := newScene(t)
	s.Edits = approveAll{}
	for _, dir := range []string{".vscode", ".git/objects", ".git/refs", ".git/hooks", "bare/objects", "bare/refs"} {
		must(t, os.MkdirAll(dir, 0o755))
	}
	for name, text := range map[string]string{
		tasksFile: "{}", settingsFile: "{}", "bare/config": "[core]\n\tbare = true\n",
		".git/HEAD": "ref: refs/heads/main\n", ".git/config": "[core]\n\thooksPath = tools/hooks\n",
	} {
		must(t, os.WriteFile(name, []byte(text), 0o644))
	}
	return s
}

// entry locates a name in the workspace, which need not exist.
func (s *scene) entry(name string) *workspace.Entry {
	e, err := workspace.LocateOwn(filepath.Join(s.Paths.Root(), name), workspace.MayBeAbsent)
	must(s.t, err)
	s.t.Cleanup(func() { e.Close() })
	return e
}

// whileWaiting runs one step of a handler for a caller that waits.
func (s *scene) whileWaiting(step func(*request) error) error {
	r := s.trap(func() error { return unix.Access("a", unix.R_OK) })
	err := step(r)
	r.Fail(unix.EINTR)
	<-s.results
	return err
}

func renaming(from, to string) func() error { return func() error { return unix.Rename(from, to) } }

func TestGuardAProtectedFileTooLargeToJudgeStays(t *testing.T) {
	s := newProtectedScene(t)
	must(t, os.Truncate(tasksFile, workspace.MaxVersion+1))
	s.expect("append to a large one", opening(tasksFile, unix.O_WRONLY|unix.O_APPEND), unix.EACCES, 1)
	s.expect("remove a large one", func() error { return unix.Unlink(tasksFile) }, unix.EACCES, 1)
	s.expect("remove a small one", func() error { return unix.Unlink(settingsFile) }, nil, 0)
	must(t, os.Truncate(tasksFile, 2))
	s.expect("append to a small one", opening(tasksFile, unix.O_WRONLY|unix.O_APPEND), nil, 0)
}

func TestGuardApprovalDoesNotCoverEveryRename(t *testing.T) {
	s := newProtectedScene(t)
	s.expect("out of the workspace", renaming(tasksFile, outsideFile(t)), unix.EACCES, 1)
	s.expect("to complete a repository", renaming(tasksFile, "bare/HEAD"), unix.EACCES, 1)
	// As a copy and a removal, this would lose the file.
	err := s.whileWaiting(func(r *request) error { return r.moveProtected(s.entry(tasksFile), s.entry(tasksFile)) })
	if !errors.Is(err, unix.EACCES) {
		t.Errorf("onto itself: got %v", err)
	}
	s.expect("to a plain name", renaming(tasksFile, "plain"), nil, 0)
}

func TestGuardAProtectedDirectoryIsNotCalledTooLarge(t *testing.T) {
	s := newProtectedScene(t)
	err := s.whileWaiting(func(r *request) error {
		err := r.alterProtected("chmod", s.entry(".git/hooks"), &Change{Kind: SetMode, mode: 0o777})
		if len(r.refusals) != 1 || r.refusals[0].What != "chmod: .git/hooks is protected" {
			t.Errorf("got the refusals %v", r.refusals)
		}
		return err
	})
	if !errors.Is(err, unix.EACCES) {
		t.Errorf("got %v", err)
	}
	s.expect("a file", func() error { return unix.Chmod(tasksFile, 0o755) }, nil, 0)
}

func TestGuardNoProtectedFileChangesForACallerThatHasGone(t *testing.T) {
	s := newProtectedScene(t)
	must(t, os.Remove(tasksFile))
	for name, call := range map[string]func() error{
		"create": opening(tasksFile, unix.O_CREAT|unix.O_WRONLY),
		"utimes": func() error { return unix.UtimesNano(settingsFile, make([]unix.Timespec, 2)) },
	} {
		before := s.tree()
		r := s.trap(call)
		r.Fail(unix.EINTR)
		<-s.results
		if err := r.dispatch(); !errors.Is(err, errAnswered) || s.tree() != before {
			t.Errorf("%s: got %v, and the tree\n%s", name, err, s.tree())
		}
		s.expect(name+" for one that waits", call, nil, 0)
	}
}

func TestGuardAListingThatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	s := newProtectedScene(t)
	const header, noChecksum = "DIRC\x00\x00\x00\x02\x00\x00\x00\x00", 20
	must(t, os.WriteFile("empty", append([]byte(header), make([]byte, noChecksum)...), 0o644))
	listing := s.entry(".git/index")
	if _, denial := s.judgeContent(listing, s.entry("bare")); denial == nil || !strings.Contains(denial.Why, "1 GiB") {
		t.Errorf("a directory: got %v", denial)
	}
	if _, denial := s.judgeContent(listing, s.entry("empty")); denial != nil {
		t.Errorf("an empty index: got %v", denial)
	}
}

func TestGuardRestoringRemovesOnlyWhatACommandCould(t *testing.T) {
	s := newProtectedScene(t)
	must(t, errors.Join(os.WriteFile("tools", nil, 0o644), os.Mkdir("plain", 0o755)))
	for _, test := range []struct {
		what, name string
		wantedType uint32
		refused    bool
	}{
		{"the workspace itself", ".", unix.S_IFREG, true},
		{"a plain directory", "plain", unix.S_IFREG, false},
		{"a file on the way to the hooks", "tools", unix.S_IFDIR, true},
		{"a plain file", "a", unix.S_IFDIR, false},
	} {
		if denial := s.judgeRestoring(s.entry(test.name), test.wantedType); (denial != nil) != test.refused {
			t.Errorf("%s: got %v", test.what, denial)
		}
	}
}

func TestGuardRestoringCompletesNoRepositoryWhoseConfigCannotBeRewritten(t *testing.T) {
	s := newProtectedScene(t)
	s.Watch = func(*Change) (func(error), error) { return nil, unix.ENOSPC }
	if s.judgeRestoring(s.entry("bare/HEAD"), unix.S_IFREG) == nil {
		t.Error("allowed on a full disk")
	}
	s.Watch = nil
	if denial := s.judgeRestoring(s.entry("bare/HEAD"), unix.S_IFREG); denial != nil {
		t.Errorf("with room: got %v", denial)
	}
}

func TestGuardRestoringPutsNoProgramInGitsConfig(t *testing.T) {
	s := newProtectedScene(t)
	config := s.entry(".git/config")
	for added, refused := range map[string]bool{"\tpager = anything\n": true, "[user]\n\tname = A\n": false} {
		text := strings.NewReader("[core]\n\thooksPath = tools/hooks\n" + added)
		step := &earlier{path: config.Path, content: io.NewSectionReader(text, 0, text.Size())}
		if err := s.judgeRestoredContent(&Change{Kind: Replace, Entry: config}, step); (err != nil) != refused {
			t.Errorf("%q: got %v", added, err)
		}
	}
}
