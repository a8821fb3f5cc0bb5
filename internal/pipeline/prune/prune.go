// Package prune removes what lena-exec keeps for workspaces and no longer needs.
//
// A workspace that is gone may only have been moved, or be on a disk that is away. So what can be
// made again (caches, temp files) goes at once, saved files stay for as long as their undo.keep
// says, and grants and trust stay until the operator says otherwise.
package prune

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lena-exec/internal/undo"
	"lena-exec/workspace"
)

// UnusedFor is how long a policy's caches and temp files outlast its last call in a workspace that exists.
const UnusedFor = 30 * 24 * time.Hour

// Options ask for more than what is stale.
type Options struct {
	Caches bool // the caches and temp files of a workspace that is in use
	Forget bool // all that is kept for a workspace that is gone
}

// Workspace is what is kept for one workspace.
type Workspace struct {
	Root    string // empty if the state is from a release that did not say
	State   string
	Gone    bool
	Running bool
	// SavedUntil is when the last saved file passes undo.keep.
	SavedUntil time.Time

	records    []record
	understood bool
	keep       time.Duration
}

// States lists the workspaces' state directories, in no order.
func States(stateDir string) (states []string) {
	dir := filepath.Join(stateDir, "workspaces")
	entries, _ := os.ReadDir(dir) // nothing has run yet
	for _, entry := range entries {
		states = append(states, filepath.Join(dir, entry.Name()))
	}
	// So that calls which are cut short do not all look at the same few.
	rand.Shuffle(len(states), func(i, j int) { states[i], states[j] = states[j], states[i] })
	return states
}

// Inspect changes nothing.
func Inspect(state string) *Workspace {
	w := &Workspace{State: state, Running: inUse(state)}
	w.records, w.understood = readRecords(state)
	for _, r := range w.records {
		w.Root, w.keep = string(r.Root), max(w.keep, cmp.Or(r.Keep, undo.DefaultKeep))
	}
	w.Gone = len(w.records) > 0 && !slices.ContainsFunc(w.records, record.mayExist)
	w.keep = cmp.Or(w.keep, UnusedFor)
	var err error
	w.SavedUntil, err = w.store().Expiry()
	w.understood = w.understood && err == nil
	return w
}

// store has no limit on its size, which only a policy knows and applies.
func (w *Workspace) store() undo.Store {
	return undo.Store{Limits: undo.Limits{MaxSize: math.MaxInt64, Keep: w.keep}, Dir: undo.DirIn(w.State)}
}

// Caches returns the commands' caches and temp directories, under all policies.
func (w *Workspace) Caches() (dirs []string) {
	for _, r := range w.records {
		dirs = append(dirs, r.dirs()...)
	}
	return dirs
}

// Stale returns the directories that can go. The state comes last, since its records say what else there is.
func (w *Workspace) Stale(o Options) (dirs []string) {
	if strings.HasSuffix(w.State, doomedSuffix) || w.Running || !w.understood {
		return nil
	}
	for _, r := range w.records {
		if w.Gone || o.Caches || time.Since(r.used) > UnusedFor {
			dirs = append(dirs, r.dirs()...)
		}
	}
	holdsSaved := w.SavedUntil.After(time.Now())
	isAbandoned := w.Gone || (len(w.records) == 0 && isOlder(w.State, UnusedFor))
	switch {
	case (isAbandoned && !holdsSaved) || (w.Gone && o.Forget):
		dirs = append(dirs, w.State)
	case !holdsSaved && !w.SavedUntil.IsZero() && isOlder(w.store().Dir, w.keep) && w.isIdle():
		dirs = append(dirs, w.store().Dir)
	}
	return dirs
}

// isIdle is false of a workspace in which a call may be about to save a file. Its own calls prune its store.
func (w *Workspace) isIdle() bool {
	return !slices.ContainsFunc(w.records, func(r record) bool { return time.Since(r.used) < 24*time.Hour })
}

func isOlder(name string, age time.Duration) bool {
	info, err := os.Lstat(name)
	return err == nil && time.Since(info.ModTime()) > age
}

// Remove removes what is Stale. It may be cut short at any moment; the next call goes on.
func (w *Workspace) Remove(o Options) error {
	if state, isDoomed := strings.CutSuffix(w.State, doomedSuffix); isDoomed {
		return removeDoomed(append(w.Caches(), state))
	}
	w.forgetOwnFiles()
	return errors.Join(removeAll(w.Stale(o)), removeDoomed(append(w.Caches(), w.store().Dir)))
}

// forgetOwnFiles drops the records of commands' own secret files that have gone, once no undo can bring those back.
func (w *Workspace) forgetOwnFiles() {
	if w.Gone || w.Running || !w.understood {
		return
	}
	for _, record := range workspace.StaleOwnRecords(w.State, max(w.keep, UnusedFor)) {
		_ = os.Remove(record) // it takes no space to speak of, and the next call tries again
	}
}

// ExpireSaved removes each single call's saved files that have passed undo.keep.
func (w *Workspace) ExpireSaved() error {
	if !w.understood || w.SavedUntil.IsZero() {
		return nil
	}
	_, err := w.store().Prune()
	return err
}

// Tidy removes what is stale in all workspaces.
func Tidy(stateDir string) (err error) {
	for _, state := range States(stateDir) {
		err = errors.Join(err, Inspect(state).Remove(Options{}))
	}
	return err
}
