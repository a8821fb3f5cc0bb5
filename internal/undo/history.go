package undo

import (
	"cmp"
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

// changes is the net effect of some journals.
type changes struct {
	*History
	*tree
	ids        []string
	pruned     []string // the calls whose records are gone
	start, end int64
	live       bool // one of the calls still has processes
}

type timedRecord struct {
	*record
	journal *journal
	busy    bool
}

func (h *History) replay(journals []*journal) (*changes, error) {
	c := &changes{History: h, tree: newTree(), ids: idsOf(journals), start: journals[0].start}
	var all []timedRecord
	live := map[string]bool{}
	for _, j := range journals {
		if err := h.load(j); err != nil {
			return nil, err
		}
		_, isLater := live[j.ID]
		live[j.ID] = live[j.ID] || j.isLive()
		c.live, c.end = c.live || live[j.ID], max(c.end, j.end)
		if !j.sealed {
			c.doubtLastChange(j)
		}
		for i := range j.records {
			all = append(all, timedRecord{&j.records[i], j, live[j.ID] && (isLater || !j.sealed)})
		}
	}
	if len(journals) > 1 {
		slices.SortStableFunc(all, func(a, b timedRecord) int { return cmp.Compare(a.time, b.time) })
	}
	for _, r := range all {
		c.follow(r)
	}
	c.fillInUnknown()
	c.pair()
	return c, nil
}

func (c *changes) follow(r timedRecord) {
	switch r.op {
	case opPruned:
		c.pruned = append(c.pruned, r.journal.ID)
	case opAfter, opExpected:
		if n := c.known(r.name); n != nil {
			n.after, n.afterKnown, n.expected = r.version, true, r.op == opExpected
			if n.before != nil && n.after != nil {
				n.openedInVain = n.before.identity == n.after.identity && (n.openedInVain || n.before.stamp == n.after.stamp)
			}
			n.settled = max(n.settled, r.journal.end)
		}
	case opMade, opAltered, opWritten, opRemoved, opMoved, opSwapped:
		if n := c.known(r.name); n != nil && r.version != nil {
			n.disturbed = n.disturbed || !c.isAsLeft(n, r.version)
			n.lastBefore = cmp.Or(n.lastBefore, r.version)
		}
		n := c.apply(r.record)
		n.lastBefore, n.settled, n.busy = cmp.Or(r.version, n.lastBefore), r.journal.end, n.busy || r.busy
		n.after, n.afterKnown, n.expected = nil, false, false
	}
}

// isAsLeft reports whether a later call found an object as the one before had left it, or had found it.
func (c *changes) isAsLeft(n *node, found *version) bool {
	if !n.afterKnown || found.isDir() {
		return true
	}
	return c.matchesAfter(n, found) || (n.lastBefore != nil && c.same(n.path(), n.lastBefore, found))
}

func (c *changes) matchesAfter(n *node, found *version) bool {
	switch {
	case !n.afterKnown:
		return found == nil || found.isDir() || c.earliest(found.stamp).ctime <= n.settled
	case n.expected && found != nil && n.after != nil:
		return found.fileType() == n.after.fileType() && (found.isDir() || equalBytes(n.after, c.withContent(found)))
	}
	return c.same(n.path(), n.after, found)
}

// doubtLastChange handles a kill between a record and its change.
func (c *changes) doubtLastChange(j *journal) {
	if len(j.records) == 0 {
		return
	}
	last := j.records[len(j.records)-1].time
	wasNotMade := slices.ContainsFunc(j.records, func(r record) bool {
		if r.time != last || (r.op != opMoved && r.op != opRemoved && r.op != opSwapped) {
			return false
		}
		now, _ := c.places.current(r.name)
		if r.version == nil { // the call's own file
			return now != nil && now.ctime < last
		}
		return now != nil && now.inode == r.version.inode && (now.isDir() || now.identity == r.version.identity)
	})
	if wasNotMade {
		j.take(record{op: opFailed, time: last})
	}
}

// fillInUnknown takes the present for the outcome where a kill or a client's tool left none, if the time allows.
func (c *changes) fillInUnknown() {
	for _, n := range c.touched {
		if c.live && !n.gone && n.after.isRegular() && c.places.isBeingWritten(n.path()) {
			n.afterKnown, n.busy = false, true
		}
		if n.gone || (n.afterKnown && !n.expected) {
			continue
		}
		now, err := c.places.current(n.path())
		wasNotCarriedOut := n.expected && c.same(n.path(), n.before, now)
		if err == nil && (wasNotCarriedOut || c.matchesAfter(n, now)) {
			n.after, n.afterKnown, n.expected = now, true, false
		} else if !n.afterKnown {
			n.after = now
			n.disturbed = n.disturbed || err == nil
		}
	}
}

// isNamed reports whether one of paths is or holds the name. No paths name everything.
func isNamed(name string, paths []string) bool {
	return len(paths) == 0 ||
		slices.ContainsFunc(paths, func(dir string) bool { return dir == "" || workspace.Within(name, dir) })
}

func (n *node) isNamedBy(paths []string) bool {
	return len(paths) == 0 || isNamed(n.origin(), paths) || (!n.gone && isNamed(n.path(), paths))
}
