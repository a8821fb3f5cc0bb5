package supervisor_test

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/supervisor"
	"lena-exec/workspace"
)

// TestMain lets this test binary be its own supervisor, as lena-exec is.
func TestMain(m *testing.M) {
	if os.Args[0] == sandbox.SupervisorName {
		supervisor.Main()
		return
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run has a real supervisor try the programs, and returns their output.
func run(t *testing.T, programs ...sandbox.Program) string {
	root, state := t.TempDir(), t.TempDir()
	output, err := os.Create(filepath.Join(root, "output"))
	must(t, err)
	defer output.Close()
	self, err := os.Executable()
	must(t, err)
	spec := workspace.Spec{Root: root, State: state, System: []string{"/usr", "/bin", "/lib", "/lib64", "/etc", self}}
	needs := workspace.BrokerNeeds{Streams: []*os.File{output, output, output}}
	box, err := sandbox.Start(workspace.New(spec), needs, root)
	must(t, err)
	job := &sandbox.Job{Programs: programs, Paths: spec, Audit: audit.Config{Path: state + "/audit.jsonl"}}
	_, err = box.Run(t.Context(), job, nil, sandbox.NoSignals)
	box.Logged()
	box.Close()
	must(t, err)
	_, err = unix.Wait4(-1, nil, 0, nil) // the supervisor, which still uses the state directory
	must(t, err)
	text, err := os.ReadFile(output.Name())
	must(t, err)
	return string(text)
}

func TestTheFallbackGetsTheCallersUmask(t *testing.T) {
	defer unix.Umask(unix.Umask(0o027))
	shell := sandbox.Program{Path: "/bin/sh", Argv: []string{"sh", "-c", "umask"}}
	for name, programs := range map[string][]sandbox.Program{
		"no failure":       {shell},
		"exec fails first": {{Path: "/bin/no such program", Argv: []string{"missing"}}, shell},
		// A NUL fails as a lack of processes or descriptors would: before the broker sees an exec.
		"fork fails first": {{Path: "/bin/true", Argv: []string{"\x00"}}, shell},
	} {
		t.Run(name, func(t *testing.T) {
			if got := run(t, programs...); got != "0027\n" {
				t.Errorf("the shell printed %q", got)
			}
		})
	}
}
