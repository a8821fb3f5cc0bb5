package audit

import "slices"

// gap is two neighbouring records that are not linked. One gap alone does not
// say what happened: a record that was moved or inserted leaves several, whose
// loose ends match.
type gap struct {
	chain         string
	before, after node
	// mended is the hash that after would have if its prev were right.
	mended Hash
	litter litter
	atHead bool // after is no record, but the head beside the log

	explained bool
}

func (v *verifier) explainGaps() {
	for i := range v.gaps {
		if !v.gaps[i].explained {
			v.explain(&v.gaps[i], v.gaps[i+1:])
		}
	}
}

// claim finds a later gap in the same chain, and marks it as explained by this one.
func (g *gap) claim(later []gap, matches func(*gap) bool) *gap {
	i := slices.IndexFunc(later, func(other gap) bool { return other.chain == g.chain && matches(&other) })
	if i < 0 {
		return nil
	}
	later[i].explained = true
	return &later[i]
}

func (v *verifier) explain(g *gap, later []gap) {
	before, after, last := g.before, g.after, *v.last[g.chain]
	expected := before.seq + 1

	if before.seq == 0 && after.seq > 1 && after.seq-1 <= v.result.Pruned && g.litter.lines == 0 {
		return // deleted on request, as a later record says
	}
	if after.hash == before.hash && !g.atHead {
		v.report(Inserted, after.at, after.seq, "this is a second copy of record %d", after.seq)
		return
	}
	resumes := func(o *gap) bool { return o.after.prev == before.hash && o.after.seq == expected }
	if g.claim(later, resumes) != nil {
		// The chain goes on further down. What comes first was moved if its own place is empty.
		if g.claim(later, func(o *gap) bool { return o.before.hash == after.prev }) != nil || last.hash == after.prev {
			v.report(Reordered, after.at, expected, "record %d stands where record %d belongs", after.seq, expected)
		} else {
			v.report(Inserted, after.at, after.seq, "this record was not here when the chain was written")
		}
		return
	}

	ownLinkEdited := after.prev == before.hash || (before.seq == 0 && after.seq == 1)
	followsEdited := func(o *gap) bool { return o.before == after && (ownLinkEdited || o.after.prev == g.mended) }
	if g.claim(later, followsEdited) != nil || ownLinkEdited {
		v.report(Edited, after.at, expected, "record %d was changed", expected)
		return
	}
	switch {
	case after.seq == expected:
		v.report(Edited, before.at, before.seq, "record %d was changed", before.seq)
	case after.seq < expected && last == after && after.hash != v.head.Hash:
		v.report(Inserted, after.at, after.seq, "this record was not here when the chain was written")
	case after.seq < expected:
		// The forged records were linked to those before them, but the real one still follows.
		first := place{before.at.part, int32(max(1, int64(before.at.line)-int64(before.seq-after.seq)))}
		v.report(Inserted, first, after.seq, "this record was not here when the chain was written")
	case g.litter.lines > 0 && g.litter.foreign:
		v.report(Edited, g.litter.at, expected, "record %d was changed and can no longer be read", expected)
	case g.litter.lines > 0:
		v.report(Edited, g.litter.at, expected,
			"%s, once whole, can no longer be read: torn by a power failure, or changed", records(expected, after.seq-1))
	case g.atHead:
		v.report(Cut, after.at, expected,
			"the tail is missing: the head beside the log knows of %s", records(expected, after.seq-1))
	default:
		v.report(Removed, after.at, expected, "%s should come before this line", records(expected, after.seq-1))
	}
}
