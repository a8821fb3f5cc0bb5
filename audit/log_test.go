package audit

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The test binary is also the other processes that share a log.
func TestMain(m *testing.M) {
	if role := os.Getenv("AUDIT_TEST_ROLE"); role != "" {
		if err := play(role, os.Args[1], os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func play(role, path string, args []string) error {
	if role == "first" {
		return firstAppend(path)
	}
	if role == "holder" {
		fd, err := unix.Open(path+headSuffix, unix.O_RDWR, 0)
		if err == nil {
			err = lock(fd)
		}
		fmt.Println("locked")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return err
	}
	var records, padding int
	var rotate int64
	if _, err := fmt.Sscan(strings.Join(args, " "), &records, &padding, &rotate); err != nil {
		return err
	}
	log, err := Open(Config{Path: path, RotateBytes: rotate}, nil)
	for i := 0; i < records && err == nil; i++ {
		record := start(strings.Repeat("x ", padding/2))
		if err = log.Append(record); err == nil {
			fmt.Println(record.ID)
		}
	}
	return err
}

func helper(t testing.TB, role, path string, args ...int) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], path)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strconv.Itoa(arg))
	}
	cmd.Env, cmd.Stderr = append(os.Environ(), "AUDIT_TEST_ROLE="+role), os.Stderr
	return cmd
}

func TestConcurrentWritersKeepOneChain(t *testing.T) {
	const writers, each = 64, 20
	path := scratchLog(t)
	shared := openLog(t, Config{Path: path, RotateBytes: 100 << 10})
	must(t, shared.Append(start("first")))
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			if err := helper(t, "writer", path, each, 5000, 100<<10).Run(); err != nil {
				t.Error(err)
			}
		})
		group.Go(func() {
			if err := shared.Append(start("goroutine")); err != nil {
				t.Error(err)
			}
		})
	}
	for range 5 {
		if v := verify(t, path); !v.Intact() {
			t.Errorf("while writers are at work: %+v", v.Findings)
		}
	}
	group.Wait()
	wantIntact(t, path, writers*(each+1)+1)
}

func TestKilledWritersLoseNothingThatWasAcknowledged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := scratchLog(t)
	var acknowledged []string
	for round := range 60 {
		// Long records and frequent rotation make the narrow moments wide.
		writer := helper(t, "writer", path, 200, []int{10, 200_000}[round%2], 300_000)
		pipe, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		ids := bufio.NewScanner(pipe)
		if !ids.Scan() {
			t.Fatalf("round %d: the writer could not append", round)
		}
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		must(t, writer.Process.Kill())
		for more := true; more; more = ids.Scan() {
			acknowledged = append(acknowledged, ids.Text())
		}
		_ = writer.Wait()
		if v := verify(t, path); !v.Intact() {
			t.Fatalf("round %d: %+v", round, v.Findings)
		}
	}
	logged := map[string]bool{}
	for _, v := range invocations(t, path, Filter{}, 0) {
		logged[v.Start.ID] = true
	}
	if lost := slices.DeleteFunc(acknowledged, func(id string) bool { return logged[id] }); len(lost) > 0 {
		t.Errorf("lost %v", lost)
	}
}

// crash leaves the log as a writer does that dies after so many bytes of its write.
func crash(t *testing.T, path string, written func(whole int) int) {
	t.Helper()
	before, head := readFile(t, path), readFile(t, path+headSuffix)
	fill(t, Config{Path: path}, 1)
	after := readFile(t, path)
	writeLines(t, path, after[:len(before)+written(len(after)-len(before))])
	writeLines(t, path+headSuffix, head)
}

func TestATornRecordIsReportedAndBlocksNothing(t *testing.T) {
	for missing, more := 0, true; more; missing += 1 + missing/8 {
		path := scratchLog(t)
		fill(t, Config{Path: path}, 2)
		crash(t, path, func(whole int) int {
			more = whole-missing > 1
			return max(1, whole-missing)
		})
		now, later := "torn@3", "torn@3"
		if missing <= 1 {
			now, later = "unconfirmed@3", ""
		}
		wantFindings(t, path, now)
		fill(t, Config{Path: path}, 1)
		wantFindings(t, path, later)
	}
}

func TestCrashesInARow(t *testing.T) {
	path := scratchLog(t)
	writeLines(t, path)
	writeLines(t, path+headSuffix)
	for _, written := range []int{50, 1, 70} {
		crash(t, path, func(int) int { return written })
	}
	writeLines(t, path, readFile(t, path), strings.Repeat("\x00", 100_000)) // as after a power failure
	fill(t, Config{Path: path, RotateBytes: 1}, 1)
	wantFindings(t, path, "torn@1")

	writeLines(t, path, strings.Replace(readFile(t, path), `"ts"`, `"xx"`, 1))
	wantFindings(t, path, "inserted@1")
}

func TestALostHeadIsRebuilt(t *testing.T) {
	for name, damage := range map[string]func(path string){
		"deleted": func(path string) { must(t, os.Remove(path+headSuffix)) },
		"zeroed":  func(path string) { writeLines(t, path+headSuffix, strings.Repeat("\x00", bookmarkLen)) },
		"deleted in the middle of a rotation": func(path string) {
			must(t, os.Remove(path+headSuffix))
			must(t, os.Rename(path, segmentName(path, 3)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := scratchLog(t)
			fill(t, Config{Path: path}, 3)
			damage(path)
			if verify(t, path).HadHead {
				t.Error("a head is claimed")
			}
			fill(t, Config{Path: path}, 1)
			wantIntact(t, path, 4)
		})
	}
}

func TestALockHolderCannotHangOthers(t *testing.T) {
	path := scratchLog(t)
	log := openLog(t, Config{Path: path})
	must(t, log.Append(start("before")))
	holder := helper(t, "holder", path)
	_, err := holder.StdinPipe()
	must(t, err)
	said, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	bufio.NewScanner(said).Scan()

	must(t, holder.Process.Signal(unix.SIGSTOP))
	want := fmt.Sprint("kill -CONT ", holder.Process.Pid)
	if err := log.Append(start("stopped")); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want the remedy %q", err, want)
	}
	wantIntact(t, path, 1) // readers need no lock
	must(t, holder.Process.Kill())
	must(t, log.Append(start("killed")))
	_ = holder.Wait()
	wantIntact(t, path, 2)
}

func TestRotation(t *testing.T) {
	path := scratchLog(t)
	config := Config{Path: path, RotateBytes: 1000}
	fill(t, config, 30)
	wantIntact(t, path, 30)
	rotated, _ := filepath.Glob(path + ".0*")
	if all := invocations(t, path, Filter{}, 0); len(rotated) < 5 || len(all) != 30 {
		t.Fatalf("%d rotated files, %d invocations", len(rotated), len(all))
	}
	for _, file := range []string{rotated[0], rotated[2]} {
		must(t, os.Rename(file, path+".aside"))
		wantFindings(t, path, "removed@1")
		must(t, os.Rename(path+".aside", file))
	}

	config.Keep = 2
	fill(t, config, 10)
	v := verify(t, path, Head{})
	if rotated, _ = filepath.Glob(path + ".0*"); len(rotated) != 2 || len(v.Findings) > 0 || v.Records+int(v.Pruned) != 40 {
		t.Fatalf("with keep: %d rotated files, %+v", len(rotated), v)
	}
	must(t, os.Remove(rotated[0]))
	wantFindings(t, path, "removed@1")
}

// A writer that read the log would stumble over the hole, or take for ever.
func TestAppendDoesNotReadTheLog(t *testing.T) {
	const terabyte = 1 << 40
	path := scratchLog(t)
	writeLines(t, path)
	must(t, os.Truncate(path, terabyte))
	writeLines(t, path+headSuffix, Head{Seq: 7}.String(), " ", strconv.Itoa(terabyte))
	record := start("true")
	must(t, openLog(t, Config{Path: path}).Append(record))
	if record.Seq != 8 || record.Torn != "" {
		t.Errorf("got %+v", record.Link)
	}
}

func TestFilesArePrivate(t *testing.T) {
	defer unix.Umask(unix.Umask(0))
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/touched", nil, 0o666))
	fill(t, Config{Path: dir + "/touched"}, 1)
	fill(t, Config{Path: dir + "/new/log", RotateBytes: 1}, 2)
	must(t, openLog(t, Config{Path: dir + "/new/log"}).Sync())
	for name, want := range map[string]os.FileMode{"touched": 0o600, "new": 0o700, "new/log": 0o600, "new/log.head": 0o600, segmentName("new/log", 1): 0o600} {
		info, err := os.Stat(dir + "/" + name)
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	dir := t.TempDir()
	writeLines(t, dir+"/notes", "my notes\n")
	writeLines(t, dir+"/config.json", "{\n  \"a\": 1\n}\n")
	must(t, os.Symlink("notes", dir+"/link"))
	must(t, os.Symlink("notes", dir+"/planted"+headSuffix))
	must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	for _, name := range []string{"notes", "config.json", "link", "planted", "fifo", "", "notes/log"} {
		log, err := Open(Config{Path: dir + "/" + name}, nil)
		if err == nil {
			err = log.Append(start("true"))
		}
		if err == nil || !strings.Contains(err.Error(), "--audit-log") {
			t.Errorf("%q: got %v, want a refusal with a remedy", name, err)
		}
	}
	if got := readFile(t, dir+"/notes"); got != "my notes\n" {
		t.Errorf("the notes now hold %q", got)
	}
}
