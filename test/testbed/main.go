// Package testbed runs the real lena-exec binary on the real kernel, in
// scratch directories, as root and as an ordinary user.
//
// A test package that uses it calls Main from TestMain. These variables adapt
// it to a machine without Go or without this repository:
//
//	TESTBED_BINARY   a prebuilt lena-exec, used instead of building one
//	TESTBED_SCRIPTS  the directory of transcripts
//	TESTBED_SCRATCH  where scratch directories go; not a temp directory
//	TESTBED_TIMEOUT  how long one command or transcript may take (default 3m)
//	CI               if set, a missing prerequisite fails instead of skipping
package testbed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	binaryVar  = "TESTBED_BINARY"
	scriptsVar = "TESTBED_SCRIPTS"
	scratchVar = "TESTBED_SCRATCH"
	timeoutVar = "TESTBED_TIMEOUT"
	// stageVar hands the staging directory to a test that is run again.
	stageVar = "TESTBED_STAGE"
)

// stage holds what every user must be able to run or read: the repository
// and Go's own directories may lie in a home that is closed to others.
var stage string

// Main runs the package's tests and removes what they shared.
func Main(m *testing.M) {
	passOnNoIgnoredSignal()
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		os.Exit(1)
	}
	status := m.Run()
	if os.Getenv(stageVar) == "" {
		if err := removeTree(stage); err != nil {
			fmt.Fprintln(os.Stderr, "testbed:", err)
			status = 1
		}
	}
	os.Exit(status)
}

// passOnNoIgnoredSignal is for tests started by nohup, or by a script's `&`. Their programs
// would inherit the ignored signal and never end of it. A caught one is not inherited.
func passOnNoIgnoredSignal() {
	for _, ending := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(ending) {
			signal.Notify(make(chan os.Signal, 1), ending)
		}
	}
}

func prepare() (err error) {
	if os.Getenv(initVar) != "" {
		return runInit()
	}
	if stage = os.Getenv(stageVar); stage != "" {
		return nil
	}
	base, err := scratchBase()
	if err != nil {
		return err
	}
	if stage, err = os.MkdirTemp(base, "lena-testbed-"); err != nil {
		return fmt.Errorf("%w; set %s to a writable directory", err, scratchVar)
	}
	if stage, err = filepath.EvalSymlinks(stage); err != nil {
		return err
	}
	return errors.Join(os.Chmod(stage, 0o755), makeDir(binDir(), 0o755), makeDir(bedsDir(), 0o777|fs.ModeSticky))
}

// scratchBase is no temp directory, because lena-exec treats those differently.
func scratchBase() (string, error) {
	if dir := os.Getenv(scratchVar); dir != "" {
		return dir, nil
	}
	if os.Getuid() == 0 {
		return "/home", nil
	}
	return os.UserHomeDir()
}

func binDir() string  { return filepath.Join(stage, "bin") }
func bedsDir() string { return filepath.Join(stage, "beds") }

// Binary returns the path of the static lena-exec, which is built once.
func Binary(t testing.TB) string {
	t.Helper()
	if stage == "" {
		t.Fatal("call testbed.Main from TestMain")
	}
	path, err := stagedBinary()
	Must(t, err)
	return path
}

var stagedBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir(), "lena-exec")
	if os.Getenv(stageVar) != "" {
		return path, nil
	}
	if prebuilt := os.Getenv(binaryVar); prebuilt != "" {
		return path, copyFile(prebuilt, path)
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := noteSources(root); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path, "./cmd/lena-exec")
	build.Dir = root
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building lena-exec: %w\n%s", err, out)
	}
	return path, os.Chmod(path, 0o755)
})

// noteSources lists every source directory. "go test" watches what a test
// lists, so it will not replay a cached result for a binary that has changed.
func noteSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
}

// Repository returns the top directory of this repository.
func Repository(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	Must(t, err)
	return root
}

func moduleRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("not in the repository: set %s and %s", binaryVar, scriptsVar)
}

// Missing reports an absent prerequisite: a failure in CI, a skip elsewhere.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("missing prerequisite: %s", what)
	}
	t.Skipf("missing prerequisite: %s", what)
}

// NeedRoot reports root as Missing, with what it is wanted for.
func NeedRoot(t testing.TB, purpose string) {
	t.Helper()
	if os.Getuid() != 0 {
		Missing(t, "root, "+purpose)
	}
}

// Need reports each program that a bed's PATH lacks as Missing.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, found := lookPath(program, searchPath()); !found {
			Missing(t, program)
		}
	}
}

func timeout(t testing.TB) time.Duration {
	t.Helper()
	text := os.Getenv(timeoutVar)
	if text == "" {
		return 3 * time.Minute
	}
	limit, err := time.ParseDuration(text)
	Must(t, err)
	return limit
}
