package broker

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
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
	if denial.Probe && isSelfTuning(e.Path) {
		fd, err := unix.Open("/dev/null", flags&unix.O_ACCMODE|unix.O_CLOEXEC, 0)
		return r.give(fd, err, flags)
	}
	// A draft's refusal cannot fail the write, so an existing configuration, which
	// git itself replaces by rename, is better refused here.
	isPointer := path.Base(e.Path) == ".git" || path.Base(e.Path) == "commondir"
	if !denial.ByContent || !isPointer || flags&unix.O_TRUNC == 0 {
		return r.deny("write", denial)
	}
	fd, err := r.broker.drafts.begin(draft{path: e.Path, program: r.program()}, flags, e.Stat.Mode)
	return r.give(fd, err, flags)
}

// isSelfTuning finds the settings in /proc that programs adjust in passing.
// Those writes are dropped, so that the broker needs no right to write there.
func isSelfTuning(realPath string) bool {
	base := path.Base(realPath)
	return strings.HasPrefix(realPath, "/proc/") &&
		(base == "comm" || base == "coredump_filter" || base == "oom_score_adj")
}

// begin returns the descriptor for the command. It carries a lock, which the
// kernel drops when the last copy is closed.
func (d *drafts) begin(next draft, flags int, mode uint32) (fd int, err error) {
	d.Lock()
	defer d.Unlock()
	if len(d.open) >= maxDrafts {
		return -1, unix.ENFILE
	}
	if next.fd, err = proc.MemoryFile(nil); err != nil {
		return -1, err
	}
	if fd, err = unix.Open(
		"/proc/self/fd/"+strconv.Itoa(next.fd),
		flags&(unix.O_ACCMODE|unix.O_APPEND)|unix.O_CLOEXEC,
		0,
	); err != nil {
		_ = unix.Close(next.fd)
		return -1, err
	}
	_ = unix.Fchmod(fd, mode&0o777|0o400)
	_ = unix.Flock(fd, unix.LOCK_EX)
	d.open = append(d.open, next)
	d.pending.Store(true)
	return fd, nil
}

// Settle writes out the drafts that have been closed.
func (b *Broker) Settle() { (&request{broker: b, refusals: b.settle()}).tell() }

// settle runs before each call is served, so the next program to open such a file finds it whole.
func (b *Broker) settle() (refusals []Refusal) {
	d := &b.drafts
	if !d.pending.Load() {
		return nil
	}
	unlock, err := b.Paths.LockNames()
	if err != nil {
		return nil
	}
	defer unlock()
	d.Lock()
	defer d.Unlock()
	d.open = slices.DeleteFunc(d.open, func(next draft) bool {
		closed := unix.Flock(next.fd, unix.LOCK_EX|unix.LOCK_NB) == nil
		if closed {
			if denial := b.commit(next); denial != nil {
				refusals = append(refusals, b.pathRefusal("write", next.program, denial))
			}
		}
		return closed
	})
	d.pending.Store(len(d.open) > 0)
	return refusals
}

func (b *Broker) commit(d draft) *workspace.Denial {
	written := &workspace.Entry{FD: d.fd, Dir: -1}
	defer written.Close()
	e, err := workspace.LocateOwn(d.path, workspace.Vacancy)
	if err != nil {
		return nil
	}
	defer e.Close()
	if e.Path != d.path || e.Type() != unix.S_IFREG || unix.Fstat(d.fd, &written.Stat) != nil {
		return nil // deleted or moved meanwhile
	}
	denial, _ := b.replaceByContent(e, written)
	if denial != nil && d.fresh && e.Stat.Size == 0 {
		_ = unix.Unlinkat(e.Dir, e.Name, 0)
	}
	return denial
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
		return &workspace.Denial{
			Rule: workspace.RuleProtected,
			Path: e.Path,
			Why:  "must be a regular file of at most 1 MiB",
			Hint: "use `git config`",
		}, nil
	}
	content, denial := workspace.Unmasked(e.Path, old, content)
	if denial == nil {
		denial = b.Paths.JudgeContent(e.Path, old, content)
	}
	if denial != nil {
		return denial, nil
	}
	b.Tally.Changed(e.Path)
	return nil, workspace.Replace(e, content, source.Stat.Mode)
}
