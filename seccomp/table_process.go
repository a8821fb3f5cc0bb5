package seccomp

import (
	"slices"

	"golang.org/x/sys/unix"
)

const namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// ioprioWhoProcess is IOPRIO_WHO_PROCESS.
const ioprioWhoProcess = 1

func processRows() []Row {
	return []Row{
		allow("brk mmap mremap munmap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall "+
			"mseal remap_file_pages membarrier pkey_alloc pkey_free pkey_mprotect mbind get_mempolicy "+
			"set_mempolicy set_mempolicy_home_node map_shadow_stack",
			"a process's own memory"),
		allow("futex futex_waitv futex_wake futex_wait futex_requeue set_robust_list get_robust_list "+
			"set_tid_address rseq rseq_slice_yield arch_prctl set_thread_area get_thread_area personality "+
			"sched_yield restart_syscall uretprobe uprobe",
			"a process's own threads"),
		allow("rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend sigaltstack "+
			"pause alarm getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun "+
			"timer_delete nanosleep clock_nanosleep",
			"a process's own signals and timers"),
		allow("time gettimeofday clock_gettime clock_getres times uname sysinfo getcpu getrandom getrusage "+
			"getrlimit getpid getppid gettid getuid geteuid getresuid getgid getegid getresgid getgroups "+
			"capget getpgid getpgrp getsid getpriority ioprio_get sched_getaffinity sched_getattr "+
			"sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min "+
			"sched_rr_get_interval",
			"reads what ps would show"),
		allow("setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups capset adjtimex "+
			"clock_adjtime",
			"without capabilities these gain nothing"),
		allow("setrlimit", "only takes away"),
		answer(unix.EOPNOTSUPP, "landlock_create_ruleset landlock_add_rule landlock_restrict_self",
			"its rules would not bind what the broker opens, so a program must not rely on them"),
		allow("fork vfork exit exit_group wait4 waitid setsid setpgid pidfd_open", "children inherit the sandbox"),

		allow("clone", "children inherit the sandbox").when(hasNone(0, namespaceFlags)),
		allow("unshare", "a process's own tables").when(hasNone(0, namespaceFlags|unix.CLONE_NEWTIME)),
		refuse(unix.EPERM, "clone unshare setns",
			"in another namespace names would mean something else to the broker"),
		answer(unix.ENOSYS, "clone3", "hides its flags from the filter; callers fall back to clone"),
		broker("execve execveat", "the rules apply again to each program, and the log lists it"),

		allow("prlimit64", "only reads").when(isNull(2)),
		allow("prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler",
			"aims at the caller").when(is(0, 0)),
		allow("setpriority", "aims at the caller").when(is(0, unix.PRIO_PROCESS), is(1, 0)),
		allow("ioprio_set", "aims at the caller").when(is(0, ioprioWhoProcess), is(1, 0)),
		broker("kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal prlimit64 "+
			"sched_setaffinity sched_setattr sched_setparam sched_setscheduler setpriority ioprio_set",
			"may aim only at this workspace's commands"),

		allow("shmdt", "a process's own memory"),
		broker("shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl",
			"System V objects are shared with the outside: a command reaches only this workspace's"),
	}
}

// traceRows let debuggers work. A request that is on neither list fails as on a kernel without it.
func traceRows() []Row {
	// Those of amd64 alone; arm64 does not know these numbers.
	const getRegs, setRegs, getFPRegs, setFPRegs, getThreadArea, setThreadArea, archPrctl = 12, 13, 14, 15, 25, 26, 30
	onRequests := func(row Row, requests ...uint64) (rows []Row) {
		for _, request := range requests {
			rows = append(rows, row.when(Condition{0, 1<<64 - 1, request}))
		}
		return rows
	}
	return slices.Concat(
		onRequests(allow("ptrace", "acts on a process that the caller traces already"),
			unix.PTRACE_PEEKTEXT, unix.PTRACE_PEEKDATA, unix.PTRACE_PEEKUSR, unix.PTRACE_POKETEXT,
			unix.PTRACE_POKEDATA, unix.PTRACE_POKEUSR, unix.PTRACE_CONT, unix.PTRACE_KILL, unix.PTRACE_SINGLESTEP,
			unix.PTRACE_DETACH, unix.PTRACE_SYSCALL, unix.PTRACE_SETOPTIONS, unix.PTRACE_GETEVENTMSG,
			unix.PTRACE_GETSIGINFO, unix.PTRACE_SETSIGINFO, unix.PTRACE_GETREGSET, unix.PTRACE_SETREGSET,
			unix.PTRACE_INTERRUPT, unix.PTRACE_LISTEN, unix.PTRACE_PEEKSIGINFO, unix.PTRACE_GETSIGMASK,
			unix.PTRACE_SETSIGMASK, unix.PTRACE_GET_SYSCALL_INFO,
			getRegs, setRegs, getFPRegs, setFPRegs, getThreadArea, setThreadArea, archPrctl),
		onRequests(broker("ptrace", "may trace only the processes of this sandbox"),
			unix.PTRACE_TRACEME, unix.PTRACE_ATTACH, unix.PTRACE_SEIZE),
		[]Row{
			refuse(unix.EIO, "ptrace", "not on the list"),
			broker("process_vm_readv process_vm_writev", "may reach only the processes of this sandbox"),
		},
	)
}

func refusedRows() []Row {
	return []Row{
		refuse(unix.EPERM, "process_madvise process_mrelease pidfd_getfd kcmp", "reaches into another process"),
		refuse(unix.EPERM, "mount umount2 pivot_root chroot open_tree open_tree_attr move_mount fsopen fsconfig "+
			"fsmount fspick mount_setattr",
			"would change what paths mean"),
		refuse(unix.EPERM, "open_by_handle_at fanotify_init fanotify_mark", "opens files without a path"),
		refuse(unix.EPERM, "add_key request_key keyctl", "keyrings hold the user's credentials"),
		refuse(unix.EPERM, "bpf perf_event_open userfaultfd modify_ldt syslog", "reaches into the kernel"),
		refuse(unix.EPERM, "reboot kexec_load kexec_file_load init_module finit_module delete_module swapon "+
			"swapoff acct quotactl quotactl_fd settimeofday clock_settime sethostname "+
			"setdomainname iopl ioperm vhangup",
			"administers the machine"),
		refuse(unix.ENOSYS, "mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr",
			"message queues are shared with the outside"),
		refuse(unix.ENOSYS, "memfd_secret migrate_pages move_pages statmount listmount listns lsm_get_self_attr "+
			"lsm_set_self_attr lsm_list_modules",
			"optional, and programs do without"),
		refuse(unix.ENOSYS, "uselib ustat sysfs _sysctl create_module get_kernel_syms query_module nfsservctl "+
			"getpmsg putpmsg afs_syscall tuxcall security vserver lookup_dcookie epoll_ctl_old "+
			"epoll_wait_old",
			"obsolete"),
	}
}
