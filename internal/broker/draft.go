package broker

import (
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lena-exec/internal/wire"
	"lena-exec/workspace"
)

// A draft stands in for a file that is judged by content. The command writes to
// memory; once it has closed that, the broker judges it and writes the real file.
type draft struct {
	path, program string
	fresh         bool // the real file was made, empty, for this draft
	fd            int
}

type drafts struct {
	sync.Mutex
	open    []draft
	pending atomic.Bool
}

const maxDrafts = 64

// openGuarded answers an open for writing of a file that may not simply be changed.
func (r *request) openGuarded(e *workspace.Entry, flags int, denial *workspace.Denial) error {
	// A draft's refusal cannot fail the write, so an existing configuration, which
	// git itself replaces by rename, is better refused here.
	isPointer := path.Base(e.Path) == ".git" || path.Base(e.Path) == "commondir"
	if !denial.ByContent || !isPointer || flags&unix.O_TRUNC == 0 {
		return r.deny("write", denial)
	}
	fd, err := r.broker.drafts.begin(draft{path: e.Path, program: r.program()}, flags, e.Stat.Mode)
	return r.give(fd, err, flags)
}

// begin returns the descriptor for the command. It carries a lock, which the
// kernel drops when the last copy is closed.
func (d *drafts) begin(next draft, flags int, mode uint32) (fd int, err error) {
	d.Lock()
	defer d.Unlock()
	if len(d.open) >= maxDrafts {
		return -1, unix.ENFILE
	}
	if next.fd, err = wire.MemoryFile(nil); err != nil {
		return -1, err
	}
	if fd, err = unix.Open("/proc/self/fd/"+strconv.Itoa(next.fd), flags&(unix.O_ACCMODE|unix.O_APPEND)|unix.O_CLOEXEC, 0); err != nil {
		_ = unix.Close(next.fd)
		return -1, err
	}
	_ = unix.Fchmod(fd, mode&0o777|0o400)
	_ = unix.Flock(fd, unix.LOCK_EX)
	d.open = append(d.open, next)
	d.pending.Store(true)
	return fd, nil
}

// Settle writes out the drafts that have been closed. It runs before each call
// is served, so the next program to open such a file finds it whole.
func (b *Broker) Settle() {
	d := &b.drafts
	if !d.pending.Load() {
		return
	}
	unlock, err := b.Paths.LockNames()
	if err != nil {
		return
	}
	defer unlock()
	d.Lock()
	defer d.Unlock()
	d.open = slices.DeleteFunc(d.open, func(next draft) bool {
		closed := unix.Flock(next.fd, unix.LOCK_EX|unix.LOCK_NB) == nil
		if closed {
			b.commit(next)
		}
		return closed
	})
	d.pending.Store(len(d.open) > 0)
}

func (b *Broker) commit(d draft) {
	written := &workspace.Entry{FD: d.fd, Dir: -1}
	defer written.Close()
	e, err := workspace.LocateOwn(d.path, workspace.Vacancy)
	if err != nil {
		return
	}
	defer e.Close()
	if e.Path != d.path || e.Type() != unix.S_IFREG || unix.Fstat(d.fd, &written.Stat) != nil {
		return // deleted or moved meanwhile
	}
	if denial, _ := b.replaceByContent(e, written); denial != nil {
		b.Refused(b.pathRefusal("write", d.program, denial))
		if d.fresh && e.Stat.Size == 0 {
			_ = unix.Unlinkat(e.Dir, e.Name, 0)
		}
	}
}

// replaceByContent puts the broker's own copy of source at the place e, if the
// policy accepts it. The command may still hold source open for writing.
func (b *Broker) replaceByContent(e, source *workspace.Entry) (*workspace.Denial, error) {
	content, err := source.Content(workspace.MaxGitFile)
	var old []byte
	if err == nil && e.Exists() {
		old, err = e.Content(workspace.MaxGitFile)
	}
	if err != nil {
		return &workspace.Denial{Rule: workspace.RuleProtected, Path: e.Path, Why: "must be a regular file of at most 1 MiB", Hint: "use `git config`"}, nil
	}
	if denial := b.Paths.JudgeContent(e.Path, old, content); denial != nil {
		return denial, nil
	}
	b.Tally.Changed(e.Path)
	return nil, workspace.Replace(e, content, source.Stat.Mode)
}
