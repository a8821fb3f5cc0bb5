package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Snapshot is a log as it was at one moment, rotated files included. Reading
// it takes no lock, so a reader never holds up a command.
type Snapshot struct {
	path    string
	parts   []part // oldest first
	head    Head
	hasHead bool
	opened  []int // the rotated parts whose files are open
}

// part is one file of a log.
type part struct {
	path string
	info fs.FileInfo
	// file is open from the start for the newest, which rotation may rename, and for the oldest.
	file *os.File
}

// OpenSnapshot opens a log for reading. The error wraps fs.ErrNotExist if
// nothing of it exists.
func OpenSnapshot(path string) (*Snapshot, error) {
	if (Config{Path: path}).IsDescriptor() {
		return nil, fmt.Errorf("%s cannot be read back; name the collected file with --audit-log", Printable(path))
	}
	const maxTries = 100
	for tries := 1; ; tries++ {
		s := &Snapshot{path: path}
		live, err := s.openBetweenAppends()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		s.parts = openOldest(rotatedParts(path, live.info))
		if err == nil {
			s.parts = append(s.parts, live)
		}
		if len(s.parts) == 0 && !s.hasHead {
			return nil, err
		}
		if tries == maxTries || !s.mayHaveBeenPruned(live) {
			return s, nil
		}
		_ = s.Close()
	}
}

// mayHaveBeenPruned reports whether a new file has been begun since live was opened.
// Old ones are deleted then, and the record that says so is not in the snapshot.
func (s *Snapshot) mayHaveBeenPruned(live part) bool {
	now, err := os.Stat(s.path)
	if err == nil && os.SameFile(now, live.info) && live.info.Size() > 0 {
		return false
	}
	mark, _, _ := peekBookmark(s.path)
	return mark.Head != s.head
}

// openOldest opens the files that audit.keep would delete next, so that they can still be read afterwards.
func openOldest(parts []part) []part {
	const maxHeld = 64
	// Newest first: they are deleted oldest first, so once one has gone, all before it have.
	for i := min(len(parts), maxHeld) - 1; i >= 0; i-- {
		file, err := os.Open(parts[i].path)
		if errors.Is(err, fs.ErrNotExist) {
			return parts[i+1:]
		}
		parts[i].file = file // if it is nil, open tries again and says why
	}
	return parts
}

// openBetweenAppends opens the newest file and reads the head at a moment between two
// appends, so that a record on its way is not taken for a torn one.
func (s *Snapshot) openBetweenAppends() (part, error) {
	for tries := 1; ; tries++ {
		before, known, _ := peekBookmark(s.path)
		s.head, s.hasHead = before.Head, known
		live, err := openLive(s.path)
		after, _, busy := peekBookmark(s.path)
		endsAtHead := err == nil && live.info.Size() == before.size
		betweenAppends := after == before && (endsAtHead || !busy)
		if betweenAppends || tries == 500 {
			return live, err
		}
		if err == nil {
			_ = live.file.Close()
		}
		time.Sleep(time.Millisecond)
	}
}

func peekBookmark(log string) (mark bookmark, known, locked bool) {
	processLock.Lock()
	defer processLock.Unlock()
	fd, err := unix.Open(log+headSuffix, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return mark, false, false
	}
	defer unix.Close(fd)
	_, locked = lockHolder(fd)
	mark, known = readBookmark(fd)
	return mark, known, locked
}

func openLive(path string) (part, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return part{}, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file; save the records to one first", Printable(path))
	}
	if err != nil {
		_ = file.Close()
		return part{}, err
	}
	return part{path, info, file}, nil
}

// rotatedParts stops at the live file, in case it has been rotated meanwhile.
func rotatedParts(path string, live fs.FileInfo) (parts []part) {
	dir, err := os.OpenFile(filepath.Dir(path), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil // Verify reports what this leaves out
	}
	defer dir.Close()
	segments, _ := listSegments(dir, filepath.Base(path))
	for _, seq := range segments {
		name := segmentName(path, seq)
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if os.SameFile(info, live) {
			break
		}
		parts = append(parts, part{path: name, info: info})
	}
	return parts
}

// Close releases the snapshot.
func (s *Snapshot) Close() (err error) {
	for _, p := range s.parts {
		if p.file != nil {
			err = errors.Join(err, p.file.Close())
		}
	}
	return err
}

// Size is the number of bytes in all the log's files.
func (s *Snapshot) Size() (size int64) {
	for _, p := range s.parts {
		size += p.info.Size()
	}
	return size
}

// open keeps only a few rotated files open, as there may be thousands.
func (s *Snapshot) open(index int) (file *os.File, err error) {
	p := &s.parts[index]
	if p.file != nil {
		return p.file, nil
	}
	if len(s.opened) == 4 {
		oldest := &s.parts[s.opened[0]]
		_ = oldest.file.Close()
		oldest.file, s.opened = nil, s.opened[1:]
	}
	if p.file, err = os.Open(p.path); err == nil {
		s.opened = append(s.opened, index)
	}
	return p.file, err
}
