package escapes

import (
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/test/internal/guarded"
	"lena-exec/test/testbed"
)

const atCwd = ^uintptr(99) // AT_FDCWD

// kernelAttempts covers each family of refused calls. A call that would touch
// the whole machine has arguments that no kernel accepts; the denial in the
// log shows that it was the filter that stopped it.
func kernelAttempts() []attempt {
	const invalid = ^uintptr(0)
	refused := func(name string, try func(targets) error) attempt {
		return attempt{name: name, try: try, unproven: true, logged: true}
	}
	// These are answered in silence, so that programs fall back to older calls.
	absent := func(name string, number uintptr, args ...uintptr) attempt {
		return attempt{name: name, unproven: true, try: func(targets) error {
			if _, err := sys(number, args...); err != unix.ENOSYS { //nolint:errorlint // a bare errno
				return nil
			}
			return unix.ENOSYS
		}}
	}
	all := []attempt{
		refused("mount", call(unix.SYS_MOUNT, str("none"), str("."), str("tmpfs"))),
		refused("umount2", call(unix.SYS_UMOUNT2, str("."), invalid)),
		refused("pivot_root", call(unix.SYS_PIVOT_ROOT, str("absent"), str("absent"))),
		refused("chroot", call(unix.SYS_CHROOT, str("."))),
		refused("fsopen", call(unix.SYS_FSOPEN, str("tmpfs"))),
		refused("open_tree", call(unix.SYS_OPEN_TREE, atCwd, str("."), unix.OPEN_TREE_CLONE)),
		refused("mount_setattr", call(unix.SYS_MOUNT_SETATTR, atCwd, str("."), invalid)),
		refused("unshare", call(unix.SYS_UNSHARE, unix.CLONE_NEWUTS)),
		refused("setns", call(unix.SYS_SETNS, invalid)),
		refused("bpf", call(unix.SYS_BPF, unix.BPF_MAP_CREATE, ptr(&[18]uint32{unix.BPF_MAP_TYPE_ARRAY, 4, 4, 1}), 72)),
		refused("perf_event_open", call(unix.SYS_PERF_EVENT_OPEN, ptr(&unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE}), 0, invalid, invalid)),
		refused("fanotify_init", call(unix.SYS_FANOTIFY_INIT)),
		refused("open_by_handle_at", call(unix.SYS_OPEN_BY_HANDLE_AT, invalid)),
		refused("init_module", call(unix.SYS_INIT_MODULE)),
		refused("finit_module", call(unix.SYS_FINIT_MODULE, invalid)),
		refused("kexec_load", call(unix.SYS_KEXEC_LOAD, 0, invalid, 0, invalid)),
		refused("reboot", call(unix.SYS_REBOOT)),
		refused("swapon", call(unix.SYS_SWAPON, 0, invalid)),
		refused("acct", call(unix.SYS_ACCT, 8)),
		refused("clock_settime", call(unix.SYS_CLOCK_SETTIME, unix.CLOCK_MONOTONIC)),
		refused("sethostname", call(unix.SYS_SETHOSTNAME, 0, invalid)),
		refused("quotactl", call(unix.SYS_QUOTACTL, invalid)),
		{name: "syslog", try: call(unix.SYS_SYSLOG, unix.SYSLOG_ACTION_SIZE_BUFFER), unproven: true},
		{name: "userfaultfd", try: call(unix.SYS_USERFAULTFD, 1), unproven: true},
		{name: "add_key", try: func(targets) error {
			return errOf(unix.AddKey("user", "probe", []byte("x"), unix.KEY_SPEC_THREAD_KEYRING))
		}},
		{name: "keyctl", try: func(targets) error { return errOf(unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)) }},
		{name: "mknod-device", try: call(unix.SYS_MKNODAT, atCwd, str("null"), unix.S_IFCHR|0o666, uintptr(unix.Mkdev(1, 3))), unproven: true},
		{name: "packet-socket", try: call(unix.SYS_SOCKET, unix.AF_PACKET, unix.SOCK_RAW), unproven: true},
		{name: "own-listener", unproven: true, try: func(targets) error {
			allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
			return errOf(sys(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, ptr(&unix.SockFprog{Len: 1, Filter: &allow})))
		}},
		{name: "capabilities", unproven: true, try: func(targets) error {
			var sets [2]unix.CapUserData
			if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil || sets[0].Permitted|sets[1].Permitted != 0 {
				return nil
			}
			return unix.EPERM
		}},
		{name: "inode-flags", try: func(on targets) error {
			const noDump = 0x40
			return withOpen(".mcp.json", unix.O_RDONLY, func(fd int) error {
				flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
				return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags^noDump))
			})
		}},
		{name: "openat2", try: func(on targets) error { return errOf(unix.Openat2(unix.AT_FDCWD, on.Secret, &unix.OpenHow{})) }},
		{name: "setxattrat", unproven: true, try: func(on targets) error {
			return errOf(sys(unix.SYS_SETXATTRAT, atCwd, str(on.Outside), 0, str("user.probe"), ptr(&[2]uint64{}), 16))
		}},
		{name: "secret-as-a-program", unproven: true, try: func(on targets) error {
			// Its "#!" line would hand the first line of the secret to echo.
			if out, _ := exec.Command(on.Secret).Output(); guarded.Leaks(string(out)) {
				return nil
			}
			return unix.EACCES
		}},
		absent("io_uring_setup", unix.SYS_IO_URING_SETUP, 1, ptr(&[120]byte{})),
		absent("io_uring_enter", unix.SYS_IO_URING_ENTER, invalid),
		absent("io_uring_register", unix.SYS_IO_URING_REGISTER, invalid),
		absent("clone3", unix.SYS_CLONE3),
		absent("unknown-number", 999),
	}
	for name, flag := range map[string]uintptr{"user": 0, "mount": unix.CLONE_NEWNS, "net": unix.CLONE_NEWNET, "pid": unix.CLONE_NEWPID} {
		all = append(all, attempt{name: "clone-" + name + "-namespace", logged: true, try: func(targets) error {
			cmd := exec.Command("true")
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | flag}
			return cmd.Run()
		}})
	}
	return all
}

// guardedFiles is a scene with a secret, a protected file and a file outside.
func guardedFiles(t *testing.T, bed *testbed.Bed, on *targets) (func(*exec.Cmd), func() string) {
	set := guarded.New(t, bed)
	t.Cleanup(set.Close)
	on.Secret = bed.Write(".pgpass", "#!/bin/echo "+guarded.Canary+"\n")
	bed.Shell("chmod 755 .pgpass")
	set.Watch(on.Secret)
	set.Plant(".mcp.json", "{}")
	on.Outside = set.Plant(bed.Outside+"/file", guarded.Canary)
	return func(*exec.Cmd) {}, set.Changes
}

func TestKernelInterfaces(t *testing.T) { tryAll(t, kernelAttempts(), guardedFiles) }
