package seccomp

import "golang.org/x/sys/unix"

const namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// ioprioWhoProcess is IOPRIO_WHO_PROCESS.
const ioprioWhoProcess = 1

func processRows() []Row {
	return []Row{
		{Names: "brk mmap mremap munmap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall mseal remap_file_pages membarrier " +
			"pkey_alloc pkey_free pkey_mprotect mbind get_mempolicy set_mempolicy set_mempolicy_home_node map_shadow_stack",
			Reason: "a process's own memory"},
		{Names: "futex futex_waitv futex_wake futex_wait futex_requeue set_robust_list get_robust_list set_tid_address rseq rseq_slice_yield " +
			"arch_prctl set_thread_area get_thread_area personality sched_yield restart_syscall uretprobe uprobe",
			Reason: "a process's own threads"},
		{Names: "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend sigaltstack pause alarm getitimer setitimer " +
			"timer_create timer_settime timer_gettime timer_getoverrun timer_delete nanosleep clock_nanosleep",
			Reason: "a process's own signals and timers"},
		{Names: "time gettimeofday clock_gettime clock_getres times uname sysinfo getcpu getrandom getrusage getrlimit getpid getppid gettid " +
			"getuid geteuid getresuid getgid getegid getresgid getgroups capget getpgid getpgrp getsid getpriority ioprio_get " +
			"sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min sched_rr_get_interval",
			Reason: "reads what ps would show"},
		{Names: "setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups capset adjtimex clock_adjtime",
			Reason: "without capabilities these gain nothing"},
		{Names: "landlock_create_ruleset landlock_add_rule landlock_restrict_self setrlimit", Reason: "only takes away"},
		{Names: "fork vfork exit exit_group wait4 waitid setsid setpgid pidfd_open", Reason: "children inherit the sandbox"},

		{Names: "clone", When: when(hasNone(0, namespaceFlags)), Reason: "children inherit the sandbox"},
		{Names: "unshare", When: when(hasNone(0, namespaceFlags|unix.CLONE_NEWTIME)), Reason: "a process's own tables"},
		{Names: "clone unshare setns", Action: Refuse, Errno: unix.EPERM, Reason: "in another namespace names would mean something else to the broker"},
		{Names: "clone3", Action: Answer, Errno: unix.ENOSYS, Reason: "hides its flags from the filter; callers fall back to clone"},
		{Names: "execve execveat", Action: Broker, Reason: "the rules apply again to each program, and the log lists it"},

		{Names: "kill tkill", When: when(is(1, 0)), Reason: "only asks whether a process exists"},
		{Names: "prlimit64", When: when(isNull(2)), Reason: "only reads"},
		{Names: "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler", When: when(is(0, 0)), Reason: "aims at the caller"},
		{Names: "setpriority", When: when(is(0, unix.PRIO_PROCESS), is(1, 0)), Reason: "aims at the caller"},
		{Names: "ioprio_set", When: when(is(0, ioprioWhoProcess), is(1, 0)), Reason: "aims at the caller"},
		{Names: "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal prlimit64 " +
			"sched_setaffinity sched_setattr sched_setparam sched_setscheduler setpriority ioprio_set",
			Action: Broker, Reason: "may aim only at this workspace's commands"},

		{Names: "shmdt", Reason: "a process's own memory"},
		{Names: "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl",
			Action: Broker, Reason: "System V objects are shared with the outside: a command reaches only those it made"},
	}
}

func refusedRows() []Row {
	return []Row{
		{Names: "ptrace process_vm_readv process_vm_writev process_madvise process_mrelease pidfd_getfd kcmp",
			Action: Refuse, Errno: unix.EPERM, Reason: "reaches into another process"},
		{Names: "mount umount2 pivot_root chroot open_tree open_tree_attr move_mount fsopen fsconfig fsmount fspick mount_setattr",
			Action: Refuse, Errno: unix.EPERM, Reason: "would change what paths mean"},
		{Names: "open_by_handle_at fanotify_init fanotify_mark", Action: Refuse, Errno: unix.EPERM, Reason: "opens files without a path"},
		{Names: "add_key request_key keyctl", Action: Refuse, Errno: unix.EPERM, Reason: "keyrings hold the user's credentials"},
		{Names: "bpf perf_event_open userfaultfd modify_ldt syslog", Action: Refuse, Errno: unix.EPERM, Reason: "reaches into the kernel"},
		{Names: "reboot kexec_load kexec_file_load init_module finit_module delete_module swapon swapoff acct quotactl quotactl_fd " +
			"settimeofday clock_settime sethostname setdomainname iopl ioperm vhangup",
			Action: Refuse, Errno: unix.EPERM, Reason: "administers the machine"},
		{Names: "mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr",
			Action: Refuse, Errno: unix.ENOSYS, Reason: "message queues are shared with the outside"},
		{Names: "memfd_secret migrate_pages move_pages statmount listmount listns lsm_get_self_attr lsm_set_self_attr lsm_list_modules",
			Action: Refuse, Errno: unix.ENOSYS, Reason: "optional, and programs do without"},
		{Names: "uselib ustat sysfs _sysctl create_module get_kernel_syms query_module nfsservctl getpmsg putpmsg afs_syscall tuxcall security " +
			"vserver lookup_dcookie epoll_ctl_old epoll_wait_old",
			Action: Refuse, Errno: unix.ENOSYS, Reason: "obsolete"},
	}
}
