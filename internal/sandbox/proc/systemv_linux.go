package proc

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/wire"
)

// IPCObject is a System V object.
type IPCObject struct {
	Family string // shm, sem or msg
	ID     int
}

// ipcClaim is the record, in the state directory, that a command on this workspace made an object.
type ipcClaim struct {
	Identity string
	Grants   Grants
}

// statAny holds each family's command that describes an object whatever its mode.
var statAny = map[string]uintptr{"shm": 15, "sem": 20, "msg": 13}

// ipcDescription has room for a struct shmid_ds, semid_ds or msqid_ds.
type ipcDescription [32]uint64

// control makes the ctl call of the object's family.
func (o IPCObject) control(command uintptr) (result int, description *ipcDescription, err error) {
	description = new(ipcDescription)
	var returned uintptr
	var errno unix.Errno
	id := uintptr(o.ID)
	switch o.Family {
	case "shm":
		returned, _, errno = unix.Syscall(unix.SYS_SHMCTL, id, command, uintptr(unsafe.Pointer(description)))
	case "sem":
		returned, _, errno = unix.Syscall6(unix.SYS_SEMCTL, id, 0, command, uintptr(unsafe.Pointer(description)), 0, 0)
	default:
		returned, _, errno = unix.Syscall(unix.SYS_MSGCTL, id, command, uintptr(unsafe.Pointer(description)))
	}
	if errno != 0 {
		return 0, nil, errno
	}
	return int(returned), description, nil
}

// identity tells an object from a later one with its id, as far as the kernel keeps anything fixed.
func (o IPCObject) identity() (string, error) {
	// The kernel reads only the id's slot in its table, and answers with the id of the object that is there now.
	found, description, err := o.control(statAny[o.Family])
	if err != nil {
		return "", err
	}
	if found != o.ID {
		return "", unix.EINVAL
	}
	segment := (*unix.SysvShmDesc)(unsafe.Pointer(description)) // all three begin with its Perm
	if o.Family == "shm" {
		// Not its key, which it loses when it is marked for removal.
		return fmt.Sprint(ipcEpoch(), segment.Perm.Cuid, segment.Cpid, segment.Segsz), nil
	}
	return fmt.Sprint(ipcEpoch(), segment.Perm.Cuid, segment.Perm.Key), nil
}

// ipcEpoch changes when ids start afresh: at a boot, or in another container.
var ipcEpoch = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	first, _ := Stat(1)
	return fmt.Sprintf("%s %s %d ", strings.TrimSpace(string(boot)), ipcNamespace(), first.Started)
})

var ipcNamespace = sync.OnceValue(func() string { return Link(os.Getpid(), "ns/ipc") })

// ipcClaimsDir is this namespace's, since containers that share the state have the same ids for other objects.
func (r *Registry) ipcClaimsDir() string { return r.stateDir + "/ipc/" + ipcNamespace() }

func (r *Registry) ipcClaimPath(o IPCObject) string {
	return fmt.Sprintf("%s/%s %d", r.ipcClaimsDir(), o.Family, o.ID)
}

// ClaimIPC records that a command of this sandbox has made an object.
// If it cannot, it removes the object, which no command could then use or remove.
func (r *Registry) ClaimIPC(o IPCObject) error {
	r.claimedIPC.Store(true)
	identity, err := o.identity()
	if err == nil {
		err = os.MkdirAll(r.ipcClaimsDir(), 0o700)
	}
	if err == nil {
		err = os.WriteFile(r.ipcClaimPath(o), wire.Encode(&ipcClaim{identity, r.grants}), 0o600)
	}
	if err != nil {
		_, _, _ = o.control(unix.IPC_RMID)
	}
	return err
}

// DisclaimIPC drops the record of an object that is about to be removed: another program's private one would
// have the same identity once it got the id. A segment lasts while it is attached, and names its maker.
func (r *Registry) DisclaimIPC(o IPCObject) {
	if o.Family != "shm" {
		_ = os.Remove(r.ipcClaimPath(o))
	}
}

// ReachesIPC reports whether an object was made by a sandbox in reach of this one.
// The error is the kernel's, for an object that is gone or is another account's.
func (r *Registry) ReachesIPC(o IPCObject) (bool, error) {
	identity, err := o.identity()
	if err != nil {
		return false, err
	}
	var claim ipcClaim
	recorded, err := os.ReadFile(r.ipcClaimPath(o))
	isClaimed := err == nil && wire.Decode(recorded, &claim) == nil && claim.Identity == identity
	if isClaimed && r.grants.Covers(claim.Grants) {
		return true, nil
	}
	_, _, err = o.control(unix.IPC_STAT)
	return false, err
}

// forgetRemovedIPC drops the claims on objects that have gone.
func (r *Registry) forgetRemovedIPC() {
	claims, _ := os.ReadDir(r.ipcClaimsDir())
	for _, claim := range claims {
		var o IPCObject
		if _, err := fmt.Sscan(claim.Name(), &o.Family, &o.ID); err != nil {
			continue
		}
		if _, err := o.identity(); errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EIDRM) {
			_ = os.Remove(r.ipcClaimPath(o))
		}
	}
}
