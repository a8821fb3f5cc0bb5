package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"lena-exec/test/mutate/guard"
)

// A trial is one test, and what it did with every guard on.
type trial struct {
	folder, pattern string
	took            time.Duration
	reached         []byte // the switchboard afterwards; nil if the test failed
}

func (w *worker) listTrials(packages []string) (trials []*trial, err error) {
	for _, folder := range packages {
		out, err := w.command(context.Background(), folder, "-test.list", "^(Test|Fuzz)").Output()
		if err != nil {
			return nil, fmt.Errorf("listing the tests of %s: %w", folder, err)
		}
		for name := range strings.FieldsSeq(string(out)) {
			for _, pattern := range patternsFor(name) {
				trials = append(trials, &trial{folder: folder, pattern: pattern})
			}
		}
	}
	return trials, nil
}

// leftOut are tests of the suites that can notice nothing here.
var leftOut = []string{
	"TestOfficialTypeScriptClient",          // needs a registry
	"TestSandboxHoldsWithoutArgumentChecks", // builds a binary of its own, which has no switches
}

// patternsFor makes each transcript a trial of its own, but for those that only try a toolchain.
func patternsFor(test string) (patterns []string) {
	if slices.Contains(leftOut, test) {
		return nil
	}
	if test != "TestScript" {
		return []string{"^" + test + "$"}
	}
	files, _ := filepath.Glob("testdata/script/*.txtar")
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".txtar")
		if !strings.HasPrefix(name, "work-toolchain-") && !strings.HasPrefix(name, "manifest-offline-") {
			patterns = append(patterns, "^TestScript$/^"+name+"$")
		}
	}
	return patterns
}

func (w *worker) command(ctx context.Context, folder string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, w.suite(folder), args...)
	command.Dir, command.Env = folder, append(os.Environ(), "TESTBED_BINARY="+w.binary())
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

func (w *worker) passes(t *trial, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return w.command(ctx, t.folder, "-test.short", "-test.failfast", "-test.run", t.pattern).Run() == nil
}

// survey runs a test with every guard on, and notes which of them refused something.
func (w *worker) survey(t *trial) {
	clear(w.switchboard)
	began := time.Now()
	if !w.passes(t, 5*time.Minute) {
		fmt.Fprintf(os.Stderr, "mutate: left out, since it fails with every guard on: %s %s\n", t.folder, t.pattern)
		return
	}
	t.took, t.reached = time.Since(began), slices.Clone(w.switchboard)
}

// try switches one guard off, and runs the tests in which it refused, the quickest first.
func (w *worker) try(number int, trials []*trial) outcome {
	reaching := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool {
		return t.reached == nil || t.reached[number] != guard.Refused
	})
	if len(reaching) == 0 {
		return unreached
	}
	slices.SortFunc(reaching, func(a, b *trial) int { return cmp.Compare(a.took, b.took) })
	clear(w.switchboard)
	w.switchboard[number] = guard.Off
	for _, t := range reaching {
		if !w.passes(t, 4*t.took+10*time.Second) {
			return noticed
		}
	}
	return unnoticed
}

// share has the workers do jobs 0 to count-1 between them.
func share(workers []*worker, count int, do func(w *worker, job int)) {
	jobs := make(chan int)
	var working sync.WaitGroup
	for _, w := range workers {
		working.Go(func() {
			for job := range jobs {
				do(w, job)
			}
		})
	}
	for job := range count {
		jobs <- job
	}
	close(jobs)
	working.Wait()
}
