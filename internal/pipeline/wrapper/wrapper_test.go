package wrapper

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lena-exec/parse"
)

func claudeWrapper(snapshot, command, cwdFile string) string {
	return "source " + snapshot + " 2>/dev/null || true && { \\builtin shopt -u extglob failglob; } >/dev/null 2>&1 || true" +
		" && { 'eval' 'unset -v x' 2>/dev/null || :; } && eval " + parse.Quote(command) + " < /dev/null && pwd -P >| " + cwdFile
}

func geminiWrapper(command, pidFile string) string {
	return "shopt -u promptvars nullglob extglob nocaseglob dotglob; _bgpids_file=" + pidFile +
		"\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n" + command + "\n)\n__code=$?\nexit $__code"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWrapperGrant(t *testing.T) {
	home, temp := t.TempDir(), t.TempDir()
	snapshots := home + "/.claude/shell-snapshots"
	snapshot, cwdFile, pidFile := snapshots+"/snapshot-bash-abc.sh", temp+"/claude-7e7d-cwd", temp+"/gemini-shell-6en7VD/bgpids.tmp"
	must(t, os.MkdirAll(snapshots, 0o700))
	must(t, os.Mkdir(filepath.Dir(pidFile), 0o700))
	must(t, os.WriteFile(temp+"/claude-used-cwd", nil, 0o600))
	must(t, os.WriteFile(home+"/claude", nil, 0o700))
	must(t, os.Symlink(home+"/.bashrc", temp+"/claude-link-cwd"))
	must(t, os.Symlink(home, temp+"/home"))
	env := []string{"TMPDIR=" + temp, "CLAUDE_CODE_EXECPATH=" + home + "/claude"}
	both := []string{snapshot, home + "/claude"}

	for name, c := range map[string]struct {
		script      string
		read, write []string
	}{
		"no wrapper":             {"source " + snapshot, nil, nil},
		"claude":                 {claudeWrapper(snapshot, "ls -l", cwdFile), both, []string{cwdFile}},
		"gemini":                 {geminiWrapper("ls -l", pidFile), nil, []string{pidFile}},
		"other files":            {claudeWrapper(home+"/.claude/.credentials.json", "ls -l", home+"/.bashrc"), nil, nil},
		"right names elsewhere":  {claudeWrapper(home+"/snapshot-bash-abc.sh", "ls -l", home+"/claude-1-cwd"), nil, nil},
		"climbing out":           {claudeWrapper(snapshots+"/../snapshot-bash-abc.sh", "ls -l", temp+"/home/claude-1-cwd"), nil, nil},
		"another's cwd file":     {claudeWrapper(snapshot, "ls -l", temp+"/claude-used-cwd"), both, nil},
		"a symlink as cwd file":  {claudeWrapper(snapshot, "ls -l", temp+"/claude-link-cwd"), both, nil},
		"pid file in other tree": {geminiWrapper("ls -l", home+"/gemini-shell-x/bgpids.tmp"), nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := Grant(c.script, env, home)
			if !slices.Equal(got.Read, c.read) || !slices.Equal(got.Write, c.write) || (len(got.Write) > 0 && !got.Literal) {
				t.Errorf("got %+v, want to read %q and write %q", got, c.read, c.write)
			}
		})
	}
}

func TestNoteIsTakenOnceByItsCommand(t *testing.T) {
	state, note := t.TempDir(), Note{RunID: "talk-1", Reason: "look\naround"}
	for _, script := range []string{
		"ls -l", claudeWrapper("/h/.claude/shell-snapshots/snapshot-bash-1.sh", "ls -l", "/tmp/claude-1-cwd"),
		geminiWrapper("ls -l", "/tmp/gemini-shell-x/bgpids.tmp"),
	} {
		must(t, note.Leave(state, "/work", " ls -l\n"))
		got := []Note{TakeNote(state, "/work", "ls"), TakeNote(state, "/other", script), TakeNote(state, "/work", script), TakeNote(state, "/work", script)}
		if want := []Note{{}, {}, note, {}}; !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}

func TestOldNotesAreCleared(t *testing.T) {
	state, note := t.TempDir(), Note{RunID: "talk-1"}
	must(t, note.Leave(state, "/work", "old"))
	must(t, os.Chtimes(notePath(state, "/work", "old"), time.Time{}, time.Now().Add(-2*noteLifetime)))
	must(t, note.Leave(state, "/work", "new"))
	if TakeNote(state, "/work", "old") == note || TakeNote(state, "/work", "new") != note {
		t.Error("want only the new note")
	}
}
