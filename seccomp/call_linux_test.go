package seccomp

import (
	"errors"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestMemoryThatCannotBeOpenedIsNotABadAddress(t *testing.T) {
	const text = "argument"
	address, buf := uint64(uintptr(unsafe.Pointer(unsafe.StringData(text)))), make([]byte, len(text))
	if err := (&Call{TID: -1}).readThroughProc(address, buf); !errors.Is(err, unix.EPERM) {
		t.Errorf("no such thread: got %v", err)
	}
	if err := (&Call{TID: os.Getpid()}).readThroughProc(address, buf); err != nil || string(buf) != text {
		t.Errorf("this process: got %q, %v", buf, err)
	}
}
