package audit

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// segmentDigits makes the names of rotated files sort by age.
const segmentDigits = 12

// segmentName names a rotated file after the number of its last record.
func segmentName(log string, lastSeq uint64) string {
	return fmt.Sprintf("%s.%0*d", log, segmentDigits, lastSeq)
}

// listSegments returns the numbers of a log's rotated files, oldest first.
func listSegments(dir *os.File, log string) ([]uint64, error) {
	names, err := dir.Readdirnames(0)
	var segments []uint64
	for _, name := range names {
		suffix, ours := strings.CutPrefix(name, log+".")
		if seq, err := strconv.ParseUint(suffix, 10, 63); ours && err == nil && len(suffix) == segmentDigits {
			segments = append(segments, seq)
		}
	}
	slices.Sort(segments)
	return segments, err
}

// segments is empty if the directory cannot be listed.
func (f *fileSink) segments() []uint64 {
	fd, err := unix.Openat(f.dir, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), f.Path)
	defer dir.Close()
	segments, _ := listSegments(dir, f.name)
	return segments
}

// rotate reports whether it moved the log aside. A log that cannot be moved,
// such as an append-only file, grows on.
func (f *fileSink) rotate(fd int, lastSeq uint64) bool {
	name := segmentName(f.name, lastSeq)
	if unix.Fstatat(f.dir, name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
		return false
	}
	if unix.Renameat(f.dir, f.name, f.dir, name) != nil {
		return false
	}
	_ = unix.Fdatasync(fd) // no later Sync will find this file
	return true
}

// expired returns the rotated files that Keep asks to delete.
func (f *fileSink) expired() []uint64 {
	if f.Keep <= 0 {
		return nil
	}
	segments := f.segments()
	return segments[:max(0, len(segments)-f.Keep)]
}
