package seccomp

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Ioctls that x/sys does not name; they are the same on both architectures.
const (
	fionbio    = 0x5421
	fionclex   = 0x5450
	fioclex    = 0x5451
	fioasync   = 0x5452
	fiemap     = 0xc020660b
	fsGetXattr = 0x801c581f
)

// NestedRequest is the prctl option with which a lena-exec inside a sandbox
// asks for a connection to the supervisor. The kernel itself answers EINVAL.
const NestedRequest = 0x4c454e41

// controlRows covers the calls that multiplex many operations.
func controlRows() []Row {
	return slices.Concat(
		oneOf(allow("ioctl", "settings and job control of a terminal that the process holds"), 1,
			unix.TCGETS, unix.TCSETS, unix.TCSETSW, unix.TCSETSF, unix.TCGETS2, unix.TCSETS2, unix.TCSETSW2,
			unix.TCSETSF2, unix.TCSBRK, unix.TCXONC, unix.TCFLSH, unix.TIOCGWINSZ, unix.TIOCSWINSZ, unix.TIOCGPGRP,
			unix.TIOCSPGRP, unix.TIOCGSID, unix.TIOCSCTTY, unix.TIOCNOTTY, unix.TIOCGPTN, unix.TIOCSPTLCK,
			unix.TIOCPKT, unix.TIOCGETD, unix.TIOCOUTQ),
		oneOf(allow("ioctl", "state of a descriptor"), 1,
			unix.TIOCINQ, fionbio, fionclex, fioclex, unix.SIOCATMARK, fiemap, unix.FS_IOC_GETFLAGS, fsGetXattr),
		oneOf(allow("ioctl", "copies between descriptors that were opened for it"), 1,
			unix.FICLONE, unix.FICLONERANGE),
		oneOf(allow("ioctl", "reads the list of network interfaces"), 1,
			unix.SIOCGIFCONF, unix.SIOCGIFNAME, unix.SIOCGIFINDEX, unix.SIOCGIFFLAGS, unix.SIOCGIFMTU,
			unix.SIOCGIFHWADDR, unix.SIOCGIFTXQLEN),
		oneOf(brokerSocket("ioctl", "an imitated UDP socket cannot answer these"), 1,
			unix.SIOCGIFADDR, unix.SIOCGIFNETMASK, unix.SIOCGIFBRDADDR),
		oneOf(refuse(unix.EPERM, "ioctl", "types into or takes over the caller's terminal"), 1,
			unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCCONS, unix.TIOCSETD),
		oneOf(allow("fcntl", "a descriptor's own flags and locks"), 1,
			unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_GETLK,
			unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_GETLK, unix.F_OFD_SETLK, unix.F_OFD_SETLKW, unix.F_GETOWN,
			unix.F_GETOWN_EX, unix.F_GETSIG, unix.F_SETSIG, unix.F_GETLEASE, unix.F_NOTIFY, unix.F_GETPIPE_SZ,
			unix.F_SETPIPE_SZ, unix.F_ADD_SEALS, unix.F_GET_SEALS),
		oneOf(allow("prctl", "a process's own attributes"), 0,
			unix.PR_SET_PDEATHSIG, unix.PR_GET_PDEATHSIG, unix.PR_GET_DUMPABLE, unix.PR_GET_KEEPCAPS,
			unix.PR_SET_KEEPCAPS, unix.PR_SET_NAME, unix.PR_GET_NAME, unix.PR_GET_SECCOMP, unix.PR_SET_SECCOMP,
			unix.PR_CAPBSET_READ, unix.PR_CAPBSET_DROP, unix.PR_GET_SECUREBITS, unix.PR_SET_TIMERSLACK,
			unix.PR_GET_TIMERSLACK, unix.PR_SET_CHILD_SUBREAPER, unix.PR_GET_CHILD_SUBREAPER,
			unix.PR_SET_NO_NEW_PRIVS, unix.PR_GET_NO_NEW_PRIVS, unix.PR_SET_THP_DISABLE, unix.PR_GET_THP_DISABLE,
			unix.PR_CAP_AMBIENT, unix.PR_SET_VMA, unix.PR_GET_AUXV, unix.PR_SVE_GET_VL,
			unix.PR_SET_TAGGED_ADDR_CTRL, unix.PR_GET_TAGGED_ADDR_CTRL, unix.PR_SET_PTRACER),
		[]Row{
			broker("ioctl", "opens a terminal, which the command's own domain cannot").
				when(is(1, unix.TIOCGPTPEER)),
			answer(0, "ioctl", "on a terminal it would signal the caller's whole job; servers set it and do without").
				when(is(1, fioasync)),
			refuse(unix.ENOTTY, "ioctl", "not on the list"),

			allow("fcntl", "a descriptor's own flags").when(is(1, unix.F_SETFL), hasNone(2, unix.O_ASYNC)),
			broker("fcntl", "aims signals at a process").when(is(1, unix.F_SETOWN)),
			refuse(unix.EINVAL, "fcntl", "O_ASYNC and F_SETOWN_EX aim signals unseen; leases stall other programs"),

			answer(0, "prctl", "the broker must stay able to read a call's arguments").
				when(is(0, unix.PR_SET_DUMPABLE)),
			broker("prctl", "a nested lena-exec asks for its supervisor").when(is(0, NestedRequest)),
			refuse(unix.EINVAL, "prctl", "not on the list"),

			allow("seccomp", "more filters only take away").when(hasNone(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
			refuse(unix.EBUSY, "seccomp", "once the supervisor had gone, a new listener could answer in its place"),
		},
	)
}
