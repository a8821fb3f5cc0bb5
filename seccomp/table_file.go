package seccomp

import "golang.org/x/sys/unix"

// tmpfileBit is what O_TMPFILE adds to O_DIRECTORY.
const tmpfileBit = 0x400000

func fileRows(arch Arch) []Row {
	listing := func(arg uint) Condition {
		return Condition{arg, arch.directory | tmpfileBit | unix.O_CREAT, arch.directory}
	}
	return []Row{
		{Names: "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee vmsplice copy_file_range " +
			"ftruncate fallocate fadvise64 readahead cachestat flock fsync fdatasync sync syncfs sync_file_range " +
			"io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents",
			Reason: "bounded by the mode of a descriptor, which was judged when it was opened"},
		{Names: "close close_range dup dup2 dup3 pipe pipe2 memfd_create eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime " +
			"poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2",
			Reason: "a process's own descriptors"},
		{Names: "stat lstat fstat newfstatat statx statfs fstatfs readlink readlinkat getdents getdents64 getcwd chdir fchdir umask " +
			"getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr inotify_init inotify_init1 inotify_add_watch inotify_rm_watch",
			Reason: "names and sizes are visible"},

		{Names: "openat", When: when(hasAll(2, unix.O_PATH)), Reason: "gives no contents"},
		{Names: "open", When: when(hasAll(1, unix.O_PATH)), Reason: "gives no contents"},
		{Names: "openat", When: when(listing(2)), Reason: "gives only names"},
		{Names: "open", When: when(listing(1)), Reason: "gives only names"},
		{Names: "open openat creat", Action: Broker, Reason: "the path policy applies to the real object"},

		{Names: "access", When: when(hasNone(1, unix.W_OK)), Reason: "tells no more than stat"},
		{Names: "faccessat faccessat2", When: when(hasNone(2, unix.W_OK)), Reason: "tells no more than stat"},
		{Names: "access faccessat faccessat2", Action: Broker, Reason: "the broker does the writing, so it knows whether that will work"},

		{Names: "mkdir mkdirat mknod mknodat symlink symlinkat link linkat rename renameat renameat2 unlink unlinkat rmdir",
			Action: Broker, Reason: "names decide what is secret or protected"},
		{Names: "chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utime utimes futimesat utimensat truncate " +
			"setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr",
			Action: Broker, Reason: "Landlock does not cover these changes"},

		{Names: "openat2", Action: Answer, Errno: unix.ENOSYS, Reason: "hides its flags from the filter; callers fall back to openat"},
		{Names: "io_uring_setup io_uring_enter io_uring_register", Action: Answer, Errno: unix.ENOSYS, Reason: "would run operations past the filter"},
		{Names: "setxattrat getxattrat listxattrat removexattrat file_getattr file_setattr",
			Action: Answer, Errno: unix.ENOSYS, Reason: "newer forms of calls that have older ones"},
		{Names: "name_to_handle_at", Action: Answer, Errno: unix.EOPNOTSUPP, Reason: "handles go round paths"},
	}
}
