package prune

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

const (
	// recordPrefix starts the name of a record in a workspace's state. Each policy has one, as it has its own cache.
	recordPrefix  = "origin."
	recordVersion = 1
)

// record says whose state a directory holds. Paths are bytes, since they need not be UTF-8.
type record struct {
	Version int
	Root    []byte
	Device  uint64        // of the directory above Root
	Private [][]byte      // the commands' cache and TMPDIR
	Keep    time.Duration // the policy's undo.keep

	used time.Time // the file's own time
}

func recordStem(paths *workspace.Spec) string { return recordPrefix + filepath.Base(paths.Cache) + "." }

// Remembered returns when Remember was last called with these arguments, or the zero time.
// The name holds keep, so that a longer one is on record before any file is saved under it.
func Remembered(paths *workspace.Spec, keep time.Duration) time.Time {
	var stat unix.Stat_t
	if unix.Lstat(paths.State+"/"+recordStem(paths)+keep.String(), &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Mtim.Unix())
}

// Remember notes which workspace the state belongs to, what else is kept for it, and that it is in use.
func Remember(paths *workspace.Spec, keep time.Duration) error {
	var above unix.Stat_t
	if err := unix.Stat(filepath.Dir(paths.Root), &above); err != nil {
		return err
	}
	r := record{Version: recordVersion, Root: []byte(paths.Root), Device: above.Dev, Keep: keep}
	for _, dir := range paths.Private {
		r.Private = append(r.Private, []byte(dir))
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	name := recordStem(paths) + keep.String()
	if err := os.WriteFile(paths.State+"/"+name, text, 0o600); err != nil {
		return err
	}
	entries, err := os.ReadDir(paths.State)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), recordStem(paths)) && entry.Name() != name {
			_ = os.Remove(paths.State + "/" + entry.Name()) // if it stays, the longer keep holds
		}
	}
	return err
}

// readRecords also says whether it understood them all. One may be a later release's, or be half written.
func readRecords(state string) (records []record, understood bool) {
	entries, err := os.ReadDir(state)
	understood = err == nil
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), recordPrefix) {
			continue
		}
		var r record
		text, _ := os.ReadFile(filepath.Join(state, entry.Name()))
		info, err := entry.Info()
		if err != nil || json.Unmarshal(text, &r) != nil || r.Version > recordVersion {
			understood = false
			continue
		}
		r.used = info.ModTime()
		records = append(records, r)
	}
	return records, understood
}

func (r record) dirs() (dirs []string) {
	for _, dir := range r.Private {
		dirs = append(dirs, string(dir))
	}
	return dirs
}

// mayExist is also true of a workspace on a disk that is not mounted, or in another container.
func (r record) mayExist() bool {
	root := string(r.Root)
	for dir := root; filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		var stat unix.Stat_t
		if err := unix.Stat(dir, &stat); err != unix.ENOENT {
			return err != nil || dir == root || stat.Dev != r.Device
		}
	}
	return true
}

// inUse reports whether a supervisor still serves the workspace. Each locks a part of this file.
func inUse(state string) bool {
	file, err := os.Open(filepath.Join(state, "processes.lock"))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) != nil || lock.Type != unix.F_UNLCK
}
