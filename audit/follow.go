package audit

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"
)

const followInterval = 100 * time.Millisecond

// Follow visits the last few selected records, and then each new one, across
// rotations, until ctx ends. The log need not exist yet.
func Follow(ctx context.Context, path string, filter Filter, last int, visit func(*Stored) error) error {
	f := follower{filter: filter, backlog: last, visit: visit}
	for {
		if info, err := os.Stat(path); err != nil || !os.SameFile(info, f.file) || info.Size() != f.file.Size() {
			if err := f.catchUp(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			f.started = true
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
	}
}

type follower struct {
	filter  Filter
	backlog int
	visit   func(*Stored) error

	started bool
	file    fs.FileInfo // the newest file read
	offset  int64       // where its first unread line starts
}

func (f *follower) catchUp(path string) error {
	s, err := OpenSnapshot(path)
	if err != nil {
		return err
	}
	defer s.Close()
	if !f.started && len(s.parts) > 0 {
		return f.begin(s)
	}
	at := slices.IndexFunc(s.parts, func(p part) bool { return os.SameFile(p.info, f.file) })
	for i := max(at, 0); i < len(s.parts); i++ {
		p := s.parts[i]
		if !os.SameFile(p.info, f.file) || p.info.Size() < f.offset {
			f.offset = 0
		}
		f.file = p.info
		err := s.forward(i, f.offset, func(line []byte, length int) error {
			if line[len(line)-1] != '\n' {
				return nil // still being written
			}
			f.offset += int64(length)
			record, err := f.selected(trimLine(line))
			if record == nil {
				return err
			}
			return f.visit(record)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// begin visits the backlog, and takes up a position at the end.
func (f *follower) begin(s *Snapshot) error {
	newest := s.parts[len(s.parts)-1]
	f.file, f.offset = newest.info, newest.info.Size()
	var recent []*Stored
	err := s.backward(func(line []byte, _ extent) error {
		if len(recent) >= f.backlog {
			return errEnough
		}
		record, err := f.selected(line)
		if record != nil {
			recent = append(recent, record)
		}
		return err
	})
	for _, record := range slices.Backward(recent) {
		if err == nil {
			err = f.visit(record)
		}
	}
	return err
}

// selected is nil for a line that the filter drops, or that is no record.
func (f *follower) selected(line []byte) (*Stored, error) {
	if differs(peek(line, `,"run_id":"`), f.filter.RunID) || (f.filter.Denied && !mayRefuse(line)) {
		return nil, nil
	}
	record, err := decode(bytes.Clone(line))
	if err != nil {
		return nil, ignoring(err, errNoRecord)
	}
	if !f.filter.admits(&record.Record) || (f.filter.Denied && !record.refuses()) {
		return nil, nil
	}
	return record, nil
}
