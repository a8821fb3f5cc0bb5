package undo

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
	"lena-exec/workspace/content"
)

// Diff is the net change of some calls.
type Diff struct {
	IDs    []string
	Pruned []string // those of them whose records are gone
	Files  []*File
	Groups []Group // git's own directories and dependencies, summed up
}

// Group sums up the changes in one folder.
type Group struct {
	Path  string `json:"path"`
	Files int    `json:"files"`
}

// File is the net change at one path.
type File struct {
	Path   string
	From   string // its earlier path, if it was renamed
	Status string
	// OldMode and NewMode hold the type too. They are zero where there is no file.
	OldMode, NewMode uint32

	history       *History
	before, after *version
	onlyMoved     bool
}

// The statuses of a File.
const (
	Created = "created"
	Changed = "changed"
	Deleted = "deleted"
	Renamed = "renamed"
)

// side is what was, or came to be, at a path.
type side struct {
	*version
	node *node // both sides of one object have the same
}

// Diff returns the net changes that a selection names. Use it before the history is closed.
func (h *History) Diff(s Selection) (*Diff, error) {
	journals, err := h.choose(s)
	if err != nil {
		return nil, err
	}
	c, err := h.replay(journals)
	if err != nil {
		return nil, err
	}
	d := &Diff{IDs: c.ids, Pruned: c.pruned}
	grouped := map[string]int{}
	for _, f := range c.files() {
		group := GroupOf(f.Path)
		isInsideGroup := func(name string) bool { return name != group && workspace.Within(name, group) }
		switch named := isNamed(f.Path, s.Paths) || (f.From != "" && isNamed(f.From, s.Paths)); {
		case !named:
		case group == "" || (gitDirOf(f.Path) == "" && slices.ContainsFunc(s.Paths, isInsideGroup)):
			d.Files = append(d.Files, f)
		case f.IsDir():
			grouped[group] += 0
		default:
			grouped[group]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(grouped)) {
		d.Groups = append(d.Groups, Group{name, grouped[name]})
	}
	return d, nil
}

// files turns the changes of objects into those of paths, in order.
func (c *changes) files() (files []*File) {
	old, now := map[string]side{}, map[string]side{}
	for _, n := range c.withMovedContents() {
		if n.origin() == n.path() && !c.isChange(n) {
			continue
		}
		if _, taken := old[n.origin()]; n.before != nil && !taken {
			old[n.origin()] = side{n.before, n}
		}
		if after := cmp.Or(n.after, n.before); !n.gone && after != nil {
			now[n.path()] = side{after, n}
		}
	}
	for name, after := range now {
		f := &File{Path: name, Status: Created, after: after.version}
		before, existed := old[name]
		if origin := after.node.origin(); !existed && old[origin].node == after.node && now[origin].node == nil {
			f.Status, f.From, before = Renamed, origin, old[origin]
		} else if existed {
			f.Status = Changed
		}
		delete(old, cmp.Or(f.From, name))
		f.before, f.onlyMoved = before.version, before.node == after.node && !after.node.written
		if f.Status != Changed || before.node == after.node || !c.same(name, f.before, f.after) {
			files = append(files, f)
		}
	}
	for name, before := range old {
		f := &File{Path: name, Status: Deleted, before: before.version}
		files = append(files, f)
	}
	for _, f := range files {
		f.history, f.OldMode, f.NewMode = c.History, cmp.Or(f.before, &version{}).mode, cmp.Or(f.after, &version{}).mode
	}
	slices.SortFunc(files, func(a, b *File) int { return cmp.Compare(a.Path, b.Path) })
	return files
}

// withMovedContents adds what moved along inside directories, as far as it can still be found.
func (c *changes) withMovedContents() []*node {
	nodes := slices.Clone(c.touched)
	for _, dir := range c.touched {
		if !dir.hasMoved() || !dir.before.isDir() {
			continue
		}
		top := dir.path()
		if there, _ := c.places.current(top); there == nil {
			top = dir.origin() // it has been undone
		}
		c.places.walk(top, func(name string, _ bool) bool {
			now, _ := c.places.current(name)
			if now == nil || (!now.isDir() && now.ctime > c.end) {
				return false
			}
			n := c.find(dir.path() + name[len(top):])
			if !n.listed {
				n.listed, n.before, n.after, nodes = true, now, now, append(nodes, n)
			}
			return !n.hasMoved()
		})
	}
	for _, n := range nodes {
		if n.before.isRegular() && !n.written && n.after.isRegular() {
			n.before = new(*n.before) // its content is wherever the file now is
			n.before.stamp, n.before.live = n.after.stamp, c.locate(n.after, n.path(), n.origin()).live
		}
	}
	return nodes
}

// locate returns a version whose content can be read, from the store or from one of the names, or else v.
func (h *History) locate(v *version, names ...string) *version {
	if v.isReadable() {
		return v
	}
	for _, name := range names {
		if now, _ := h.places.current(name); now.isRegular() && h.earliest(now.stamp) == h.earliest(v.stamp) {
			return now
		}
	}
	return h.withContent(v)
}

// IsDir reports whether the path is a directory on each side that it has.
func (f *File) IsDir() bool {
	return (f.before == nil || f.before.isDir()) && (f.after == nil || f.after.isDir())
}

// Unsaved returns why undo could not bring the earlier content back, or "".
func (f *File) Unsaved() string {
	if !f.before.isRegular() || f.onlyMoved || f.before.size == 0 {
		return ""
	}
	if err := f.history.locate(f.before, cmp.Or(f.From, f.Path)).problem(); err != nil {
		return err.Error()
	}
	return ""
}

// maxShown is the size of the largest file whose content a diff holds.
const maxShown = 64 << 20

var (
	errSecret       = errors.New("it is a secret file")
	errChangedAgain = errors.New("it has changed again since")
)

// text returns one side's content, or a symlink's target, unless it must not be shown.
func (f *File) text(v *version, name string) ([]byte, error) {
	switch {
	case !v.isRegular() || v.size == 0:
		return []byte(cmp.Or(v, &version{}).target), nil
	case v.lost != "":
		return nil, errors.New("it was not saved: " + v.lost)
	case v.size > maxShown:
		return nil, errTooLarge
	}
	data, err := f.history.locate(v, name).bytes()
	switch {
	case err != nil && v == f.after:
		return nil, errChangedAgain
	case err != nil:
		return nil, errors.New("it was not saved: " + err.Error())
	case f.history.isSecret(name, data):
		return nil, errSecret
	}
	return data, nil
}

// isSecret asks the policy as it is today about this content at that name, and about the file that is there now.
func (h *History) isSecret(name string, data []byte) bool {
	paths := h.store.Paths
	fd, err := unix.MemfdCreate("", unix.MFD_CLOEXEC)
	if err != nil {
		return true
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	saved := &workspace.Entry{Path: h.store.absolute(name), FD: fd, Dir: -1}
	if _, err := file.Write(data); err != nil || unix.Fstat(fd, &saved.Stat) != nil {
		return true
	}
	if isGuarded(paths.Decide(workspace.Process, workspace.Read, saved)) || content.HoldsPrivateKey(data) {
		return true
	}
	present, err := h.places.entry(name)
	if err != nil {
		return false
	}
	defer present.Close()
	return present.Exists() && isGuarded(paths.Decide(workspace.Process, workspace.Read, present))
}

// GroupOf returns the git directory or folder of dependencies in which a path is summed up, or "".
func GroupOf(name string) string { return cmp.Or(gitDirOf(name), dependenciesOf(name)) }
