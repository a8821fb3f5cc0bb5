package sockets

import (
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// claims tells every call on a workspace which sockets its commands made. A
// claim is a lock on one byte of a shared file, so it ends with the supervisor
// that made it, and a crash or a reboot leaves nothing stale. Claims name
// inodes, never ports or paths, which a stranger could take over later.
type claims struct {
	dir  func() string
	file *os.File
	own  map[string]bool
	// socketFiles are kept open, or a stranger's socket could get a claimed inode number.
	socketFiles map[string]int
	filesKept   int // how many of those were left when deleted ones were last looked for
}

func (c *claims) lock(command int, kind int16, key string) (unix.Flock_t, error) {
	if c.file == nil {
		file, err := os.OpenFile(filepath.Join(c.dir(), "sockets"), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return unix.Flock_t{}, err
		}
		c.file, c.own, c.socketFiles = file, map[string]bool{}, map[string]int{}
	}
	// Commands choose part of a key, so they must not be able to aim its hash.
	digest := sha256.Sum256([]byte(key))
	lock := unix.Flock_t{Type: kind, Start: int64(binary.BigEndian.Uint64(digest[:]) >> 2), Len: 1}
	err := unix.FcntlFlock(c.file.Fd(), command, &lock)
	return lock, err
}

func (c *claims) add(key string) error {
	_, err := c.lock(unix.F_OFD_SETLK, unix.F_RDLCK, key)
	if err == nil {
		c.own[key] = true
	}
	return err
}

func (c *claims) has(key string) bool {
	if c.own[key] {
		return true
	}
	other, err := c.lock(unix.F_OFD_GETLK, unix.F_WRLCK, key)
	return err == nil && other.Type != unix.F_UNLCK
}

func (c *claims) drop(key string) error {
	if !c.own[key] {
		return nil
	}
	_, err := c.lock(unix.F_OFD_SETLK, unix.F_UNLCK, key)
	if err == nil {
		delete(c.own, key)
	}
	return err
}

// dropDeletedFiles looks less often the more files there are, or each bind would cost as much as all before it.
func (c *claims) dropDeletedFiles() {
	if len(c.socketFiles) < c.filesKept+c.filesKept/8 {
		return
	}
	for key, fd := range c.socketFiles {
		var stat unix.Stat_t
		if isDeleted := unix.Fstat(fd, &stat) == nil && stat.Nlink == 0; isDeleted && c.drop(key) == nil {
			delete(c.socketFiles, key)
			unix.Close(fd)
		}
	}
	c.filesKept = len(c.socketFiles)
}

// addFile claims a socket file, and takes over its descriptor.
func (c *claims) addFile(key string, fd int) error {
	c.dropDeletedFiles()
	if err := c.add(key); err != nil {
		unix.Close(fd)
		return err
	}
	c.socketFiles[key] = fd
	return nil
}
