package broker

import (
	"cmp"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/rules"
	"lena-exec/workspace"
)

// locked resolves t and runs change, while no command of this workspace can change any name.
func (r *request) locked(t target, how workspace.Lookup, change func(*workspace.Entry) error) error {
	name, err := r.path(t.address)
	if err != nil {
		return err
	}
	return r.lockedName(t.dir, name, how, change)
}

func (r *request) lockedName(dir int, name string, how workspace.Lookup, change func(*workspace.Entry) error) error {
	unlock, err := r.lockNames()
	if err != nil {
		return err
	}
	defer unlock()
	e, err := r.locateName(dir, name, how|workspace.Vacancy)
	if err != nil {
		return err
	}
	defer e.Close()
	return change(e)
}

// arrived notes that something new is at the place e.
func (b *Broker) arrived(e *workspace.Entry) error {
	if e.Exists() {
		b.Tally.Changed(e.Path)
	} else {
		b.Tally.Created(e.Path)
	}
	claimed, err := b.Paths.Claim(e)
	if claimed {
		b.claimed.Store(true)
	}
	return err
}

// makeAt judges a new object at the place e, and then has it made.
func (r *request) makeAt(e *workspace.Entry, op string, fileType uint32, alias bool, act func() error) error {
	switch {
	case e.Exists():
		return unix.EEXIST
	case e.TooLong(), fileType != unix.S_IFDIR && strings.HasSuffix(e.Name, "/"):
		return e.Absence()
	}
	if denial := r.broker.Paths.JudgeArrival(e, fileType, alias); denial != nil {
		return r.deny(op, denial)
	}
	if err := r.stillWaiting(); err != nil {
		return err
	}
	if err := act(); err != nil {
		return err
	}
	return r.broker.arrived(e)
}

func (r *request) mkdir(t target, mode uint32) error {
	return r.locked(t, 0, func(e *workspace.Entry) error {
		return r.makeAt(
			e,
			"create",
			unix.S_IFDIR,
			false,
			func() error { return unix.Mkdirat(e.Dir, e.Name, r.masked(mode, e.Dir)) },
		)
	})
}

func (r *request) mknod(t target, mode uint32) error {
	fileType := mode & unix.S_IFMT
	switch fileType {
	case 0:
		fileType = unix.S_IFREG
	case unix.S_IFREG, unix.S_IFIFO, unix.S_IFSOCK, unix.S_IFCHR, unix.S_IFBLK:
	case unix.S_IFDIR:
		return unix.EPERM
	default:
		return unix.EINVAL
	}
	return r.locked(t, 0, func(e *workspace.Entry) error {
		return r.makeAt(e, "create", fileType, false, func() error {
			if err := r.checkMode(e, mode); err != nil {
				return err
			}
			return unix.Mknodat(e.Dir, e.Name, fileType|r.masked(mode, e.Dir), 0)
		})
	})
}

// checkMode refuses a file that would run with its owner's rights outside.
func (r *request) checkMode(e *workspace.Entry, mode uint32) error {
	const setgidProgram = unix.S_ISGID | unix.S_IXGRP
	if e.IsDir() || (mode&unix.S_ISUID == 0 && mode&setgidProgram != setgidProgram) {
		return nil
	}
	r.refuse(
		"chmod",
		e.Path,
		rules.Privileged,
		"making "+e.Path+" setuid or setgid",
		"use a plain mode such as 755",
		false,
	)
	return unix.EPERM
}

func (r *request) symlink(textAddress uint64, t target) error {
	text, err := r.path(textAddress)
	if err != nil {
		return err
	} else if text == "" {
		return unix.ENOENT
	}
	return r.locked(t, 0, func(e *workspace.Entry) error {
		return r.makeAt(e, "create", unix.S_IFLNK, true, func() error { return unix.Symlinkat(text, e.Dir, e.Name) })
	})
}

func (r *request) link(from, to target, flags int) error {
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	lookup := flags & unix.AT_EMPTY_PATH
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		lookup |= unix.AT_SYMLINK_NOFOLLOW
	}
	paths := r.broker.Paths
	unlock, err := r.lockNames()
	if err != nil {
		return err
	}
	defer unlock()
	source, err := r.at(from, lookup)()
	if err != nil {
		return err
	}
	defer source.Close()
	e, err := r.locate(to, workspace.Vacancy)
	if err != nil {
		return err
	}
	defer e.Close()
	fileType := source.Type()
	if source.IsDir() {
		fileType = unix.S_IFREG // the kernel refuses, after its other checks
	}
	return r.makeAt(e, "link", fileType, source.Stat.Nlink > 0, func() error {
		if err := r.permit("link", workspace.Read, source); err != nil {
			return err
		}
		// The new name would be a way to change it. Tools answer EXDEV by copying.
		if denial := paths.Decide(workspace.Process, workspace.Write, source); denial != nil {
			denial.Probe = denial.Rule == workspace.RuleWithin
			_ = r.deny("link", denial)
			return unix.EXDEV
		}
		return unix.Linkat(here, source.Handle(), e.Dir, e.Name, unix.AT_SYMLINK_FOLLOW)
	})
}

func isDots(e *workspace.Entry) bool {
	name := strings.TrimSuffix(e.Name, "/")
	return name == "." || name == ".."
}

func hasEntries(dir *workspace.Entry) bool {
	listing, err := os.Open(dir.Handle())
	if err != nil {
		return false
	}
	defer listing.Close()
	names, _ := listing.Readdirnames(1)
	return len(names) > 0
}

func mayChangeNames(dir int) error {
	return unix.Faccessat2(dir, "", unix.W_OK|unix.X_OK, unix.AT_EMPTY_PATH|unix.AT_EACCESS)
}

func (r *request) unlink(t target, flags int) error {
	if flags&^unix.AT_REMOVEDIR != 0 {
		return unix.EINVAL
	}
	return r.locked(t, 0, func(e *workspace.Entry) error {
		switch {
		case !e.Exists():
			return e.Absence()
		case e.IsDir() && flags == 0 && (isDots(e) || strings.HasSuffix(e.Name, "/")):
			return unix.EISDIR
		case e.IsDir() && flags == 0:
			return cmp.Or[error](mayChangeNames(e.Dir), unix.EISDIR)
		case !e.IsDir() && flags != 0:
			return cmp.Or[error](mayChangeNames(e.Dir), unix.ENOTDIR)
		case isDots(e): // the kernel refuses, with an errno for each case
		default:
			if err := r.permit("delete", workspace.Remove, e); err != nil {
				if e.IsDir() && hasEntries(e) {
					r.refusals = nil // git tries to remove each parent of a file that it has deleted
					return unix.ENOTEMPTY
				}
				return err
			}
		}
		if err := unix.Unlinkat(e.Dir, e.Name, flags); err != nil {
			return err
		}
		r.broker.Paths.Release(e)
		r.broker.Tally.Deleted(e.Path)
		return nil
	})
}

func (r *request) rename(from, to target, flags uint) error {
	if flags != 0 && flags != unix.RENAME_NOREPLACE && flags != unix.RENAME_EXCHANGE {
		return unix.EINVAL
	}
	return r.locked(from, 0, func(source *workspace.Entry) error {
		e, err := r.locate(to, workspace.Vacancy)
		if err != nil {
			return err
		}
		defer e.Close()
		switch {
		case isDots(source) || (isDots(e) && flags != unix.RENAME_NOREPLACE):
			return unix.EBUSY
		case isDots(e):
			return unix.EEXIST
		case !source.Exists():
			return source.Absence()
		case e.TooLong(), flags == unix.RENAME_EXCHANGE && !e.Exists():
			return e.Absence()
		case flags == unix.RENAME_NOREPLACE && e.Exists():
			return unix.EEXIST
		}
		return r.move(source, e, flags)
	})
}

func (r *request) move(source, e *workspace.Entry, flags uint) error {
	b := r.broker
	denial := b.Paths.JudgeMove(source, e)
	if denial == nil && flags == unix.RENAME_EXCHANGE {
		denial = b.Paths.JudgeMove(e, source)
	}
	if err := r.stillWaiting(); err != nil {
		return err
	}
	var err error
	switch {
	case denial == nil:
		err = unix.Renameat2(source.Dir, source.Name, e.Dir, e.Name, flags)
	case denial.ByContent && flags != unix.RENAME_EXCHANGE:
		if denial, err = b.replaceByContent(e, source); denial != nil {
			return r.deny("write", denial)
		} else if err == nil {
			err = unix.Unlinkat(source.Dir, source.Name, 0)
		}
	case denial.Probe && source.IsDir() && denial.Rule == workspace.RuleProtected:
		_ = r.deny("rename", denial)
		return unix.EXDEV // mv then copies, and each file is judged
	default:
		return r.deny("rename", denial)
	}
	if err != nil || (e.Exists() && e.Stat.Ino == source.Stat.Ino) {
		return err
	}
	b.Paths.Release(source)
	b.Paths.Release(e)
	if flags != unix.RENAME_EXCHANGE {
		b.Tally.Deleted(source.Path)
	} else if err := b.arrived(source); err != nil {
		return err
	}
	return b.arrived(e)
}
