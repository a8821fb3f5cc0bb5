package broker

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/rules"
)

// expect serves a call, and checks its errno and how many refusals it reports.
func (s *scene) expect(what string, call func() error, want error, wantRefusals int) {
	s.t.Helper()
	refusals := 0
	s.Refused = func(rules.Finding) { refusals++ }
	if err := s.serve(call); !errors.Is(err, want) || refusals != wantRefusals {
		s.t.Errorf("%s: got %v and %d refusals, want %v and %d", what, err, refusals, want, wantRefusals)
	}
}

// outsideFile makes a file that is not in the workspace.
func outsideFile(t *testing.T) string {
	name := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(name, nil, 0o644))
	return name
}

func TestTheCallersPipeKeepsItsMode(t *testing.T) {
	s := newScene(t)
	var pipe [2]int
	must(t, unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	chmod := func() error { return unix.Fchmod(pipe[1], 0o666) }
	s.expect("the command's own pipe", chmod, nil, 0)
	s.streams[1] = streamAt(pipe[1])
	s.expect("the caller's pipe", chmod, unix.EPERM, 0)
}

func TestAccessSaysQuietlyThatAFileOutsideIsNotWritable(t *testing.T) {
	s, outside := newScene(t), outsideFile(t)
	s.expect("inside", func() error { return unix.Access("a", unix.W_OK) }, nil, 0)
	s.expect("outside", func() error { return unix.Access(outside, unix.W_OK) }, unix.EACCES, 0)
}

func TestNoFileBecomesSetID(t *testing.T) {
	s := newScene(t)
	must(t, os.Mkdir("shared", 0o755))
	s.expect("setuid", func() error { return unix.Chmod("a", 0o4755) }, unix.EPERM, 1)
	s.expect("setgid", func() error { return unix.Chmod("a", 0o2755) }, unix.EPERM, 1)
	s.expect("plain", func() error { return unix.Chmod("a", 0o755) }, nil, 0)
	s.expect("a directory", func() error { return unix.Chmod("shared", 0o2755) }, nil, 0)
}

// EXDEV would tell the program to copy the file, which it cannot do either.
func TestALinkNeedsTheRightToRead(t *testing.T) {
	s, outside := newScene(t), outsideFile(t)
	s.expect("outside", func() error { return unix.Link(outside, "new") }, unix.EACCES, 1)
	s.expect("inside", func() error { return unix.Link("a", "new") }, nil, 0)
}

func TestARemovalThatCannotWorkIsNoDenial(t *testing.T) {
	s, outside := newScene(t), outsideFile(t)
	s.expect("rmdir of a file", func() error { return unix.Rmdir(outside) }, unix.ENOTDIR, 0)
	s.expect("unlink of a directory", func() error { return unix.Unlink(filepath.Dir(outside)) }, unix.EISDIR, 0)
	s.expect("unlink of a file", func() error { return unix.Unlink(outside) }, unix.EACCES, 1)
}

func TestNoNamelessFileIsMadeOutside(t *testing.T) {
	s := newScene(t)
	s.expect("outside", opening(t.TempDir(), unix.O_TMPFILE|unix.O_WRONLY), unix.EACCES, 1)
	s.expect("inside", opening(".", unix.O_TMPFILE|unix.O_WRONLY), nil, 0)
}

func TestOnlyAProgramCountsAsStarted(t *testing.T) {
	s := newScene(t)
	s.Starting = func(string) {}
	must(t, errors.Join(os.Mkdir("directory", 0o755), os.WriteFile("program", nil, 0o755)))
	for name, want := range map[string]error{"a": unix.EACCES, "directory": unix.EACCES, "program": errContinue} {
		path := append([]byte(name), 0)
		r := s.trap(func() error {
			_, _, errno := unix.Syscall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(&path[0])), 0, 0)
			return errno
		})
		if err := r.dispatch(); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
		r.Fail(unix.EINTR) // whatever the verdict, this process is not to be replaced
		<-s.results
	}
}

func TestNoRepositoryIsCompletedIfItsConfigCannotBeRewritten(t *testing.T) {
	s := newScene(t)
	must(t, errors.Join(os.MkdirAll("bare/objects", 0o755), os.Mkdir("bare/refs", 0o755),
		os.WriteFile("bare/config", []byte("[core]\n\tbare = true\n"), 0o644)))
	s.Watch = func(c *Change) (func(error), error) {
		if c.Kind == Replace {
			return nil, unix.ENOSPC
		}
		return func(error) {}, nil
	}
	complete := opening("bare/HEAD", unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY)
	s.expect("on a full disk", complete, unix.EACCES, 1)
	s.Watch = nil
	s.expect("with room", complete, nil, 0)
}
