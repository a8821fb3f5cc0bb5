// Package prune removes the state, caches and temp directories of workspaces that have been deleted.
package prune

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

const (
	// recordPrefix starts the name of a record in a workspace's state. Each policy has one, as it has its own cache.
	recordPrefix = "origin."
	// doomedSuffix marks a directory that is being removed. Were that cut short
	// under its usual name, a new workspace at the same path would get half a cache.
	doomedSuffix = ".doomed"
)

// record says whose state a directory holds. Paths are bytes, since they need not be UTF-8.
type record struct {
	Root    []byte
	Device  uint64   // of the directory above Root
	Private [][]byte // the commands' cache and TMPDIR
}

// Remember notes which workspace the state belongs to, and what else is kept for it.
func Remember(paths *workspace.Spec) error {
	var above unix.Stat_t
	if err := unix.Stat(filepath.Dir(paths.Root), &above); err != nil {
		return err
	}
	r := record{Root: []byte(paths.Root), Device: above.Dev}
	for _, dir := range paths.Private {
		r.Private = append(r.Private, []byte(dir))
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(paths.State, recordPrefix+filepath.Base(paths.Cache)), text, 0o600)
}

// Deleted removes all that is kept for deleted workspaces in which nothing runs,
// and returns their paths. workspacesDir holds each workspace's state. With
// dryRun it only finds them. It may be cut short at any moment; the next call goes on.
func Deleted(workspacesDir string, dryRun bool) (roots []string, err error) {
	states, err := os.ReadDir(workspacesDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	// So that calls which are cut short do not all look at the same few.
	rand.Shuffle(len(states), func(i, j int) { states[i], states[j] = states[j], states[i] })
	for _, entry := range states {
		state := filepath.Join(workspacesDir, entry.Name())
		records := readRecords(state)
		isAbandoned := len(records) > 0 && !slices.ContainsFunc(records, record.mayExist) && !inUse(state)
		if !isAbandoned && !strings.HasSuffix(state, doomedSuffix) {
			continue
		}
		if len(records) > 0 {
			roots = append(roots, string(records[0].Root))
		}
		if !dryRun {
			err = errors.Join(err, remove(state, records))
		}
	}
	slices.Sort(roots)
	return roots, err
}

func readRecords(state string) (records []record) {
	entries, _ := os.ReadDir(state)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), recordPrefix) {
			continue
		}
		var r record
		if text, err := os.ReadFile(filepath.Join(state, entry.Name())); err == nil && json.Unmarshal(text, &r) == nil {
			records = append(records, r)
		}
	}
	return records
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

// remove takes the state last, since its records say what else there is.
func remove(state string, records []record) error {
	var dirs []string
	for _, r := range records {
		for _, dir := range r.Private {
			dirs = append(dirs, string(dir))
		}
	}
	state, isDoomed := strings.CutSuffix(state, doomedSuffix)
	dirs = append(dirs, state)
	if !isDoomed {
		for _, dir := range dirs {
			if err := doom(dir); err != nil {
				return err
			}
		}
	}
	for _, dir := range dirs {
		if err := removeTree(dir + doomedSuffix); err != nil {
			return err
		}
	}
	return nil
}

func doom(dir string) error {
	if !isOwnDir(dir) {
		return nil
	}
	if err := removeTree(dir + doomedSuffix); err != nil {
		return err
	}
	if err := os.Rename(dir, dir+doomedSuffix); !errors.Is(err, fs.ErrNotExist) { // else another call was first
		return err
	}
	return nil
}

// isOwnDir is false of what another account has put under a free name in /tmp.
func isOwnDir(dir string) bool {
	var stat unix.Stat_t
	return unix.Lstat(dir, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) == os.Geteuid()
}

// removeTree also removes read-only directories, such as Go's modules. Commands
// chose what is in the tree, so no symlink is followed out of it.
func removeTree(dir string) error {
	if !isOwnDir(dir) || os.RemoveAll(dir) == nil {
		return nil
	}
	_ = os.Chmod(dir, 0o700) // if that or the next step fails, RemoveAll says why
	if root, err := os.OpenRoot(dir); err == nil {
		defer root.Close()
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
	}
	return os.RemoveAll(dir)
}
