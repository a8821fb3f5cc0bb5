package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// A ledger is a short list, in a directory of its own, that concurrent
// lena-exec processes change one at a time.

// updateLedger passes the list in dir to change and stores what change returns.
// Nothing is stored if change fails.
func updateLedger[Entry any](dir string, change func([]Entry) ([]Entry, error)) error {
	return withLock(dir, func() error {
		entries, err := readLedger[Entry](dir)
		if err != nil {
			return err
		}
		if entries, err = change(entries); err != nil {
			return err
		}
		data, err := json.Marshal(entries)
		if err != nil {
			return err
		}
		return replace(ledgerFile(dir), data)
	})
}

// withLock makes dir, and runs work while no other process does so for it.
func withLock(dir string, work func() error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := workspace.Flock(lock, unix.LOCK_EX); err != nil {
		return fmt.Errorf("cannot lock %s: %w", dir, err)
	}
	return work()
}

// readLedger returns the list in dir. It needs no lock, since the file is only ever replaced whole.
func readLedger[Entry any](dir string) ([]Entry, error) {
	data, err := os.ReadFile(ledgerFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var entries []Entry
	if err := json.Unmarshal(data, &entries); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); delete it to start afresh", ledgerFile(dir), err)
	}
	return entries, nil
}

func ledgerFile(dir string) string { return filepath.Join(dir, "ledger.json") }

func replace(path string, data []byte) error {
	next, err := os.OpenFile(path+".next", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = next.Write(data)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
