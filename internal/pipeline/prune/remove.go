package prune

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// doomedSuffix marks a directory that is being removed. Were that cut short
// under its usual name, a new workspace at the same path would get half a cache.
const doomedSuffix = ".doomed"

// removeAll takes the names away first, and then goes in order. It also finishes an earlier removal.
func removeAll(dirs []string) error {
	for _, dir := range dirs {
		if err := doom(dir); err != nil {
			return err
		}
	}
	return removeDoomed(dirs)
}

func removeDoomed(dirs []string) error {
	for _, dir := range dirs {
		if err := removeTree(dir + doomedSuffix); err != nil {
			return err
		}
	}
	return nil
}

// SizeOf returns the disk space that the trees take. It follows no symlink, and counts each file once.
func SizeOf(dirs ...string) (size int64) {
	seen := map[[2]uint64]bool{}
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
			var stat unix.Stat_t
			if unix.Lstat(name, &stat) == nil && !seen[[2]uint64{stat.Dev, stat.Ino}] {
				size += stat.Blocks * 512
				if stat.Nlink > 1 {
					seen[[2]uint64{stat.Dev, stat.Ino}] = true
				}
			}
			return nil
		})
	}
	return size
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
