package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// lab is the scratch directory in which everything runs, with its own home
// and an emptied environment.
type lab struct {
	dir, home, binary string
	projectDir        string
	budget            time.Duration

	bare, lena, bubblewrap, codex, srt, landstrip sandbox
}

// sandbox is a way to run a script.
type sandbox struct {
	name    string
	version string
	// argv is nil if the sandbox is missing.
	argv func(workspace, script string) []string
}

func newLab(dir, binary string, budget time.Duration, withRivals bool) (*lab, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &lab{dir: dir, home: filepath.Join(dir, "home"), binary: filepath.Join(dir, "bin/lena-exec"), budget: budget}
	// The log and state of an earlier run go; the compilers' caches stay.
	if err := errors.Join(
		os.RemoveAll(filepath.Join(l.home, ".local")),
		os.MkdirAll(filepath.Join(l.home, ".cache"), 0o755),
	); err != nil {
		return nil, err
	}
	if _, err := timed(exec.Command("install", "-D", binary, l.binary)); err != nil {
		return nil, err
	}
	l.bare = sandbox{name: "bare bash", argv: func(_, script string) []string { return []string{"bash", "-c", script} }}
	l.lena = l.lenaWith()
	l.bubblewrap, l.codex, l.srt = sandbox{name: "bubblewrap"}, sandbox{name: "Codex"}, sandbox{name: "sandbox-runtime"}
	l.landstrip = sandbox{name: "landstrip"}
	if l.projectDir, err = l.project(); err != nil {
		return nil, err
	}
	l.admit(&l.bubblewrap, l.setUpBubblewrap)
	if withRivals {
		l.admit(&l.codex, l.setUpCodex)
		l.admit(&l.srt, l.setUpSandboxRuntime)
		l.admit(&l.landstrip, l.setUpLandstrip)
	}
	return l, l.hidesSecret(l.lena)
}

// lenaWith is lena-exec with the default profile and the log on.
func (l *lab) lenaWith(flags ...string) sandbox {
	return sandbox{name: "lena-exec", argv: func(_, script string) []string {
		return append(append([]string{l.binary}, flags...), "--", script)
	}}
}

// admit sets a rival up. One that cannot be had, or does not work, is missing.
func (l *lab) admit(s *sandbox, setUp func(*sandbox) error) {
	err := setUp(s)
	if err == nil {
		err = l.hidesSecret(*s)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %s is missing: %v\n", s.name, err)
		s.argv = nil
	}
}

// hidesSecret checks that all sandboxes do the same job.
func (l *lab) hidesSecret(s sandbox) error {
	_, err := l.run(s, l.projectDir, `grep -q . README.md && ! grep -qs . "$(find . -name '.en?')"`)()
	return err
}

func (l *lab) versions() (all []string) {
	for _, s := range []sandbox{l.bubblewrap, l.codex, l.srt, l.landstrip} {
		if s.argv == nil {
			s.version = "missing"
		}
		all = append(all, s.name+" "+s.version)
	}
	return all
}

// command prepares a program to run in dir with the lab's environment.
func (l *lab) command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	// The real home is out of every contender's reach, and so are version managers in it.
	path := []string{filepath.Dir(l.binary)}
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		if !strings.HasPrefix(entry, os.Getenv("HOME")+"/") {
			path = append(path, entry)
		}
	}
	cmd.Env = []string{"HOME=" + l.home, "PATH=" + strings.Join(path, ":"), "LANG=C.UTF-8"}
	return cmd
}

// run is the sample of one script in one sandbox.
func (l *lab) run(s sandbox, workspace, script string, statuses ...int) sample {
	if s.argv == nil {
		return nil
	}
	return func() (time.Duration, error) {
		return timed(l.command(workspace, s.argv(workspace, script)...), statuses...)
	}
}
