package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// reserveBytes is the room that a start secures for its denials and its end.
	reserveBytes = 32 << 10
	reserveStep  = 16 << 10
)

var errNotAFile = errors.New("it is not a regular file; for a pipe or a terminal use --audit-log fd:N")

// fileSink opens the log and its head afresh for each record, so it never
// writes to a file that another process has rotated away.
type fileSink struct {
	Config
	// dir is held open, so that renaming a parent cannot redirect the log.
	dir  int
	name string
}

func openFile(config Config) (*fileSink, error) {
	parent, name := filepath.Split(config.Path)
	if name == "" {
		return nil, errors.New("it names no file; give --audit-log a file's name")
	}
	parent = filepath.Clean(parent)
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	dir, err := unix.Open(parent, flags, 0)
	if errors.Is(err, unix.ENOENT) {
		if err = os.MkdirAll(parent, 0o700); err == nil {
			dir, err = unix.Open(parent, flags, 0)
		}
	}
	if err != nil {
		return nil, err
	}
	// Looked at now, so that no head is made beside /dev/null or a directory.
	var stat unix.Stat_t
	if unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(dir)
		return nil, errNotAFile
	}
	return &fileSink{config, dir, name}, nil
}

// open follows no symlink: a checkout could hold one under the log's name.
func (f *fileSink) open(name string, flags int) (fd int, size int64, err error) {
	fd, err = unix.Openat(f.dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return -1, 0, fmt.Errorf("open %s: %w", Printable(name), err)
	}
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNotAFile
	}
	if err != nil {
		unix.Close(fd)
		return -1, 0, err
	}
	if flags&unix.O_CREAT != 0 && stat.Size == 0 && stat.Mode&0o777 != 0o600 {
		_ = unix.Fchmod(fd, 0o600) // made by touch, or under an odd umask; another owner's mode stands
	}
	return fd, stat.Size, nil
}

func (f *fileSink) openLog() (fd int, size int64, err error) {
	return f.open(f.name, unix.O_RDWR|unix.O_APPEND|unix.O_CREAT)
}

func (f *fileSink) append(render renderer, reserve bool) error {
	headFD, _, err := f.open(f.name+headSuffix, unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return err
	}
	defer unix.Close(headFD) // also unlocks
	if err := lock(headFD); err != nil {
		return err
	}
	fd, size, err := f.openLog()
	if err != nil {
		return err
	}
	defer func() { unix.Close(fd) }()

	mark, known := readBookmark(headFD)
	end := ending{head: mark.Head}
	if !known || mark.size != size {
		if end, err = f.recoverEnding(fd, size, mark.Head); err != nil {
			return err
		}
	}
	if !known {
		// A head that cannot be kept must stop the first command, not go unnoticed.
		if err := (bookmark{end.head, -1}).write(headFD); err != nil {
			return err
		}
	}

	link := end.head.link()
	link.Torn = end.torn
	var expired []uint64
	if f.RotateBytes > 0 && size >= f.RotateBytes && end.clean() && f.rotate(fd, end.head.Seq) {
		unix.Close(fd)
		if fd, size, err = f.openLog(); err != nil {
			return err
		}
		if expired = f.expired(); len(expired) > 0 {
			link.Pruned = slices.Max(expired)
		}
	}

	line := render(end.separator(), link)
	if err := writeWhole(fd, size, line, reserve); err != nil {
		return err
	}
	// The record stands even if the head lags: the next writer catches up.
	_ = bookmark{end.head.next(line), size + int64(len(line))}.write(headFD)
	for _, seq := range expired {
		_ = unix.Unlinkat(f.dir, segmentName(f.name, seq), 0) // else tried again at the next rotation
	}
	return nil
}

// writeWhole appends line to a file of the given size, or leaves it as it was.
func writeWhole(fd int, size int64, line []byte, reserve bool) error {
	if reserve {
		upTo := (size + int64(len(line)) + reserveBytes + reserveStep - 1) / reserveStep * reserveStep
		// Some file systems cannot reserve; only a lack of room is an error.
		if err := unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, size, upTo-size); isFull(err) {
			return err
		}
	}
	for rest := line; len(rest) > 0; {
		n, err := unix.Write(fd, rest)
		if err != nil && !errors.Is(err, unix.EINTR) {
			if len(rest) < len(line) {
				_ = unix.Ftruncate(fd, size) // else the next writer finds a torn record
			}
			return err
		}
		rest = rest[max(n, 0):]
	}
	return nil
}

// sync writes the log before the head, and then the directory that names them.
func (f *fileSink) sync() error {
	for _, name := range []string{f.name, f.name + headSuffix, "."} {
		fd, err := unix.Openat(f.dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.ENOENT) {
			continue // rotation has synced it
		}
		if err != nil {
			return err
		}
		err = unix.Fdatasync(fd)
		processLock.Lock()
		unix.Close(fd)
		processLock.Unlock()
		if err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	return nil
}

func (f *fileSink) files() []*os.File { return nil }

func (f *fileSink) close() error {
	dir := f.dir
	f.dir = -1
	return unix.Close(dir)
}
