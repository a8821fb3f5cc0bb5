package workspace

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// FileRuleset takes the place of the command's ruleset where the filter lets opens for reading
// pass. It has no rule for any directory, so a file that was not judged cannot be read.
type FileRuleset struct {
	*Ruleset
	fd uintptr
}

// NewFileRuleset returns a ruleset that allows nothing.
func NewFileRuleset() (*FileRuleset, error) {
	ruleset, err := newRuleset(true)
	if err != nil {
		return nil, err
	}
	return &FileRuleset{ruleset, ruleset.Fd()}, nil
}

// Allow lets the command read a regular file that Decide has allowed, or execute it too.
func (r *FileRuleset) Allow(e *Entry, execute bool) error {
	if e.Type() != unix.S_IFREG {
		return unix.EINVAL // a directory's rule would hold for all that is, or comes to be, below it
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: unix.LANDLOCK_ACCESS_FS_READ_FILE, Parent_fd: int32(e.FD)}
	if execute {
		rule.Allowed_access = readRights
	}
	_, _, errno := unix.RawSyscall6(unix.SYS_LANDLOCK_ADD_RULE,
		r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// IsAt reports whether the kernel's path for an open directory is realPath, at this instant.
func IsAt(dir int, realPath string) bool {
	found, err := pathOf(dir)
	return err == nil && found == realPath
}

// KeepsFileRules reports whether the file system of fd has lasting inodes, to which Landlock ties
// its rules. Those of a network or a virtual machine's host need not, and /proc has none.
func KeepsFileRules(fd int) bool {
	const zfs = 0x2fc12fc1
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return false
	}
	switch fs.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.SQUASHFS_MAGIC, zfs:
		return true
	}
	return false
}

// IsSystemFile reports whether a path lies among the system's files or the toolchains, which no command changes.
func (p *Policy) IsSystemFile(realPath string) bool {
	where, _ := p.areaOf(realPath)
	return where == system || where == toolchain
}
