package audit

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
)

const (
	// maxRemembered bounds a list's memory. Past it, a repeated item counts again.
	maxRemembered = 1 << 18
	// MaxDeniedTargets is how many distinct targets of one invocation are sure to get a denial record.
	MaxDeniedTargets = 10_000
	// Any other denial, such as that of a known target to another program, gets
	// a record within these bounds. One is per operation and rule, so that a
	// flood of harmless denials cannot push one of another kind out of the log.
	maxOtherDenialsOfAKind = 100
	maxOtherDenials        = 2000
)

// Tally gathers what one invocation did, in bounded memory. The zero value is
// ready, and safe for concurrent use.
type Tally struct {
	// Workspace, if set, gives the files in it first claim on a full list.
	Workspace string

	mu                                         sync.Mutex
	programs, created, changed, deleted, hosts distinct
	denials                                    map[Denial]int
	targets                                    map[string]bool // those that have a record
	others                                     map[Denial]int  // by kind, the records beyond one for each of targets
	denied, unrecorded                         int
}

// Ran notes a program that was started.
func (t *Tally) Ran(program string) { t.note(&t.programs, program, 0) }

// Contacted notes a host that was reached.
func (t *Tally) Contacted(host string) { t.note(&t.hosts, host, 0) }

// Created notes a new file.
func (t *Tally) Created(path string) { t.note(&t.created, path, t.interest(path)) }

// Deleted notes a file that was removed or renamed away.
func (t *Tally) Deleted(path string) { t.note(&t.deleted, path, t.interest(path)) }

// Changed notes a change to a file, unless this invocation created it.
func (t *Tally) Changed(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.created.has(path) {
		t.changed.add(path, t.interest(path))
	}
}

// SetNetChanges replaces what was noted of the workspace's files by what has changed in the end.
func (t *Tally) SetNetChanges(created, changed, deleted []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lists := [...]*distinct{&t.created, &t.changed, &t.deleted}
	for i, paths := range [...][]string{created, changed, deleted} {
		list := lists[i]
		list.count -= list.inWorkspace
		list.inWorkspace, list.items[1], list.items[2], list.seen = 0, nil, nil, nil
		for _, path := range paths {
			if interest := t.interest(path); interest > 0 {
				list.add(path, interest)
			}
		}
	}
}

func (t *Tally) note(list *distinct, item string, interest int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	list.add(item, interest)
}

// interest ranks paths, so that a build's caches do not crowd out the one source file that changed.
func (t *Tally) interest(path string) int {
	inside, found := strings.CutPrefix(path, t.Workspace)
	switch {
	case !found || !strings.HasPrefix(inside, "/"):
		return 0
	case strings.Contains(inside, "/.git/") || strings.Contains(inside, "/node_modules/"):
		return 1
	}
	return 2
}

// Denied counts a denial, and reports whether it should get a record: the
// first of its like does, up to the limits.
func (t *Tally) Denied(d Denial) (first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.denials == nil {
		t.denials, t.targets, t.others = map[Denial]int{}, map[string]bool{}, map[Denial]int{}
	}
	t.denied++
	kind := Denial{Op: d.Op, Rule: d.Rule}
	roomForOthers := t.others[kind] < maxOtherDenialsOfAKind && len(t.denials)-len(t.targets) < maxOtherDenials
	switch {
	case t.denials[d] > 0:
	case !t.targets[d.Target] && len(t.targets) < MaxDeniedTargets:
		t.targets[d.Target], first = true, true
	case roomForOthers || t.others[kind] == 0:
		t.others[kind]++
		first = true
	default:
		t.unrecorded++
		d = kind
	}
	t.denials[d]++
	return first
}

// Result returns the lists and counts of an end record. The caller adds the
// status and the resources used.
func (t *Tally) Result() *Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := &Result{
		Programs: t.programs.list(), Hosts: t.hosts.list(),
		Created: t.created.list(), Changed: t.changed.list(), Deleted: t.deleted.list(),
		Denials: t.denied, Unrecorded: t.unrecorded,
	}
	for d, count := range t.denials {
		if count > 1 || (d.Target == "" && d.Program == "") {
			r.Repeats = append(r.Repeats, Repeat{d, count})
		}
	}
	slices.SortFunc(r.Repeats, func(a, b Repeat) int {
		byName := cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Op, b.Op), cmp.Compare(a.Program, b.Program))
		return cmp.Or(b.Count-a.Count, byName)
	})
	return r
}

// distinct counts different strings, and keeps the first few of each rank of interest.
type distinct struct {
	seed  maphash.Seed
	seen  map[uint64]struct{}
	count int
	items [3][]string

	inWorkspace int // how many of count have any interest
}

func (d *distinct) has(item string) bool {
	if d.seen == nil {
		return false
	}
	_, found := d.seen[maphash.String(d.seed, item)]
	return found
}

func (d *distinct) add(item string, interest int) {
	if d.has(item) {
		return
	}
	if d.seen == nil {
		d.seed, d.seen = maphash.MakeSeed(), map[uint64]struct{}{}
	}
	d.count++
	d.inWorkspace += min(interest, 1)
	keep := len(d.items[interest]) < maxItems
	if keep {
		d.items[interest] = append(d.items[interest], item)
	}
	if keep || len(d.seen) < maxRemembered {
		d.seen[maphash.String(d.seed, item)] = struct{}{}
	}
}

func (d *distinct) list() List {
	items := slices.Concat(d.items[2], d.items[1], d.items[0])
	return List{d.count, items[:min(len(items), maxItems)]}
}
