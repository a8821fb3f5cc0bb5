package differential

import "golang.org/x/sys/unix"

// kind says how an argument is chosen.
type kind uint8

const (
	dirFD    kind = iota // AT_FDCWD, or a descriptor
	fileFD               // a descriptor, which may be closed
	followed             // a path whose last link the call follows
	oldName              // a path that is best if it exists
	newName              // a path that is best if it does not
	linkText
	openFlags
	atFlags
	linkFlags
	unlinkFlags
	renameFlags
	fileMode
	nodeMode
	umaskBits
	accessBits
	lockBits
	owner
	length
	times // two timespecs, or two timevals
	attrName
	attrValue
	attrSize
	attrFlags
	text
	outBuffer
	outSize
	textSize
	zero
)

// prototype is a system call that the generator can make.
type prototype struct {
	name   string
	number uintptr
	args   []kind
	weight int
	result result
}

// result says what a successful call leaves to compare.
type result uint8

const (
	number result = iota
	descriptor
	bytesRead
)

// hasFchmodat2 is false before Linux 6.6. The broker answers that call on any kernel.
func hasFchmodat2() bool {
	_, _, errno := unix.Syscall6(unix.SYS_FCHMODAT2, 0, 0, 0, 0, 0, 0)
	return errno != unix.ENOSYS
}

func prototypes() []prototype {
	return append([]prototype{
		{"openat", unix.SYS_OPENAT, []kind{dirFD, followed, openFlags, fileMode}, 30, descriptor},
		{"mkdirat", unix.SYS_MKDIRAT, []kind{dirFD, newName, fileMode}, 5, number},
		{"mknodat", unix.SYS_MKNODAT, []kind{dirFD, newName, nodeMode, zero}, 2, number},
		{"symlinkat", unix.SYS_SYMLINKAT, []kind{linkText, dirFD, newName}, 7, number},
		{"linkat", unix.SYS_LINKAT, []kind{dirFD, followed, dirFD, newName, linkFlags}, 7, number},
		{"unlinkat", unix.SYS_UNLINKAT, []kind{dirFD, oldName, unlinkFlags}, 6, number},
		{"renameat", unix.SYS_RENAMEAT, []kind{dirFD, oldName, dirFD, newName}, 4, number},
		{"renameat2", unix.SYS_RENAMEAT2, []kind{dirFD, oldName, dirFD, oldName, renameFlags}, 6, number},
		{"fchmodat", unix.SYS_FCHMODAT, []kind{dirFD, followed, fileMode}, 3, number},
		{"fchmodat2", unix.SYS_FCHMODAT2, []kind{dirFD, followed, fileMode, atFlags}, 2, number},
		{"fchmod", unix.SYS_FCHMOD, []kind{fileFD, fileMode}, 2, number},
		{"fchownat", unix.SYS_FCHOWNAT, []kind{dirFD, followed, owner, owner, atFlags}, 2, number},
		{"fchown", unix.SYS_FCHOWN, []kind{fileFD, owner, owner}, 1, number},
		{"utimensat", unix.SYS_UTIMENSAT, []kind{dirFD, followed, times, atFlags}, 3, number},
		{"futimens", unix.SYS_UTIMENSAT, []kind{fileFD, zero, times, zero}, 1, number},
		{"truncate", unix.SYS_TRUNCATE, []kind{followed, length}, 3, number},
		{"ftruncate", unix.SYS_FTRUNCATE, []kind{fileFD, length}, 1, number},
		{"setxattr", unix.SYS_SETXATTR, []kind{followed, attrName, attrValue, attrSize, attrFlags}, 2, number},
		{"lsetxattr", unix.SYS_LSETXATTR, []kind{oldName, attrName, attrValue, attrSize, attrFlags}, 1, number},
		{"fsetxattr", unix.SYS_FSETXATTR, []kind{fileFD, attrName, attrValue, attrSize, attrFlags}, 1, number},
		{"removexattr", unix.SYS_REMOVEXATTR, []kind{followed, attrName}, 1, number},
		{"lremovexattr", unix.SYS_LREMOVEXATTR, []kind{oldName, attrName}, 1, number},
		{"fremovexattr", unix.SYS_FREMOVEXATTR, []kind{fileFD, attrName}, 1, number},
		{"getxattr", unix.SYS_GETXATTR, []kind{followed, attrName, outBuffer, outSize}, 1, number},
		{"faccessat", unix.SYS_FACCESSAT, []kind{dirFD, followed, accessBits}, 1, number},
		{"read", unix.SYS_READ, []kind{fileFD, outBuffer, outSize}, 3, bytesRead},
		{"write", unix.SYS_WRITE, []kind{fileFD, text, textSize}, 5, number},
		{"flock", unix.SYS_FLOCK, []kind{fileFD, lockBits}, 1, number},
		{"close", unix.SYS_CLOSE, []kind{fileFD}, 1, number},
		{"chdir", unix.SYS_CHDIR, []kind{followed}, 1, number},
		{"fchdir", unix.SYS_FCHDIR, []kind{fileFD}, 1, number},
		{"umask", unix.SYS_UMASK, []kind{umaskBits}, 1, number},
	}, legacyPrototypes()...)
}
