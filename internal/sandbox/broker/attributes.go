package broker

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// alter finds an object, and makes the change c to its attributes if the policy allows.
func (r *request) alter(op string, find finder, c *Change) error {
	e, err := find()
	if err != nil {
		return err
	}
	defer e.Close()
	if named := r.broker.realFileOf(e); named != nil {
		defer named.Close()
		e = named
	}
	if !e.Named() && r.broker.streamOf(e) != nil {
		return unix.EPERM // the caller's pipe or socket is not the command's to change
	}
	err = r.permit(op, workspace.Alter, e)
	if err != nil && r.retractIfReviewable(workspace.Alter, e) {
		return r.alterProtected(op, e, c)
	}
	if err == nil && c.Kind == SetMode {
		err = r.checkNewMode(e, c.mode)
	}
	if changesMode := c.Kind == SetMode && c.mode&0o7777 != e.Stat.Mode&0o7777; err == nil && changesMode {
		err = r.detachFromStore(e)
	}
	if err != nil {
		return err
	}
	c.Entry = e
	setsGroupID := c.Kind == SetMode && c.mode&unix.S_ISGID != 0
	if !e.IsDir() && (setsGroupID || letsGroupRun(c)) {
		return r.applyUnlessSetgidProgram(c)
	}
	return r.apply(c)
}

// applyUnlessSetgidProgram keeps a setgid program from being made in two steps: the
// bit by chmod, and the right to run by an ACL. The lock keeps the steps apart.
func (r *request) applyUnlessSetgidProgram(c *Change) error {
	unlock, err := r.lockNames()
	if err != nil {
		return err
	}
	defer unlock()
	if c.Kind == SetAttribute {
		var now unix.Stat_t
		if err := unix.Fstat(c.Entry.FD, &now); err != nil {
			return err
		}
		if err := r.refuseSetID(c.Entry, now.Mode&unix.S_ISGID|unix.S_IXGRP); err != nil {
			return err
		}
	}
	return r.apply(c)
}

// letsGroupRun reports whether c sets an ACL that may turn on the group's right to run the file.
func letsGroupRun(c *Change) bool {
	if c.Kind != SetAttribute || c.text != "system.posix_acl_access" {
		return false
	}
	const headerSize, entrySize, groupTag, maskTag, mayRun = 4, 8, 0x04, 0x10, 1
	for at := headerSize; at+entrySize <= len(c.content); at += entrySize {
		tag, rights := binary.LittleEndian.Uint16(c.content[at:]), binary.LittleEndian.Uint16(c.content[at+2:])
		if (tag == groupTag || tag == maskTag) && rights&mayRun != 0 {
			return true
		}
	}
	return false
}

func (r *request) checkNewMode(e *workspace.Entry, mode uint32) error {
	if e.Type() == unix.S_IFLNK {
		return unix.EOPNOTSUPP
	}
	return r.refuseSetID(e, mode)
}

func (r *request) chmod(find finder, mode uint32) error {
	return r.alter("chmod", find, &Change{Kind: SetMode, mode: mode})
}

func (r *request) chown(find finder, user, group int) error {
	return r.alter("chown", find, &Change{Kind: SetOwner, user: user, group: group})
}

// precision is the unit of a timestamp's second half, in nanoseconds.
type precision int64

const (
	seconds      precision = 0 // there is no second half
	microseconds precision = 1000
	nanoseconds  precision = 1
)

func (r *request) setTimes(find finder, address uint64, unit precision) error {
	times, err := r.readTimes(address, unit)
	if err != nil {
		return err
	}
	if times != nil && times[0].Nsec == unix.UTIME_OMIT && times[1].Nsec == unix.UTIME_OMIT {
		return nil // the kernel does not even look at the path
	}
	return r.alter("times", find, &Change{Kind: SetTimes, times: times})
}

// readTimes reads the pair of times of utime, utimes or utimensat. None means now.
func (r *request) readTimes(address uint64, unit precision) ([]unix.Timespec, error) {
	if address == 0 {
		return nil, nil
	}
	size := 16
	if unit == seconds {
		size = 8
	}
	raw := make([]byte, 2*size)
	if err := r.Read(address, raw); err != nil {
		return nil, err
	}
	times := make([]unix.Timespec, 2)
	for i := range times {
		times[i].Sec = int64(binary.NativeEndian.Uint64(raw[i*size:]))
		if unit == seconds {
			continue
		}
		fraction := int64(binary.NativeEndian.Uint64(raw[i*size+8:]))
		if unit == microseconds && (fraction < 0 || fraction >= 1e6) {
			return nil, unix.EINVAL
		}
		times[i].Nsec = fraction * int64(unit)
	}
	return times, nil
}

func (r *request) truncate(find finder, size int64) error {
	if size < 0 {
		return unix.EINVAL
	}
	e, err := find()
	if err != nil {
		return err
	}
	defer e.Close()
	if e.IsDir() {
		return unix.EISDIR
	}
	if err := r.permit("truncate", workspace.Write, e); err != nil {
		return err
	}
	// The kernel would apply the broker's limit on file size, not the command's.
	if limit := r.broker.FileSize; limit > 0 && size > limit && size > e.Stat.Size {
		return unix.EFBIG
	}
	if err := r.detachFromStore(e); err != nil {
		return err
	}
	return r.truncateKeepingOwn(e, size)
}

const maxAttributeName, maxAttributeValue = 255, 64 << 10

func (r *request) attributeName() (string, error) {
	name, err := r.String(r.Args[1], maxAttributeName+1)
	if errors.Is(err, unix.ENAMETOOLONG) || (err == nil && name == "") {
		return "", unix.ERANGE
	}
	return name, err
}

// setAttribute cannot set file capabilities: the supervisor has no CAP_SETFCAP.
func (r *request) setAttribute(find finder) error {
	if r.Int(4)&^(unix.XATTR_CREATE|unix.XATTR_REPLACE) != 0 {
		return unix.EINVAL
	}
	name, err := r.attributeName()
	if err != nil {
		return err
	} else if r.Args[3] > maxAttributeValue {
		return unix.E2BIG
	}
	value := make([]byte, r.Args[3])
	if err := r.Read(r.Args[2], value); err != nil {
		return err
	}
	return r.alter("xattr", find, &Change{Kind: SetAttribute, text: name, content: value, flags: r.Int(4)})
}

func (r *request) removeAttribute(find finder) error {
	name, err := r.attributeName()
	if err != nil {
		return err
	}
	return r.alter("xattr", find, &Change{Kind: RemoveAttribute, text: name})
}
