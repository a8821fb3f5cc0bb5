package proc

import "golang.org/x/sys/unix"

// MemoryFile returns a descriptor from which content can be read.
func MemoryFile(content []byte) (int, error) {
	fd, err := unix.MemfdCreate("lena-exec", unix.MFD_CLOEXEC)
	for offset := 0; err == nil && offset < len(content); {
		var n int
		if n, err = unix.Pwrite(fd, content[offset:], int64(offset)); err != nil {
			_ = unix.Close(fd)
		}
		offset += n
	}
	return fd, err
}
