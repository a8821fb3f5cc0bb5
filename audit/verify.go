package audit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Kind classifies what Verify found.
type Kind string

// The kinds of finding. The last two are what a crash leaves.
const (
	Edited      Kind = "edited"
	Removed     Kind = "removed"
	Reordered   Kind = "reordered"
	Inserted    Kind = "inserted"
	Cut         Kind = "cut"
	Rewritten   Kind = "rewritten"
	Torn        Kind = "torn"
	Unconfirmed Kind = "unconfirmed"
)

// Harmless reports whether a crash explains the finding, and the chain holds.
func (k Kind) Harmless() bool { return k == Torn || k == Unconfirmed }

// Finding is one place where a log is not as it was written.
type Finding struct {
	Kind    Kind   `json:"kind"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Seq     uint64 `json:"seq"` // of the first record concerned; 0 if there is none
	Message string `json:"message"`

	at place
}

// Verification is the outcome of Verify.
type Verification struct {
	Records int
	Chains  int
	Pruned  uint64 // records that were deleted on request
	// Head is that of the last record.
	Head Head
	// HadHead says that a head lay beside the log, so a cut tail would have shown.
	HadHead bool
	// Findings are in the order of the log. There are at most about maxFindings of each sort.
	Findings []Finding
}

// Intact reports whether nothing was found but traces of crashes.
func (v *Verification) Intact() bool {
	return !slices.ContainsFunc(v.Findings, func(f Finding) bool { return !f.Kind.Harmless() })
}

// VerifyOptions may be left zero.
type VerifyOptions struct {
	// Kept is a head that was kept elsewhere. The log must hold its record.
	Kept Head
	// Progress is called now and then with the number of bytes read.
	Progress func(bytes int64)
}

const maxFindings = 1000

// place is a line of a part.
type place struct{ part, line int32 }

// node is what verification remembers of a record.
type node struct {
	at         place
	seq        uint64
	hash, prev Hash
}

// litter is a run of lines that are no records.
type litter struct {
	debris
	at      place
	lines   int
	foreign bool // no crash leaves such a line
}

type verifier struct {
	*Snapshot
	options VerifyOptions
	result  Verification
	counts  map[bool]int // findings, by Harmless

	// interleaved is set for a log collected from a descriptor. In any other,
	// a record that names a chain of its own is an insertion.
	interleaved bool
	last        map[string]*node // by chain
	litter      litter
	gaps        []gap
	sawHead     bool
	sawKept     bool
}

// Verify checks every link of the chain in one pass, in constant memory but
// for a few bytes a chain.
func (s *Snapshot) Verify(options VerifyOptions) (*Verification, error) {
	v := verifier{Snapshot: s, options: options, counts: map[bool]int{}, last: map[string]*node{}}
	v.sawHead, v.sawKept = s.head == Head{}, options.Kept == Head{}
	var read int64
	var end place
	for i := range s.parts {
		end = place{part: int32(i)}
		err := s.forward(i, 0, func(line []byte, length int) error {
			end.line++
			v.take(trimLine(line), end)
			if read += int64(length); options.Progress != nil && end.line%4096 == 0 {
				options.Progress(read)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	end.line++
	v.finish(end)
	return &v.result, nil
}

func (v *verifier) take(line []byte, at place) {
	if len(line) == 0 {
		return
	}
	t, isRecord := parseTrailer(line)
	if !isRecord {
		if v.litter.lines++; v.litter.lines == 1 {
			v.litter.at = at
		}
		v.litter.add(line)
		v.litter.foreign = v.litter.foreign || !looksTorn(line)
		return
	}
	if v.result.Records++; v.result.Records == 1 {
		v.interleaved = t.chain != "" && !v.hasHead
	}
	if !v.interleaved {
		t.chain = ""
	}
	last := v.lastOf(t.chain)
	record := node{at, t.seq, sha256.Sum256(line), t.prev}
	follows := record.prev == last.hash && record.seq == last.seq+1

	switch {
	case follows && v.litter.lines == 0:
	case follows:
		v.judgeLitter(v.interleaved || decodeLink(line).Torn == v.litter.sum())
	case v.interleaved && record.seq == last.seq+2 && decodeLink(line).Torn == tornUnknown:
		v.report(Torn, at, last.seq+1, "record %d was lost when its writer died", last.seq+1)
		v.judgeLitter(true)
	case len(v.gaps) < maxFindings:
		mended := bytes.Replace(line, []byte(record.prev.String()), []byte(last.hash.String()), 1)
		v.gaps = append(v.gaps, gap{
			chain: t.chain, before: *last, after: record, mended: sha256.Sum256(mended), litter: v.litter,
		})
	}
	v.litter, *last = litter{}, record
	v.result.Head, v.result.Pruned = Head{record.seq, record.hash}, max(v.result.Pruned, t.pruned)
	v.sawHead = v.sawHead || record.hash == v.head.Hash
	// The record after the kept one vouches for it too, once that has been pruned.
	v.sawKept = v.sawKept || record.hash == v.options.Kept.Hash ||
		(v.result.Records == 1 && record.prev == v.options.Kept.Hash)
}

func (v *verifier) lastOf(chain string) *node {
	last := v.last[chain]
	if last == nil {
		last = &node{}
		v.last[chain] = last
	}
	return last
}

// judgeLitter reports lines that stand between two records which are linked.
func (v *verifier) judgeLitter(acknowledged bool) {
	switch l := v.litter; {
	case l.lines == 0:
	case acknowledged && !l.foreign:
		v.report(Torn, l.at, 0, "a writer died in the middle of this record; the chain continues past it")
	default:
		v.report(Inserted, l.at, 0, "this line is no record of the chain")
	}
}

// finish compares the end of the chain with the heads, and explains the gaps.
func (v *verifier) finish(end place) {
	v.result.Chains, v.result.HadHead = len(v.last), v.hasHead
	last := *v.lastOf("")
	if v.hasHead && v.head.Seq >= last.seq && v.head.Hash != last.hash {
		// The head stands in for the next record.
		v.gaps = append(v.gaps, gap{
			before: last, after: node{at: end, seq: v.head.Seq + 1, prev: v.head.Hash}, litter: v.litter, atHead: true,
		})
	} else {
		v.judgeLitter(true)
	}
	v.explainGaps()

	if v.result.Intact() {
		switch kept := v.options.Kept; {
		case !v.sawHead:
			v.report(Rewritten, last.at, v.head.Seq, "record %d is not the one that the head beside the log names", v.head.Seq)
		case !v.sawKept && kept.Seq > last.seq && !v.interleaved:
			v.report(Cut, end, last.seq+1, "the log ends at record %d, but the given head names record %d", last.seq, kept.Seq)
		case !v.sawKept && kept.Seq > 0 && kept.Seq <= v.result.Pruned:
			v.report(Removed, place{line: 1}, kept.Seq,
				"the given head names record %d, which was deleted by audit.keep; give a later head", kept.Seq)
		case !v.sawKept:
			v.report(Rewritten, place{line: 1}, kept.Seq,
				"no record matches the given head: the log was rewritten or cut, or the head is another log's")
		case v.hasHead && v.head.Seq < last.seq:
			v.report(Unconfirmed, last.at, v.head.Seq+1,
				"the head does not yet know of %s, as when a writer is killed", records(v.head.Seq+1, last.seq))
		}
	}
	slices.SortStableFunc(v.result.Findings, func(a, b Finding) int {
		if a.at.part != b.at.part {
			return int(a.at.part - b.at.part)
		}
		return int(a.at.line - b.at.line)
	})
}

func (v *verifier) report(kind Kind, at place, seq uint64, format string, args ...any) {
	if v.counts[kind.Harmless()]++; v.counts[kind.Harmless()] > maxFindings {
		return
	}
	file := v.path
	if len(v.parts) > 0 {
		file = v.parts[at.part].path
	}
	v.result.Findings = append(v.result.Findings, Finding{kind, file, int(at.line), seq, fmt.Sprintf(format, args...), at})
}

func records(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("record %d", first)
	}
	return fmt.Sprintf("records %d to %d", first, last)
}
