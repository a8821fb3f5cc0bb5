package search

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// Past these limits the broker serves the search.
const (
	// maxFiles bounds the inodes that the rules keep in memory, and the wait for the first line.
	maxFiles = 500_000
	// A name that is passed over costs the walk about this share of what a granted file saves.
	skipsPerFile, freeSkips = 16, 1000
)

// walk is one search's way through its directories.
type walk struct {
	*Grant
	query *query
	began time.Time

	offered, skipped atomic.Int64
	failed           atomic.Bool

	queue   sync.Mutex
	changed *sync.Cond
	waiting []*directory
	busy    int
	visited []*directory
}

// directory is one that the search will list.
type directory struct {
	path    string // the real one
	likely  likelihood
	ignores *ignores // for rg: those above it, and once it is listed, its own

	device   uint64 // that of its parent, until it is opened
	modified unix.Timespec
	inodes   []uint64 // of the entries that were not passed over
}

// entry is a name in a directory. A NUL follows the name in memory.
type entry struct {
	name  string
	kind  uint8
	inode uint64
}

// allowQuery grants all that one search will open.
func (g *Grant) allowQuery(q *query) error {
	w := &walk{Grant: g, query: q, began: time.Now()}
	w.changed, g.walks = sync.NewCond(&w.queue), append(g.walks, w)
	dir, _ := locate(q.dir)
	if dir == nil {
		return errUseBroker
	}
	defer dir.Close()
	if !dir.IsDir() || !opensAlike(&dir.Stat, unix.X_OK) || unix.Access(dir.Handle(), unix.X_OK) != nil {
		return errUseBroker // cd fails, and what follows runs elsewhere
	}
	q.dir = dir.Path
	operands, err := q.expandedOperands()
	for _, operand := range operands {
		if err == nil {
			err = w.addOperand(operand)
		}
	}
	if err != nil {
		return err
	}
	const maxWorkers = 8
	var workers sync.WaitGroup
	for range min(runtime.NumCPU(), runtime.GOMAXPROCS(0), maxWorkers) - 1 {
		workers.Go(w.work)
	}
	w.work()
	if workers.Wait(); w.failed.Load() {
		return errUseBroker
	}
	return nil
}

func (w *walk) addOperand(name string) error {
	q := w.query
	e, err := locate(resolve(q.dir, name))
	if e == nil {
		return err
	}
	defer e.Close()
	if !e.IsDir() {
		_, err := w.offer(q.program, e, q.onOperand(name, false))
		return err
	}
	d := &directory{path: e.Path, likely: q.onOperand(name, true), device: e.Stat.Dev}
	if q.program == "rg" {
		d.ignores, err = w.ignoresAbove(name, e.Path)
	}
	w.waiting = append(w.waiting, d)
	return err
}

// lister is one worker's memory.
type lister struct {
	buffer  [32 << 10]byte
	entries []entry
	file    workspace.Entry
	// mayBeMore says that the batch may not be the directory's last.
	mayBeMore bool
}

func (w *walk) work() {
	l := &lister{}
	w.queue.Lock()
	defer w.queue.Unlock()
	for !w.failed.Load() && (len(w.waiting) > 0 || w.busy > 0) {
		if len(w.waiting) == 0 {
			w.changed.Wait()
			continue
		}
		d := w.waiting[len(w.waiting)-1]
		w.waiting, w.visited = w.waiting[:len(w.waiting)-1], append(w.visited, d)
		w.busy++
		w.queue.Unlock()
		below, err := w.visit(d, l)
		w.queue.Lock()
		w.busy--
		w.waiting = append(w.waiting, below...)
		if err != nil {
			w.failed.Store(true)
		}
		w.changed.Broadcast()
	}
}

// visit offers a directory's files, and returns its subdirectories.
func (w *walk) visit(d *directory, l *lister) (below []*directory, err error) {
	fd, err := unix.Open(d.path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || !opensAlike(&stat, unix.R_OK|unix.X_OK) {
		return nil, errUseBroker
	}
	if stat.Dev != d.device && !workspace.KeepsFileRules(fd) {
		return nil, errUseBroker
	}
	d.modified = stat.Mtim
	// Each batch is judged before the next is read, so that a huge folder of ignored files ends the walk early.
	for isFirst := true; ; isFirst = false {
		if err := l.read(fd); err != nil {
			return nil, err
		}
		if isFirst && d.ignores != nil {
			if d.ignores, err = w.ignoresIn(d.path, d.ignores, l.mayHold); err != nil {
				return nil, err
			}
		}
		if len(l.entries) == 0 {
			break
		}
		if below, err = w.takeBatch(d, fd, stat.Dev, l, below); err != nil {
			return nil, err
		}
	}
	// The files were judged by this path. Had the directory been moved, as out of
	// node_modules, or a parent been swapped for a symlink, that would be a lie.
	if !workspace.IsAt(fd, d.path) {
		return nil, errUseBroker
	}
	return below, nil
}

func (w *walk) takeBatch(d *directory, fd int, device uint64, l *lister, below []*directory) ([]*directory, error) {
	prefix, taken := strings.TrimSuffix(d.path, "/")+"/", 0
	d.inodes = slices.Grow(d.inodes, len(l.entries))
	for _, found := range l.entries {
		realPath := prefix + found.name
		likely, err := w.query.onEntry(d, realPath, found.kind)
		switch {
		case err != nil:
			return nil, err
		case likely == never:
			continue
		case found.kind == unix.DT_DIR:
			below = append(below, &directory{path: realPath, likely: likely, ignores: d.ignores, device: device})
		default:
			if err := w.offerEntry(fd, found.name, realPath, likely, &l.file); err != nil {
				return nil, err
			}
		}
		d.inodes, taken = append(d.inodes, found.inode), taken+1
	}
	offered, skipped := w.offered.Add(int64(taken)), w.skipped.Add(int64(len(l.entries)-taken))
	isTooLong := offered > maxFiles || time.Now().After(w.deadline)
	if isTooLong || skipped > freeSkips+skipsPerFile*offered || w.failed.Load() {
		return nil, errUseBroker
	}
	return below, nil
}

// offerEntry takes a name that a NUL follows. These calls are most of the walk's time, so they are made raw.
func (w *walk) offerEntry(dir int, name, realPath string, likely likelihood, e *workspace.Entry) error {
	fd, _, errno := unix.RawSyscall(unix.SYS_OPENAT, uintptr(dir), uintptr(unsafe.Pointer(unsafe.StringData(name))),
		unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC)
	if errno != 0 {
		return errno
	}
	*e = workspace.Entry{Path: realPath, FD: int(fd), Dir: -1}
	_, _, errno = unix.RawSyscall(unix.SYS_FSTAT, fd, uintptr(unsafe.Pointer(&e.Stat)), 0)
	err := errUseBroker // it has been swapped since it was listed
	if errno == 0 && e.Type() == unix.S_IFREG {
		_, err = w.offer(w.query.program, e, likely)
	}
	_, _, _ = unix.RawSyscall(unix.SYS_CLOSE, fd, 0, 0)
	return err
}

// read gets the next batch of a directory's entries, which lasts until the next read. At the end it is empty.
func (l *lister) read(dir int) error {
	const lengthAt, kindAt, nameAt = 16, 18, 19 // in struct linux_dirent64
	n, err := unix.Getdents(dir, l.buffer[:])
	l.entries, l.mayBeMore = l.entries[:0], n > len(l.buffer)/2
	for rest := l.buffer[:max(n, 0)]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
		name := unsafe.String(&rest[nameAt], bytes.IndexByte(rest[nameAt:], 0))
		if name != "." && name != ".." {
			l.entries = append(l.entries, entry{name, rest[kindAt], binary.NativeEndian.Uint64(rest)})
		}
	}
	return err
}

// mayHold reports, after the first batch, whether the directory could have an entry of that name.
func (l *lister) mayHold(name string) bool {
	return l.mayBeMore || slices.ContainsFunc(l.entries, func(e entry) bool { return e.name == name })
}
