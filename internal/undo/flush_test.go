package undo

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// awaitsWriteback asks FS_IOC_FIEMAP whether a file's start has no place on the disk yet.
func awaitsWriteback(file *os.File) bool {
	const fiemap, delayed = 0xc020660b, 0x4
	request := struct {
		start, length           uint64
		flags, found, wanted, _ uint32
		_                       [5]uint64
		extentFlags             uint32
		_                       [3]uint32
	}{length: 1, wanted: 1}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), fiemap, uintptr(unsafe.Pointer(&request)))
	return errno == 0 && request.extentFlags&delayed != 0
}

// Only a file system that delays its writes, as ext4, XFS and Btrfs do, can fail this.
func TestNoCopyWaitsForTheKernelsWriteback(t *testing.T) {
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.Write(make([]byte, 8192)); err != nil {
		t.Fatal(err)
	}
	t.Log("delayed at first:", awaitsWriteback(file))
	(&Recorder{open: &stretch{flushes: maxFlushes}}).flush(file)
	if awaitsWriteback(file) {
		t.Error("a copy past the first few is still in memory alone")
	}
}
