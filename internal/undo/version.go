package undo

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// identity tells one content of a file from another, unless someone has set the time back.
type identity struct {
	inode       uint64
	size, mtime int64
}

// stamp adds the time that nobody can set.
type stamp struct {
	identity
	ctime int64
}

// version is an object's state at one moment. A nil version is an empty place.
type version struct {
	stamp
	mode, uid, gid, links uint32

	target string // of a symlink
	// A regular file's content is in the store, in the workspace, or lost for a reason.
	file   string // in the store
	offset int64
	held   holding
	live   func() (*os.File, error)
	lost   string

	guarded bool // the policy already hid or protected the file, and allowed the change all the same
}

// holding says how the store has a content.
type holding byte

const (
	notHeld holding = '-'
	inline  holding = 'i' // in the journal, after its record
	copied  holding = 'c'
	linked  holding = 'h' // the very file, by a hard link
)

func versionOf(stat *unix.Stat_t) *version {
	return &version{
		stamp: stamp{identity{stat.Ino, stat.Size, stat.Mtim.Nano()}, stat.Ctim.Nano()},
		mode:  stat.Mode, uid: stat.Uid, gid: stat.Gid, links: uint32(stat.Nlink), held: notHeld,
	}
}

func (v *version) fileType() uint32 {
	if v == nil {
		return 0
	}
	return v.mode & unix.S_IFMT
}

func (v *version) isDir() bool         { return v.fileType() == unix.S_IFDIR }
func (v *version) isRegular() bool     { return v.fileType() == unix.S_IFREG }
func (v *version) isSymlink() bool     { return v.fileType() == unix.S_IFLNK }
func (v *version) permissions() uint32 { return v.mode &^ unix.S_IFMT }

func (v *version) hasAttributesOf(other *version) bool {
	return v.mode == other.mode && v.uid == other.uid && v.gid == other.gid
}

// takeContent gives v the content of another version.
func (v *version) takeContent(from *version) {
	v.stamp, v.file, v.offset, v.held, v.lost = from.stamp, from.file, from.offset, from.held, from.lost
}

var (
	errPruned  = errors.New("its saved copy was given up for space")
	errTainted = errors.New("its saved copy was written to afterwards")
	errMoving  = errors.New("it is being changed")
)

// reader is a regular file's bytes, ready to be read from the start.
type reader struct {
	io.LimitedReader
	file *os.File
}

func (c *reader) close() { _ = c.file.Close() }

// open fails unless the bytes are still those of the version.
func (v *version) open() (*reader, error) {
	var file *os.File
	var err error
	switch {
	case v.live != nil:
		file, err = v.live()
	case v.lost != "":
		return nil, errors.New(v.lost)
	case v.held == notHeld:
		return nil, errPruned
	default:
		if file, err = openOwn(v.file); os.IsNotExist(err) {
			err = errPruned
		}
	}
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(int(file.Fd()), &stat); err == nil {
		err = v.check(&stat)
	}
	if err == nil && v.offset > 0 {
		_, err = file.Seek(v.offset, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &reader{io.LimitedReader{R: file, N: v.size}, file}, nil
}

// check is given the file that should hold the content.
func (v *version) check(stat *unix.Stat_t) error {
	found := versionOf(stat)
	switch {
	case v.live != nil && (!found.isRegular() || found.identity != v.identity):
		return errMoving
	case v.held == linked && (found.size != v.size || found.mtime != v.mtime):
		return errTainted // through another name, or a descriptor from before
	case found.size < v.offset+v.size:
		return errPruned
	}
	return nil
}

// openOwn reads a file even if its owner, who is this process, has closed it to themselves.
func openOwn(name string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK
	fd, err := unix.Open(name, flags, 0)
	var stat unix.Stat_t
	if errors.Is(err, unix.EACCES) && unix.Stat(name, &stat) == nil && unix.Chmod(name, stat.Mode|unix.S_IRUSR) == nil {
		fd, err = unix.Open(name, flags, 0)
		_ = unix.Chmod(name, stat.Mode)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (v *version) bytes() ([]byte, error) {
	c, err := v.open()
	if err != nil {
		return nil, err
	}
	defer c.close()
	data := make([]byte, v.size)
	_, err = io.ReadFull(c, data)
	return data, err
}

// equalBytes is false also if either content is not to be had.
func equalBytes(a, b *version) bool {
	if a.size != b.size || a.size == 0 {
		return a.size == b.size
	}
	first, err := a.open()
	if err != nil {
		return false
	}
	defer first.close()
	second, err := b.open()
	if err != nil {
		return false
	}
	defer second.close()
	const chunk = 64 << 10
	one, other := make([]byte, min(a.size, chunk)), make([]byte, min(a.size, chunk))
	for first.N > 0 {
		n := min(first.N, chunk)
		_, firstErr := io.ReadFull(first, one[:n])
		_, secondErr := io.ReadFull(second, other[:n])
		if firstErr != nil || secondErr != nil || !bytes.Equal(one[:n], other[:n]) {
			return false
		}
	}
	return true
}

// problem returns why the content cannot be read, or nil.
func (v *version) problem() error {
	var stat unix.Stat_t
	switch {
	case v.live != nil:
		return nil
	case v.lost != "":
		return errors.New(v.lost)
	case v.held == notHeld || unix.Stat(v.file, &stat) != nil:
		return errPruned
	}
	return v.check(&stat)
}

func (v *version) isReadable() bool { return v.problem() == nil }
