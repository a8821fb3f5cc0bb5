package seccomp

import "golang.org/x/sys/unix"

// tmpfileBit is what O_TMPFILE adds to O_DIRECTORY.
const tmpfileBit = 0x400000

func fileRows(arch Arch) []Row {
	listing := func(arg uint) Condition {
		return Condition{arg, arch.directory | tmpfileBit | unix.O_CREAT, arch.directory}
	}
	return []Row{
		allow("read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice "+
			"tee vmsplice copy_file_range ftruncate fallocate fadvise64 readahead cachestat flock fsync "+
			"fdatasync sync syncfs sync_file_range io_setup io_destroy io_submit io_cancel io_getevents "+
			"io_pgetevents",
			"bounded by the mode of a descriptor, which was judged when it was opened"),
		allow("close close_range dup dup2 dup3 pipe pipe2 memfd_create eventfd eventfd2 signalfd signalfd4 "+
			"timerfd_create timerfd_settime timerfd_gettime poll ppoll select pselect6 epoll_create "+
			"epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2",
			"a process's own descriptors"),
		allow("stat lstat fstat newfstatat statx statfs fstatfs readlink readlinkat getdents getdents64 getcwd "+
			"chdir fchdir umask getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr inotify_init "+
			"inotify_init1 inotify_add_watch inotify_rm_watch",
			"names and sizes are visible"),

		allow("openat", "gives no contents").when(hasAll(2, unix.O_PATH)),
		allow("open", "gives no contents").when(hasAll(1, unix.O_PATH)),
		allow("openat", "gives only names").when(listing(2)),
		allow("open", "gives only names").when(listing(1)),
		broker("open openat creat", "the path policy applies to the real object"),

		allow("access", "tells no more than stat").when(hasNone(1, unix.R_OK|unix.W_OK)),
		allow("faccessat faccessat2", "tells no more than stat").when(hasNone(2, unix.R_OK|unix.W_OK)),
		broker("access faccessat faccessat2", "the broker does the opening, so it knows whether that will work"),

		broker("mkdir mkdirat mknod mknodat symlink symlinkat link linkat rename renameat renameat2 unlink "+
			"unlinkat rmdir",
			"names decide what is secret or protected"),
		broker("chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utime utimes futimesat utimensat "+
			"truncate setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr",
			"Landlock does not cover these changes"),

		answer(unix.ENOSYS, "openat2", "hides its flags from the filter; callers fall back to openat"),
		answer(unix.ENOSYS, "io_uring_setup io_uring_enter io_uring_register",
			"would run operations past the filter"),
		answer(unix.ENOSYS, "setxattrat getxattrat listxattrat removexattrat file_getattr file_setattr",
			"newer forms of calls that have older ones"),
		answer(unix.EOPNOTSUPP, "name_to_handle_at", "handles go round paths"),
	}
}
