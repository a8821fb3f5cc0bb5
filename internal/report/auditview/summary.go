package auditview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"lena-exec/audit"
	"lena-exec/workspace"
)

// class sorts invocations for the report's counts, colours and filter.
type class string

const (
	classOK      class = "ok"
	classFailed  class = "failed"
	classStopped class = "stopped"
	classRefused class = "refused"
	classNoEnd   class = "no-end"
)

var classes = [...]struct {
	class
	label string
}{
	{classOK, "went through"},
	{classFailed, "failed"},
	{classStopped, "stopped by the sandbox"},
	{classRefused, "refused"},
	{classNoEnd, "without an end"},
}

func classify(v *audit.Invocation) class {
	switch result := v.Result(); {
	case v.Refused(), v.Start.Approval != nil && v.Start.Approval.Answer == audit.Refused:
		return classRefused
	case len(deniedRules(v)) > 0:
		return classStopped
	case v.Unfinished():
		return classNoEnd
	case result != nil && result.ExitCode != 0:
		return classFailed
	}
	return classOK
}

// maxRows bounds each of the report's tables.
const maxRows = 2000

// tally counts by name, with a few notes on each.
type tally struct {
	rows map[string]*row
	// omitted counts what has no row, here or already in the log.
	omitted int
}

type row struct {
	name  string
	count int
	notes []string
}

func (t *tally) add(name string, n int, note string) {
	const maxNotes = 5
	if t.rows == nil {
		t.rows = map[string]*row{}
	}
	r := t.rows[name]
	if r == nil {
		if len(t.rows) == maxRows {
			t.omitted += n
			return
		}
		r = &row{name: name}
		t.rows[name] = r
	}
	r.count += n
	if note != "" && len(r.notes) <= maxNotes && !slices.Contains(r.notes, note) {
		if len(r.notes) == maxNotes {
			note = "…"
		}
		r.notes = append(r.notes, note)
	}
}

func (t *tally) addList(list audit.List) {
	for _, item := range list.Items {
		t.add(safe(item), 1, "")
	}
	t.omitted += unlisted(list)
}

func unlisted(list audit.List) int { return max(0, list.Count-len(list.Items)) }

// sorted puts the most frequent first.
func (t *tally) sorted() []*row {
	return slices.SortedFunc(maps.Values(t.rows), func(a, b *row) int {
		return cmp.Or(b.count-a.count, strings.Compare(a.name, b.name))
	})
}

// overview is what the report says of all its invocations together.
type overview struct {
	first, last time.Time
	classes     map[class]int
	moments     []moment

	runs, workspaces, rules, hosts, programs tally
	// Apart, so that a build's temp files neither bury nor crowd out what changed in the workspace.
	workspaceFiles, machinery, otherFiles tally
	root                                  string // the first workspace, to which names of files are relative
}

// moment is an invocation's mark on the report's chart.
type moment struct {
	unixMilli int64
	class     class
}

func (o *overview) add(v *audit.Invocation) error {
	start, kind := v.Start, classify(v)
	if len(o.moments) == 0 || start.Time.Before(o.first) {
		o.first = start.Time
	}
	if start.Time.After(o.last) {
		o.last = start.Time
	}
	o.classes[kind]++
	o.moments = append(o.moments, moment{start.Time.UnixMilli(), kind})
	if start.NamesRun() {
		o.runs.add(safe(start.RunID), 1, "")
	} else {
		o.runs.add("(unnamed)", 1, "")
	}
	if start.Workspace != "" {
		o.workspaces.add(safe(start.Workspace), 1, "")
	}
	if v.Refused() {
		o.rules.add(safe(start.Rule), 1, clip(request(&start.Record), 120))
	}
	for _, d := range v.Denials() {
		if !d.Quiet {
			o.rules.add(safe(d.Rule), d.Count, clip(safe(d.Op)+" "+safe(d.Target), 120))
		}
	}
	if r := v.Result(); r != nil {
		o.addFiles(r.Created, start.Workspace, "created")
		o.addFiles(r.Changed, start.Workspace, "changed")
		o.addFiles(r.Deleted, start.Workspace, "deleted")
		o.hosts.addList(r.Hosts)
		o.programs.addList(r.Programs)
	}
	return nil
}

func (o *overview) addFiles(list audit.List, root, change string) {
	for _, path := range list.Items {
		files := &o.otherFiles
		if isMachinery(path, root) {
			files = &o.machinery
		} else if workspace.Within(path, root) {
			files = &o.workspaceFiles
		}
		o.root = cmp.Or(o.root, root)
		files.add(safe(relative(path, o.root)), 1, change)
	}
	o.otherFiles.omitted += unlisted(list)
}
