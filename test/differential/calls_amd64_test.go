package differential

import "golang.org/x/sys/unix"

// legacyPrototypes are the calls from before the *at family.
func legacyPrototypes() []prototype {
	return []prototype{
		{"open", unix.SYS_OPEN, []kind{followed, openFlags, fileMode}, 4, descriptor},
		{"creat", unix.SYS_CREAT, []kind{newName, fileMode}, 1, descriptor},
		{"mkdir", unix.SYS_MKDIR, []kind{newName, fileMode}, 1, number},
		{"mknod", unix.SYS_MKNOD, []kind{newName, nodeMode, zero}, 1, number},
		{"rmdir", unix.SYS_RMDIR, []kind{oldName}, 1, number},
		{"unlink", unix.SYS_UNLINK, []kind{oldName}, 1, number},
		{"rename", unix.SYS_RENAME, []kind{oldName, newName}, 2, number},
		{"link", unix.SYS_LINK, []kind{oldName, newName}, 1, number},
		{"symlink", unix.SYS_SYMLINK, []kind{linkText, newName}, 1, number},
		{"chmod", unix.SYS_CHMOD, []kind{followed, fileMode}, 1, number},
		{"chown", unix.SYS_CHOWN, []kind{followed, owner, owner}, 1, number},
		{"lchown", unix.SYS_LCHOWN, []kind{oldName, owner, owner}, 1, number},
		{"utime", unix.SYS_UTIME, []kind{followed, times}, 1, number},
		{"utimes", unix.SYS_UTIMES, []kind{followed, times}, 1, number},
		{"futimesat", unix.SYS_FUTIMESAT, []kind{dirFD, followed, times}, 1, number},
	}
}
