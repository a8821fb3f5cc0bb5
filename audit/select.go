package audit

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// Filter selects invocations, or single records. The zero value selects all.
type Filter struct {
	IDPrefix  string
	RunID     string
	Workspace string
	Since     time.Time
	// Denied selects what was refused, or stopped while it ran, but for harmless probes.
	Denied bool
}

// admits judges all but Denied, which takes the whole invocation.
func (f *Filter) admits(r *Record) bool {
	inRun := f.RunID == "" || Original(r.RunID) == f.RunID
	inWorkspace := f.Workspace == "" || Original(r.Workspace) == f.Workspace
	return inRun && inWorkspace && strings.HasPrefix(r.ID, f.IDPrefix) && !r.Time.Before(f.Since)
}

// clockSlack is how far back a search for Since goes on, in case the clock was set back.
const clockSlack = 24 * time.Hour

// peek finds a plain string near the start of a line without decoding the
// line, which takes twenty times as long. It is empty where that cannot be done.
func peek(line []byte, member string) []byte {
	_, rest, found := bytes.Cut(line[:min(len(line), 512)], []byte(member))
	value, _, closed := bytes.Cut(rest, []byte{'"'})
	if !found || !closed || bytes.IndexByte(value, '\\') >= 0 || bytes.Contains(value, []byte(byteMark)) {
		return nil
	}
	return value
}

func differs(peeked []byte, wanted string) bool {
	return wanted != "" && len(peeked) > 0 && string(peeked) != wanted
}

func mayRefuse(line []byte) bool {
	return bytes.Contains(line, []byte(`"deny"`)) || bytes.Contains(line, []byte(`"ask"`)) ||
		bytes.Contains(line, []byte(`"denial"`))
}

// Selection is some invocations of a Snapshot. It holds only where their
// records lie, and reads them when asked.
type Selection struct {
	// Len is how many were selected; More says that the limit left out older ones.
	Len  int
	More bool
	// Unreadable counts the lines that were passed over because they are no records.
	Unreadable int

	snapshot *Snapshot
	blocks   []block
}

// block runs from newer invocations to older, and in each from its last record to its first.
type block struct {
	extents []extent
	firsts  []uint16 // where each invocation's extents begin
}

// Select finds the last limit invocations that the filter selects, or all for
// 0. It reads from the end, so recent ones cost the same however long the log is.
func (s *Snapshot) Select(filter Filter, limit int) (*Selection, error) {
	search := selector{Selection: &Selection{snapshot: s}, filter: filter, limit: limit, waiting: map[string]partial{}}
	if err := s.backward(search.take); err != nil || search.done {
		return search.Selection, err
	}
	// What is left has lost its start.
	orphans := slices.SortedFunc(maps.Values(search.waiting), func(a, b partial) int {
		x, y := a.extents[0], b.extents[0]
		return cmp.Or(cmp.Compare(y.part, x.part), cmp.Compare(y.offset, x.offset))
	})
	for _, orphan := range orphans {
		if err := search.consider(orphan.extents); err != nil {
			return search.Selection, ignoring(err, errEnough)
		}
	}
	return search.Selection, nil
}

// Each visits the invocations in the order in which they started.
func (s *Selection) Each(visit func(*Invocation) error) error {
	for _, b := range slices.Backward(s.blocks) {
		end := len(b.extents)
		for _, first := range slices.Backward(b.firsts) {
			v, err := s.load(b.extents[first:end])
			if v != nil {
				err = visit(v)
			}
			if err != nil {
				return err
			}
			end = int(first)
		}
	}
	return nil
}

// add fills small blocks, since one growing slice would need its size twice over.
func (s *Selection) add(extents []extent) {
	const blockLen = 4096
	if s.Len++; len(s.blocks) == 0 || len(s.blocks[len(s.blocks)-1].extents)+len(extents) > blockLen {
		s.blocks = append(s.blocks, block{extents: make([]extent, 0, blockLen)})
	}
	b := &s.blocks[len(s.blocks)-1]
	b.firsts, b.extents = append(b.firsts, uint16(len(b.extents))), append(b.extents, extents...)
}

// load returns nil if none of the lines can be read.
func (s *Selection) load(extents []extent) (*Invocation, error) {
	var records []*Stored
	for _, e := range slices.Backward(extents) {
		line, err := s.snapshot.lineAt(e)
		if err != nil {
			return nil, err
		}
		record, err := s.decode(line)
		if err != nil {
			return nil, err
		}
		if record != nil {
			records = append(records, record)
		}
	}
	if len(records) == 0 {
		return nil, nil
	}
	return &Invocation{records[0], records}, nil
}

// decode returns neither a record nor an error for a line that it counts as unreadable.
func (s *Selection) decode(line []byte) (*Stored, error) {
	record, err := decode(line)
	if errors.Is(err, errNoRecord) {
		s.Unreadable++
		return nil, nil
	}
	return record, err
}

// selector joins lines, which it gets last first, into invocations.
type selector struct {
	*Selection
	filter  Filter
	limit   int
	waiting map[string]partial // by id
	done    bool
}

// partial is the records of an invocation whose start is yet to come.
type partial struct {
	extents   []extent
	mayRefuse bool
}

func (s *selector) take(line []byte, at extent) error {
	id, event := peek(line, `,"id":"`), peek(line, `,"event":"`)
	if len(id) == 0 || len(event) == 0 || line[len(line)-1] != '}' {
		record, err := s.decode(line)
		if record == nil {
			return err
		}
		id, event = []byte(record.ID), []byte(record.Event)
	}
	early := false
	if !s.filter.Since.IsZero() {
		written, err := time.Parse(time.RFC3339, string(peek(line, `"ts":"`)))
		early = err == nil && written.Before(s.filter.Since)
		if s.done = early && s.filter.Since.Sub(written) > clockSlack; s.done {
			return errEnough
		}
	}
	if !bytes.HasPrefix(id, []byte(s.filter.IDPrefix)) {
		return nil
	}
	found := s.waiting[string(id)]
	found.extents = append(found.extents, at)
	found.mayRefuse = found.mayRefuse || (s.filter.Denied && mayRefuse(line))
	if kind := Event(event); kind != EventStart && kind != EventApproval {
		s.waiting[string(id)] = found
		return nil
	}
	delete(s.waiting, string(id))
	otherRun := differs(peek(line, `,"run_id":"`), s.filter.RunID)
	otherWorkspace := differs(peek(line, `,"workspace":"`), s.filter.Workspace)
	notDenied := s.filter.Denied && !found.mayRefuse
	if early || notDenied || otherRun || otherWorkspace {
		return nil
	}
	return s.consider(found.extents)
}

func (s *selector) consider(extents []extent) error {
	if s.filter != (Filter{}) {
		v, err := s.load(extents)
		if v == nil || !s.filter.admits(&v.Start.Record) ||
			(s.filter.Denied && !slices.ContainsFunc(v.Records, (*Stored).refuses)) {
			return err
		}
	}
	if s.limit > 0 && s.Len == s.limit {
		s.More, s.done = true, true
		return errEnough
	}
	s.add(extents)
	return nil
}
