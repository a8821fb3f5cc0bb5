package broker

import (
	"strconv"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/seccomp"
)

const ipcInfo, ipc64 = 3, 0x100

// byIndex finds the commands of the *ctl calls that take an index into the
// kernel's table, not an id, and so would show other programs' objects.
func byIndex(family string, command int) bool {
	const shmStat, semStat, msgStat = 13, 18, 11 // the first such command of each family
	command &^= ipc64
	switch family {
	case "shm":
		return command == ipcInfo || command >= shmStat
	case "sem":
		return command == ipcInfo || command >= semStat
	}
	return command == ipcInfo || command >= msgStat
}

// systemV serves the calls on shared memory, semaphores and message queues. Their
// ids are the whole machine's, so a command could attach to another program's.
func (r *request) systemV() error {
	name := seccomp.Name(r.Nr)
	family, verb := name[:3], name[3:]
	r.broker.ipc.Lock()
	defer r.broker.ipc.Unlock()
	command := r.Int(1)
	if family == "sem" {
		command = r.Int(2)
	}
	switch {
	case verb == "get":
		return r.getSystemV(family)
	case verb == "ctl" && byIndex(family, command):
		return unix.EINVAL
	}
	object := proc.IPCObject{Family: family, ID: r.Int(0)}
	// PostgreSQL takes EACCES to mean that no server of this account uses the segment, and would start a second.
	if err := r.reachSystemV(name, object, unix.EPERM); err != nil {
		return err
	}
	if verb == "ctl" && command&^ipc64 == unix.IPC_RMID {
		r.broker.Registry.DisclaimIPC(object)
	}
	return errContinue
}

// getSystemV creates exclusively first, to learn whether the object is new.
func (r *request) getSystemV(family string) error {
	args, flagsAt := r.Args, 2
	if family == "msg" {
		flagsAt = 1
	}
	get := func(extra uint64) (int, unix.Errno) {
		args[flagsAt] = r.Args[flagsAt] | extra
		id, _, errno := unix.Syscall(uintptr(r.Nr), uintptr(args[0]), uintptr(args[1]), uintptr(args[2]))
		return int(id), errno
	}
	id, errno := get(unix.IPC_EXCL)
	isNew := errno == 0 && (r.Int(0) == unix.IPC_PRIVATE || r.Int(flagsAt)&unix.IPC_CREAT != 0)
	if errno == unix.EEXIST {
		id, errno = get(0)
	}
	if errno != 0 {
		return errno
	}
	object := proc.IPCObject{Family: family, ID: id}
	r.result = id
	if !isNew {
		return r.reachSystemV(family+"get", object, unix.EACCES)
	}
	return r.broker.Registry.ClaimIPC(object)
}

// reachSystemV fails with refusal unless the object is this sandbox's, or that of one in its reach.
func (r *request) reachSystemV(name string, object proc.IPCObject, refusal unix.Errno) error {
	if reached, err := r.broker.Registry.ReachesIPC(object); reached || err != nil {
		return err
	}
	r.refuse(rules.Finding{
		Rule: rules.Syscall, Op: "syscall", Target: name,
		What: name + ": System V object " + strconv.Itoa(object.ID) + " was not made by this workspace's commands",
		Hint: "make an object of your own",
	})
	return refusal
}
