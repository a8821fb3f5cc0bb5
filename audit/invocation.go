package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Stored is a record as it was read. Original gives its strings' exact bytes.
type Stored struct {
	Record
	// JSON is the record's line, with members that this release may not know.
	JSON []byte
}

var errNoRecord = errors.New("not a record")

// decode keeps line.
func decode(line []byte) (*Stored, error) {
	stored := &Stored{JSON: line}
	err := json.Unmarshal(line, &stored.Record)
	if stored.V > Version {
		return nil, fmt.Errorf("the log has records of format version %d; read it with a newer lena-exec", stored.V)
	}
	if err != nil || stored.V < 1 || stored.Event == "" {
		return nil, errNoRecord
	}
	return stored, nil
}

// Invocation is the records that share an id.
type Invocation struct {
	// Start is the first record that is left: a start, unless that was rotated away or removed.
	Start *Stored
	// Records holds all of them, in the order of the log.
	Records []*Stored
}

// Result is nil if no end was logged.
func (v *Invocation) Result() *Result {
	for _, record := range slices.Backward(v.Records) {
		if record.Result != nil {
			return record.Result
		}
	}
	return nil
}

// Refused reports whether the invocation was not let through.
func (v *Invocation) Refused() bool { return v.Start.Event == EventStart && v.Start.refuses() }

func (r *Record) refuses() bool {
	return r.Event == EventStart && r.Decision != "allow" && r.Decision != "" && (r.Approval == nil || r.Approval.Answer != Approved) ||
		r.Event == EventDenial && !r.Quiet
}

// Unfinished reports whether an end is due and has not been logged: the
// command is still running, or all of lena-exec's processes were killed.
func (v *Invocation) Unfinished() bool {
	start := v.Start
	return start.Event == EventStart && start.Entry != EntryHook && !start.JudgedOnly && !v.Refused() && v.Result() == nil
}

// CountedDenial is a denial's record and how often it happened.
type CountedDenial struct {
	Record
	Count int
}

// Denials lists what the sandbox stopped. Those that were too many to be
// recorded come last, with no target.
func (v *Invocation) Denials() (denials []CountedDenial) {
	var repeats []Repeat
	if result := v.Result(); result != nil {
		repeats = slices.Clone(result.Repeats)
	}
	probes := map[Denial]bool{}
	for _, record := range v.Records {
		if record.Event != EventDenial {
			continue
		}
		counted := CountedDenial{record.Record, 1}
		denial := Denial{record.Op, record.Target, record.Rule, record.Program}
		if i := slices.IndexFunc(repeats, func(r Repeat) bool { return r.Denial == denial }); i >= 0 {
			counted.Count, repeats = repeats[i].Count, slices.Delete(repeats, i, i+1)
		}
		kind := Denial{Op: record.Op, Rule: record.Rule}
		allQuiet, seen := probes[kind]
		probes[kind] = record.Quiet && (allQuiet || !seen)
		denials = append(denials, counted)
	}
	for _, r := range repeats {
		denials = append(denials, CountedDenial{Record{
			Time: v.Records[len(v.Records)-1].Time, Event: EventDenial, Op: r.Op, Target: r.Target, Rule: r.Rule, Program: r.Program,
			Quiet: probes[Denial{Op: r.Op, Rule: r.Rule}],
		}, r.Count})
	}
	return denials
}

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
	return strings.HasPrefix(r.ID, f.IDPrefix) && !r.Time.Before(f.Since) &&
		(f.RunID == "" || Original(r.RunID) == f.RunID) &&
		(f.Workspace == "" || Original(r.Workspace) == f.Workspace)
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

// Invocations visits the selected invocations, the last one started first,
// until visit returns false. It reads from the end, so recent ones cost the
// same however long the log is.
func (s *Snapshot) Invocations(filter Filter, visit func(*Invocation) bool) error {
	a := assembler{snapshot: s, filter: filter, visit: visit, later: map[string][][]byte{}}
	if err := s.backward(a.take); err != nil || a.done {
		return err
	}
	// What is left has no start.
	orphans := slices.Collect(maps.Values(a.later))
	slices.SortFunc(orphans, func(a, b [][]byte) int {
		return cmp.Compare(string(peek(b[0], `"ts":"`)), string(peek(a[0], `"ts":"`)))
	})
	for _, lines := range orphans {
		if err := a.emit(lines); err != nil {
			return ignoring(err, errEnough)
		}
	}
	return nil
}

// assembler joins lines, which it gets last first, into invocations.
type assembler struct {
	snapshot *Snapshot
	filter   Filter
	visit    func(*Invocation) bool
	later    map[string][][]byte // by id, the lines whose start is yet to come
	done     bool
}

func (a *assembler) take(line []byte) error {
	id, event := peek(line, `,"id":"`), peek(line, `,"event":"`)
	if len(id) == 0 || len(event) == 0 || line[len(line)-1] != '}' {
		record, err := a.snapshot.decode(line)
		if record == nil {
			return err
		}
		id, event = []byte(record.ID), []byte(record.Event)
	}
	if !a.filter.Since.IsZero() {
		if at, err := time.Parse(time.RFC3339, string(peek(line, `"ts":"`))); err == nil && a.filter.Since.Sub(at) > clockSlack {
			a.done = true
			return errEnough
		}
	}
	if !bytes.HasPrefix(id, []byte(a.filter.IDPrefix)) {
		return nil
	}
	lines := a.later[string(id)]
	if kind := Event(event); kind != EventStart && kind != EventApproval {
		a.later[string(id)] = append(lines, bytes.Clone(line))
		return nil
	}
	delete(a.later, string(id))
	if differs(peek(line, `,"run_id":"`), a.filter.RunID) || differs(peek(line, `,"workspace":"`), a.filter.Workspace) ||
		a.filter.Denied && !mayRefuse(line) && !slices.ContainsFunc(lines, mayRefuse) {
		return nil
	}
	return a.emit(append(lines, bytes.Clone(line)))
}

func mayRefuse(line []byte) bool {
	return bytes.Contains(line, []byte(`"deny"`)) || bytes.Contains(line, []byte(`"ask"`)) || bytes.Contains(line, []byte(`"denial"`))
}

func (a *assembler) emit(lines [][]byte) error {
	var v Invocation
	for _, line := range slices.Backward(lines) {
		record, err := a.snapshot.decode(line)
		if err != nil {
			return err
		}
		if record != nil {
			v.Records = append(v.Records, record)
		}
	}
	if len(v.Records) == 0 {
		return nil
	}
	v.Start = v.Records[0]
	if !a.filter.admits(&v.Start.Record) || a.filter.Denied && !slices.ContainsFunc(v.Records, (*Stored).refuses) {
		return nil
	}
	if a.done = !a.visit(&v); a.done {
		return errEnough
	}
	return nil
}

// decode returns neither a record nor an error for a line that it counts as unreadable.
func (s *Snapshot) decode(line []byte) (*Stored, error) {
	record, err := decode(line)
	if errors.Is(err, errNoRecord) {
		s.Unreadable++
		return nil, nil
	}
	return record, err
}
