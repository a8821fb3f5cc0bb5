package broker

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEachWatcherLearnsTheOutcome(t *testing.T) {
	s := newScene(t)
	var told string
	var veto error
	for _, name := range []string{"first", "second"} {
		s.AddWatcher(func(*Change) (func(error), error) {
			if name == "second" && veto != nil {
				return nil, veto
			}
			return func(outcome error) { told += fmt.Sprintln(name, outcome) }, nil
		})
	}
	must(t, s.serve(func() error { return unix.Unlink("a") }))
	veto = unix.ENOSPC
	if err := s.serve(func() error { return unix.Unlink("b") }); !errors.Is(err, veto) {
		t.Errorf("the prevented change gave %v", err)
	}
	if want := "second <nil>\nfirst <nil>\nfirst no space left on device\n"; told != want {
		t.Errorf("got %q, want %q", told, want)
	}
}
