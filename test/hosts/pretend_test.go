// Package hosts tests lena-exec on hosts that lack something, which an outer
// filter or Landlock domain imitates, and what newer kernels add.
package hosts

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/test/testbed"
)

// pretendVar makes this program take on a host's fault, and then run its arguments.
const pretendVar = "PRETEND_HOST"

func TestMain(m *testing.M) {
	if host := os.Getenv(pretendVar); host != "" {
		fmt.Fprintln(os.Stderr, "pretending:", pretend(host))
		os.Exit(1)
	}
	testbed.Main(m)
}

// onHost runs lena-exec on one of the hosts that pretend knows.
func onHost(bed *testbed.Bed, host string, args ...string) testbed.Result {
	program := bed.Outside + "/pretend"
	if _, err := os.Stat(program); err != nil {
		bed.Install("/proc/self/exe", program)
	}
	cmd := bed.Command(program, append([]string{"lena-exec"}, args...)...)
	cmd.Env = append(cmd.Env, pretendVar+"="+host)
	return bed.Capture(cmd)
}

func pretend(host string) error {
	runtime.LockOSThread()
	program, err := exec.LookPath(os.Args[1])
	if err = errors.Join(err, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); err != nil {
		return err
	}
	switch host {
	case "rhel-9":
		err = failCall(unix.SYS_SECCOMP, unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, unix.EINVAL)
	case "no-listeners":
		err = failCall(unix.SYS_SECCOMP, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, unix.EINVAL)
	case "mirrored-wsl":
		err = failCall(unix.SYS_SECCOMP, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, unix.EBUSY)
	case "no-landlock":
		err = failCall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, unix.ENOSYS)
	case "strict-profile":
		err = failCall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, unix.EPERM)
	case "shared-folder":
		err = openFilesOnlyIn(strings.Fields(os.Getenv("PRETEND_SOUND")))
	default:
		err = errors.New("no such host")
	}
	if err != nil {
		return err
	}
	return unix.Exec(program, os.Args[1:], os.Environ())
}

// failCall fails a system call whenever its second argument has all of these flags.
func failCall(number, flags uint32, errno unix.Errno) error {
	const (
		load, and    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_ALU | unix.BPF_AND
		ifEqual      = unix.BPF_JMP | unix.BPF_JEQ
		secondOffset = 24
	)
	code := []unix.SockFilter{
		{Code: load},
		{Code: ifEqual, K: number, Jf: 4},
		{Code: load, K: secondOffset},
		{Code: and, K: flags},
		{Code: ifEqual, K: flags, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	_, _, failure := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if failure != 0 {
		return failure
	}
	return nil
}

// openFilesOnlyIn makes every other directory one in which no Landlock rule holds.
func openFilesOnlyIn(dirs []string) error {
	const rights = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_REFER
	attr := unix.LandlockRulesetAttr{Handled_access_fs: rights}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	for _, dir := range dirs {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil || errno != 0 {
			return fmt.Errorf("%s: %w, %w", dir, err, errno)
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
		_, _, errno = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
			ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	}
	if _, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
