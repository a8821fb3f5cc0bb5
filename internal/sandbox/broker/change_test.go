package broker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// scene is a broker, a workspace that is the working directory, and a thread of
// this process under the real filter, which plays the command.
type scene struct {
	*Broker
	t        *testing.T
	listener *seccomp.Listener
	calls    chan func() error
	results  chan error
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newScene(t *testing.T) *scene {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Chdir(root)
	must(t, errors.Join(os.WriteFile("a", []byte("first"), 0o644), os.WriteFile("b", []byte("second"), 0o644)))
	scope := workspace.Scope{Within: []string{root}}
	s := &scene{t: t, calls: make(chan func() error), results: make(chan error, 1)}
	s.Broker = New(Config{
		Paths:   workspace.New(workspace.Spec{Root: root, Read: scope, Write: scope, State: t.TempDir()}),
		Tally:   &audit.Tally{},
		Refused: func(refusal rules.Finding) { t.Errorf("refused: %s", refusal.What) },
	})
	// A collection that began on the filtered thread would signal the others, and wait for the broker.
	percent := debug.SetGCPercent(-1)
	command := func() error {
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if err == nil {
			s.listener, err = seccomp.Install()
		}
		s.results <- err
		for call := range s.calls {
			s.results <- call()
		}
		return nil
	}
	go func() { _ = proc.OnOwnThread(command) }()
	must(t, <-s.results)
	t.Cleanup(func() {
		close(s.calls)
		_ = unix.Close(s.listener.FD())
		debug.SetGCPercent(percent)
	})
	return s
}

// trap has the thread make one brokered call, and returns it unanswered.
func (s *scene) trap(call func() error) *request {
	s.calls <- call
	trapped, err := s.listener.Receive()
	must(s.t, err)
	return &request{Call: trapped, broker: s.Broker}
}

// serve has the thread make one brokered call, and returns what the thread got.
func (s *scene) serve(call func() error) error {
	r := s.trap(call)
	r.finish(r.dispatch())
	return <-s.results
}

// tree describes the workspace closely enough to show any change.
func (s *scene) tree() (text string) {
	must(s.t, filepath.WalkDir(".", func(name string, _ os.DirEntry, _ error) error {
		var stat unix.Stat_t
		err := unix.Lstat(name, &stat)
		text += fmt.Sprintln(name, stat.Ino, stat.Mode, stat.Size, stat.Mtim, stat.Ctim)
		return err
	}))
	return text
}

func opening(name string, flags int) func() error {
	return func() error {
		fd, err := unix.Open(name, flags, 0o644)
		if err == nil {
			err = unix.Close(fd)
		}
		return err
	}
}

// changingCalls are made in a workspace that holds the files a and b.
var changingCalls = []struct {
	name          string
	call          func() error
	kinds         []ChangeKind
	entry, source string
}{
	{"create", opening("new", unix.O_CREAT|unix.O_WRONLY), []ChangeKind{CreateFile}, "new", ""},
	{"append", opening("a", unix.O_APPEND|unix.O_WRONLY), []ChangeKind{OpenForWriting}, "a", ""},
	{"overwrite", opening("a", unix.O_TRUNC|unix.O_WRONLY), []ChangeKind{OpenForWriting, Truncate}, "a", ""},
	{"empty while reading", opening("a", unix.O_TRUNC|unix.O_RDONLY), []ChangeKind{OpenForWriting}, "a", ""},
	{"truncate", func() error { return unix.Truncate("a", 1) }, []ChangeKind{Truncate}, "a", ""},
	{"mkdir", func() error { return unix.Mkdir("new", 0o755) }, []ChangeKind{MakeDirectory}, "new", ""},
	{"mkfifo", func() error { return unix.Mkfifo("new", 0o644) }, []ChangeKind{MakeNode}, "new", ""},
	{"symlink", func() error { return unix.Symlink("a", "new") }, []ChangeKind{Symlink}, "new", ""},
	{"link", func() error { return unix.Link("a", "new") }, []ChangeKind{Link}, "new", "a"},
	{"rename", func() error { return unix.Rename("a", "b") }, []ChangeKind{Rename}, "b", "a"},
	{"exchange", func() error { return unix.Renameat2(here, "a", here, "b", unix.RENAME_EXCHANGE) },
		[]ChangeKind{Exchange}, "b", "a"},
	{"unlink", func() error { return unix.Unlink("a") }, []ChangeKind{Remove}, "a", ""},
	{"chmod", func() error { return unix.Chmod("a", 0o600) }, []ChangeKind{SetMode}, "a", ""},
	{"chown", func() error { return unix.Chown("a", os.Getuid(), -1) }, []ChangeKind{SetOwner}, "a", ""},
	{"utimes", func() error { return unix.UtimesNano("a", make([]unix.Timespec, 2)) }, []ChangeKind{SetTimes}, "a", ""},
}

func TestTheWatcherLearnsOfEachChangeBeforeAndAfter(t *testing.T) {
	for _, test := range changingCalls {
		t.Run(test.name, func(t *testing.T) {
			s := newScene(t)
			before := s.tree()
			var kinds []ChangeKind
			s.Watch = func(c *Change) (func(error), error) {
				source := ""
				if c.Source != nil {
					source = filepath.Base(c.Source.Path)
				}
				if filepath.Base(c.Entry.Path) != test.entry || source != test.source || c.Thread == 0 {
					t.Errorf("told of %s, from %q, by thread %d", c.Entry.Path, source, c.Thread)
				}
				if s.tree() != before {
					t.Error("told after the change")
				}
				return func(outcome error) { must(t, outcome); kinds = append(kinds, c.Kind) }, nil
			}
			must(t, s.serve(test.call))
			if !slices.Equal(kinds, test.kinds) {
				t.Errorf("told of the kinds %v, want %v", kinds, test.kinds)
			}
		})
	}
}

func TestTheWatcherCanPreventEachChange(t *testing.T) {
	s := newScene(t)
	s.Watch = func(*Change) (func(error), error) { return nil, unix.ENOSPC }
	before := s.tree()
	for _, test := range changingCalls {
		if err := s.serve(test.call); !errors.Is(err, unix.ENOSPC) || s.tree() != before {
			t.Fatalf("%s: got %v, and the tree\n%s", test.name, err, s.tree())
		}
	}
}

func TestTheWatcherLearnsOfAFailureAndNotOfARead(t *testing.T) {
	s := newScene(t)
	must(t, os.MkdirAll("full/inner", 0o755))
	var outcomes []error
	s.Watch = func(*Change) (func(error), error) {
		return func(outcome error) { outcomes = append(outcomes, outcome) }, nil
	}
	must(t, s.serve(opening("a", unix.O_RDONLY)))
	_ = s.serve(func() error { return unix.Rmdir("full") })
	if !slices.Equal(outcomes, []error{unix.ENOTEMPTY}) {
		t.Errorf("got the outcomes %v", outcomes)
	}
}

// Once a caller has gone, its thread id may be another program's, and what the
// broker reads under that id is no longer what any command asked for.
func TestNothingIsChangedForACallerThatNoLongerWaits(t *testing.T) {
	s := newScene(t)
	s.Watch = func(c *Change) (func(error), error) {
		t.Errorf("%s is about to be changed, by a change of kind %d", c.Entry.Path, c.Kind)
		return nil, unix.EPERM
	}
	for _, test := range changingCalls {
		r := s.trap(test.call)
		r.Fail(unix.EINTR)
		<-s.results
		if err := r.dispatch(); !errors.Is(err, errAnswered) {
			t.Errorf("%s: got %v", test.name, err)
		}
	}
}

func TestANewRepositorysConfigIsRewrittenByTheBrokerAndNotByTheJudgement(t *testing.T) {
	s := newScene(t)
	must(t, errors.Join(os.MkdirAll("bare/objects", 0o755), os.Mkdir("bare/refs", 0o755),
		os.WriteFile("bare/config", []byte("[core]\n\tbare = true\n"), 0o644)))
	held, err := os.OpenFile("bare/config", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer held.Close()
	before := s.tree()
	var kinds []ChangeKind
	s.Watch = func(c *Change) (func(error), error) {
		if kinds = append(kinds, c.Kind); len(kinds) == 1 && s.tree() != before {
			t.Error("the judgement has changed something")
		}
		return func(error) {}, nil
	}
	must(t, s.serve(opening("bare/HEAD", unix.O_CREAT|unix.O_WRONLY)))
	if !slices.Equal(kinds, []ChangeKind{Replace, CreateFile}) {
		t.Errorf("told of the kinds %v", kinds)
	}
	_, _ = held.WriteString("\tpager = anything\n")
	if config, _ := os.ReadFile("bare/config"); strings.Contains(string(config), "pager") {
		t.Error("a descriptor from before still reaches the configuration")
	}
}
