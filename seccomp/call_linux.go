package seccomp

import (
	"bytes"
	"errors"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is one trapped system call. Its thread waits until exactly one of
// Return, Fail or Continue is used, from any goroutine.
type Call struct {
	listener *Listener
	id       uint64

	TID  int // the calling thread
	Nr   int
	Args [6]uint64
}

// Int returns argument i as the C int that the kernel would see.
func (c *Call) Int(i int) int { return int(int32(c.Args[i])) }

// Pending reports whether the caller still waits. Whatever was learnt through
// TID is about the caller only if this holds afterwards: ids get reused.
func (c *Call) Pending() bool {
	id := c.id
	_, errno := c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id))
	return errno == 0
}

// Read fills buf from the caller's memory.
func (c *Call) Read(addr uint64, buf []byte) error {
	err := c.copyAll(unix.SYS_PROCESS_VM_READV, addr, buf)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		return c.readThroughProc(addr, buf) // an outer filter, such as Codex's, refuses that call
	}
	return err
}

func (c *Call) readThroughProc(addr uint64, buf []byte) error {
	memory, err := unix.Open("/proc/"+strconv.Itoa(c.TID)+"/mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return unix.EPERM
	}
	defer unix.Close(memory)
	if n, _ := unix.Pread(memory, buf, int64(addr)); n != len(buf) {
		return unix.EFAULT
	}
	return nil
}

// Write stores buf in the caller's memory.
func (c *Call) Write(addr uint64, buf []byte) error {
	if !c.Pending() {
		return unix.ESRCH
	}
	return c.copyAll(unix.SYS_PROCESS_VM_WRITEV, addr, buf)
}

func (c *Call) copyAll(direction uintptr, addr uint64, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	local := unix.Iovec{Base: &buf[0], Len: uint64(len(buf))}
	remote := unix.RemoteIovec{Base: uintptr(addr), Len: len(buf)}
	n, _, errno := unix.RawSyscall6(direction, uintptr(c.TID),
		uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	switch {
	case errno != 0:
		return errno
	case int(n) != len(buf):
		return unix.EFAULT
	}
	return nil
}

// String copies a C string from the caller's memory. With its NUL it must fit
// in limit bytes, or the error is ENAMETOOLONG.
func (c *Call) String(addr uint64, limit int) (string, error) {
	const page = 4096
	var buf [page]byte
	var text []byte
	for step := 256; len(text) < limit; step = page {
		// A read stops at the page's end, because the next may be unmapped.
		chunk := buf[:min(step, page-int(addr%page), limit-len(text))]
		if err := c.Read(addr, chunk); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(chunk, 0); end >= 0 {
			return string(text) + string(chunk[:end]), nil
		}
		text = append(text, chunk...)
		addr += uint64(len(chunk))
	}
	return "", unix.ENAMETOOLONG
}

// Install gives the caller a copy of fd and returns its number there. Close fd
// before replying: a copy that lingers causes ETXTBSY and keeps locks alive.
func (c *Call) Install(fd int, closeOnExec bool) (int, error) {
	return c.addFD(addFD{source: uint32(fd)}, closeOnExec)
}

// Replace makes the caller's descriptor target a copy of fd, as dup3 would.
func (c *Call) Replace(fd, target int, closeOnExec bool) error {
	request := addFD{source: uint32(fd), target: uint32(target), flags: unix.SECCOMP_ADDFD_FLAG_SETFD}
	_, err := c.addFD(request, closeOnExec)
	return err
}

// addFD is struct seccomp_notif_addfd.
type addFD struct {
	id                               uint64
	flags, source, target, openFlags uint32
}

func (c *Call) addFD(request addFD, closeOnExec bool) (int, error) {
	request.id = c.id
	if closeOnExec {
		request.openFlags = unix.O_CLOEXEC
	}
	fd, errno := c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
	if errno != 0 {
		return -1, errno
	}
	return fd, nil
}

// Return ends the call with a result.
func (c *Call) Return(value int) { c.reply(response{value: int64(value)}) }

// Fail ends the call with err's errno, or with EACCES if it has none.
func (c *Call) Fail(err error) { c.reply(response{errno: -int32(errnoOf(err))}) }

// Continue lets the kernel run the call. It reads memory and descriptors anew,
// so use this only after a decision that rests on registers alone.
func (c *Call) Continue() { c.reply(response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}) }

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

func (c *Call) reply(r response) {
	r.id = c.id
	// This fails only when the caller has been killed.
	_, _ = c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}
