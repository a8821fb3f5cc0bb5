package undo

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"lena-exec/workspace"
)

// History reads a workspace's store.
type History struct {
	store    Store
	places   places
	journals []*journal
	unread   int // how many of them, from the oldest, readUndosSince has yet to look at
	loaded   map[*journal]bool
	aliases  map[identity][]alias
	undone   map[string]bool    // by id
	jobRuns  *bool              // nil until it is needed
	contents map[stamp]*version // every saved content, by its earliest stamp; filled on first need
}

// alias says that an undo made a file the same as an earlier version, which holds if nothing changed it after until.
type alias struct {
	was   stamp
	until int64
}

// Selection names the changes that diff or undo works on. With neither id it is the last call that is not undone.
type Selection struct {
	ID, RunID string
	Paths     []string // relative to the workspace; none means all
}

// ErrNothing says that the store has no change that a selection names.
var ErrNothing = errors.New("no saved change")

// Open reads the list of calls.
func (s Store) Open() (*History, error) {
	journals, err := listJournals(s.Dir)
	if err != nil {
		return nil, err
	}
	h := &History{
		store: s, places: places{store: s}, journals: journals,
		loaded: map[*journal]bool{}, aliases: map[identity][]alias{}, undone: map[string]bool{},
	}
	h.unread = len(journals)
	return h, nil
}

// readUndosSince learns what undos have done after a time. Earlier ones cannot bear on a call that began then.
func (h *History) readUndosSince(start int64) error {
	for ; h.unread > 0 && h.journals[h.unread-1].start >= start; h.unread-- {
		j := h.journals[h.unread-1]
		if !j.IsUndo {
			continue
		}
		if err := h.load(j); err != nil {
			return err
		}
		for _, r := range j.records {
			if r.op == opUndid && !h.undone[j.ID] {
				h.undone[r.name] = true
			} else if r.op == opRestored && r.version != nil {
				was := (&fields{rest: r.other}).stamp()
				h.aliases[r.version.identity] = append(h.aliases[r.version.identity], alias{was, j.end})
			}
		}
		h.contents = nil // its keys depend on the aliases
	}
	return nil
}

// Close releases the directories that the history holds open.
func (h *History) Close() { h.places.forget() }

func (h *History) load(j *journal) error {
	if h.loaded[j] {
		return nil
	}
	if err := j.read(false); err != nil && !os.IsNotExist(err) { // it may just have been pruned
		return err
	}
	h.loaded[j] = true
	return nil
}

// anyJobRuns reports whether any call that has changed something still has processes.
func (h *History) anyJobRuns() bool {
	if h.jobRuns == nil {
		h.jobRuns = new(slices.ContainsFunc(h.journals, func(j *journal) bool { return !j.IsUndo && j.isLive() }))
	}
	return *h.jobRuns
}

// earliest sees through undos, which give a file its old content but a new time.
func (h *History) earliest(s stamp) stamp {
	if h == nil {
		return s
	}
	for _, a := range h.aliases[s.identity] { // the newest first
		if s.ctime <= a.until && a.was.ctime < s.ctime {
			return h.earliest(a.was)
		}
	}
	return s
}

// withContent returns a version with the same bytes that can be read, or else v.
func (h *History) withContent(v *version) *version {
	if h == nil || v.size == 0 || v.isReadable() {
		return v
	}
	if h.contents == nil {
		h.contents = map[stamp]*version{}
		for _, j := range h.journals {
			_ = h.load(j) // one that cannot be read has nothing to offer
			for _, r := range j.records {
				if r.version != nil && r.version.held != notHeld && r.op != opExpected {
					h.contents[h.earliest(r.version.stamp)] = r.version
				}
			}
		}
	}
	if other := h.contents[h.earliest(v.stamp)]; other != nil && other.isReadable() {
		return other
	}
	return v
}

// choose returns the journals of the call or run that a selection names.
func (h *History) choose(s Selection) ([]*journal, error) {
	var chosen []*journal
	if (s.ID == "" && s.RunID == "") || s.ID == "last" {
		return h.lastCall(s.Paths)
	}
	for _, j := range h.journals {
		if !strings.HasPrefix(j.ID, strings.ToLower(s.ID)) {
			continue
		}
		if s.RunID != "" && !h.loaded[j] {
			if err := j.read(true); err != nil && !os.IsNotExist(err) {
				return nil, err
			}
		}
		if s.RunID == "" || j.RunID == s.RunID {
			chosen = append(chosen, j)
		}
	}
	switch ids := idsOf(chosen); {
	case len(ids) == 0:
		return nil, ErrNothing
	case len(ids) > 1 && s.ID != "":
		return nil, fmt.Errorf("%q starts more than one id; give more of it: %s", s.ID, strings.Join(ids, " "))
	}
	return chosen, h.readUndosSince(chosen[0].start)
}

func idsOf(journals []*journal) (ids []string) {
	seen := map[string]bool{}
	for _, j := range journals {
		if !seen[j.ID] {
			seen[j.ID], ids = true, append(ids, j.ID)
		}
	}
	return ids
}

// lastCall goes by when calls began to change things, so that a server's log does not make its call the last.
func (h *History) lastCall(paths []string) ([]*journal, error) {
	for _, id := range slices.Backward(idsOf(h.journals)) {
		call := slices.DeleteFunc(slices.Clone(h.journals), func(j *journal) bool { return j.ID != id })
		if err := h.readUndosSince(call[0].start); err != nil {
			return nil, err
		}
		if h.undone[id] || call[0].IsUndo {
			continue
		}
		changes, err := h.replay(call)
		if err != nil {
			return nil, err
		}
		if len(changes.pruned) > 0 || changes.anyRemains(paths) {
			return call, nil
		}
	}
	return nil, ErrNothing
}

// isNamed reports whether one of paths is or holds the name. No paths name everything.
func isNamed(name string, paths []string) bool {
	return len(paths) == 0 ||
		slices.ContainsFunc(paths, func(dir string) bool { return dir == "" || workspace.Within(name, dir) })
}

func (n *node) isNamedBy(paths []string) bool {
	return len(paths) == 0 || isNamed(n.origin(), paths) || (!n.gone && isNamed(n.path(), paths))
}
