package races

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file is the control: a broker with the classic flaw. It resolves the
// path of each openat, refuses the victim, and otherwise lets the kernel run
// the call, which reads the path and resolves it anew.

type naiveOrder struct {
	Victim string
	Argv   []string
}

type notification struct {
	id         uint64
	tid, flags uint32
	nr         int32
	arch       uint32
	ip         uint64
	args       [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// naiveBroker runs a program under that broker, and exits as it does.
func naiveBroker(o naiveOrder) (struct{}, error) {
	// The filter binds only this thread and its child. Goroutines run on others.
	runtime.LockOSThread()
	listeners := make(chan uintptr)
	go func() { serve(<-listeners, o.Victim) }()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_OPENAT, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return struct{}{}, err
	}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		return struct{}{}, errno
	}
	listeners <- listener
	pid, err := syscall.ForkExec(o.Argv[0], o.Argv, &syscall.ProcAttr{Files: []uintptr{0, 1, 2}})
	var status unix.WaitStatus
	if err == nil {
		_, err = unix.Wait4(pid, &status, 0, nil)
	}
	if err == nil {
		os.Exit(status.ExitStatus())
	}
	return struct{}{}, err
}

func serve(listener uintptr, victim string) {
	for {
		var n notification
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno != 0 {
			continue
		}
		r := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if n.args[2]&unix.O_PATH == 0 && n.resolve() == victim {
			r = response{id: n.id, errno: -int32(unix.EACCES)}
		}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r)))
	}
}

// resolve returns the real path of what the call names at this moment.
func (n notification) resolve() string {
	path := make([]byte, 256)
	_, _ = unix.ProcessVMReadv(int(n.tid), []unix.Iovec{{Base: &path[0], Len: uint64(len(path))}},
		[]unix.RemoteIovec{{Base: uintptr(n.args[1]), Len: len(path)}}, 0)
	path, _, _ = bytes.Cut(path, []byte{0})
	caller := fmt.Sprint("/proc/", n.tid)
	var name string
	switch rest, own := bytes.CutPrefix(path, []byte("/proc/self")); {
	case own:
		name = caller + string(rest)
	case bytes.HasPrefix(path, []byte("/")):
		name = string(path)
	case int32(n.args[0]) == unix.AT_FDCWD:
		name = caller + "/cwd/" + string(path)
	default:
		name = fmt.Sprintf("%s/fd/%d/%s", caller, n.args[0], path)
	}
	fd, err := unix.Open(name, unix.O_PATH, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	resolved, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	return resolved
}
