package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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

// Requests lists the HTTP requests that the relay read.
func (v *Invocation) Requests() (requests []*Request) {
	for _, record := range v.Records {
		if record.Request != nil {
			requests = append(requests, record.Request)
		}
	}
	return requests
}

// Refused reports whether the invocation was not let through.
func (v *Invocation) Refused() bool { return v.Start.Event == EventStart && v.Start.refuses() }

func (r *Record) refuses() bool {
	if r.Event == EventDenial {
		return !r.Quiet
	}
	approved := r.Approval != nil && r.Approval.Answer == Approved
	return r.Event == EventStart && r.Decision != "allow" && r.Decision != "" && !approved
}

// Unfinished reports whether an end is due and has not been logged: the
// command is still running, or all of lena-exec's processes were killed.
func (v *Invocation) Unfinished() bool {
	start := v.Start
	runs := start.Event == EventStart && start.Entry != EntryHook && !start.JudgedOnly
	return runs && !v.Refused() && v.Result() == nil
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
			counted.Count = repeats[i].Count
			repeats = slices.Delete(repeats, i, i+1)
		}
		kind := Denial{Op: record.Op, Rule: record.Rule}
		allQuiet, seen := probes[kind]
		probes[kind] = record.Quiet && (allQuiet || !seen)
		denials = append(denials, counted)
	}
	for _, r := range repeats {
		denials = append(denials, CountedDenial{
			Record{
				Time:    v.Records[len(v.Records)-1].Time,
				Event:   EventDenial,
				Op:      r.Op,
				Target:  r.Target,
				Rule:    r.Rule,
				Program: r.Program,
				Quiet:   probes[Denial{Op: r.Op, Rule: r.Rule}],
			},
			r.Count,
		})
	}
	return denials
}
