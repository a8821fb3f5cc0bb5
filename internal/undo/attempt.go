package undo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"

	"lena-exec/audit"
	"lena-exec/workspace"
)

// Attempt records a part of a call's changes, such as one git process's, so that they can
// be put back while the call goes on. It has a store of its own, so it works with undo off.
type Attempt struct{ *Recorder }

// NewAttempt touches no file until the first change. End it with PutBack or Discard.
func NewAttempt(paths *workspace.Policy) Attempt {
	id := audit.NewID()
	store := Store{Limits{math.MaxInt64 / 4, DefaultKeep}, DirIn(paths.StateDir()) + attemptInfix + id, paths}
	r := store.NewRecorder(Call{ID: id}, func(string) {})
	r.isBrief = true
	return Attempt{r}
}

const attemptInfix = ".attempt."

// PutBack undoes the attempt's changes, with the names locked by the caller. It tells
// the call's own recorder of its steps, unless that is nil. The error names what was left.
func (a Attempt) PutBack(own *Recorder) error {
	defer a.Discard()
	a.Seal()
	options := Options{Selection: Selection{ID: a.call.ID}, Force: true, NamesLocked: true, isAttempt: true}
	outcome, err := a.store.Undo(options, cmp.Or(own, a.Recorder))
	if errors.Is(err, ErrNothing) {
		return nil
	} else if err != nil {
		return err
	}
	for _, item := range outcome.Items {
		if item.Action == Left {
			return fmt.Errorf("%s could not be put back: %s", item.Path, item.Reason)
		}
	}
	return nil
}

// Discard forgets the attempt, and leaves its changes as they are.
func (a Attempt) Discard() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open != nil {
		a.release(false)
	}
	if a.first != nil {
		_ = a.first.Close()
	}
	if a.space.prepared {
		_ = os.RemoveAll(a.store.Dir) // pruning finds what is left
	}
	a.first, a.space = nil, space{store: a.store}
}
