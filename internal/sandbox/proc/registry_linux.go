package proc

import (
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// Registry tells lena-exec's processes on one workspace from its commands. Each
// locks bytes of a shared file at an offset made of its pid, so the kernel
// keeps the list current however a process ends, and the file stays empty.
type Registry struct {
	fd       int
	stateDir string
	grants   Grants

	nestedGroups sync.Map
	lender       lender
	claimedIPC   atomic.Bool
}

// Each pid has these bytes. A lock on one is a mark.
const (
	partOfLenaExec = iota // the process is a supervisor, or serves a nested call
	sharesCommands        // other calls' commands may signal its descendants
	marks
)

// Join lists this process as part of lena-exec. With share, its descendants are
// in reach of the other calls that have all its grants; an entrypoint's agent is not.
func Join(stateDir string, share bool, grants ...uint32) (*Registry, error) {
	fd, err := unix.Open(stateDir+"/processes.lock", unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: stateDir + "/processes.lock", Err: err}
	}
	r, own := &Registry{fd: fd, stateDir: stateDir, grants: grants}, int64(os.Getpid())*marks
	if !share {
		return r, r.lock(own, 1)
	}
	if err := r.publishGrants(); err != nil {
		return r, err
	}
	return r, r.lock(own, marks)
}

// Leave removes what this process kept in the state directory for the time that it ran.
func (r *Registry) Leave() {
	r.stopLending()
	if r.claimedIPC.Load() {
		r.forgetRemovedIPC()
	}
}

func (r *Registry) lock(start, length int64) error {
	return unix.FcntlFlock(uintptr(r.fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: start, Len: length})
}

// lastingJobs is the byte, of no pid, that each supervisor with a long-running command or job locks.
const lastingJobs = 0

// MarkLasting tells later calls that there are processes which they may want to look at.
func (r *Registry) MarkLasting() { _ = r.lock(lastingJobs, 1) }

// HasLastingJobs reports whether another supervisor has said that.
func (r *Registry) HasLastingJobs() bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: lastingJobs, Len: 1}
	return unix.FcntlFlock(uintptr(r.fd), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

func (r *Registry) marked(pid, mark int) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(pid*marks + mark), Len: 1}
	err := unix.FcntlFlock(uintptr(r.fd), unix.F_GETLK, &lock)
	// The holder's pid differs if it is in another PID namespace.
	return err == nil && lock.Type != unix.F_UNLCK && int(lock.Pid) == pid
}

// IsLenaExec reports whether pid is a supervisor, or serves a nested call.
func (r *Registry) IsLenaExec(pid int) bool {
	return pid == os.Getpid() || r.marked(pid, partOfLenaExec)
}

// Place says what a process or thread is to this supervisor's commands, and
// whether it runs in this supervisor's own sandbox.
func (r *Registry) Place(tid int) (relation workspace.Relation, local bool) {
	relation, supervisor := r.place(tid)
	return relation, supervisor == os.Getpid()
}

// place also returns the supervisor of a command that is in reach, and zero for anything else.
func (r *Registry) place(tid int) (relation workspace.Relation, supervisor int) {
	status := Read(tid, "status")
	pid, alive := Field(status, "Tgid", 10)
	if !alive {
		return workspace.Stranger, 0
	}
	if r.IsLenaExec(int(pid)) {
		return workspace.LenaExec, 0
	}
	// A supervisor's helper that has not joined yet is not under the filter.
	if !IsConfined(status) {
		return workspace.Stranger, 0
	}
	const maxDepth, maxRestarts = 4096, 3
	restarts := 0
	parent, _ := Field(status, "PPid", 10)
	// The nearest supervisor above it says whose command it is.
	for ancestor, depth := int(parent), 0; ancestor > 1 && depth < maxDepth; depth++ {
		if ancestor == os.Getpid() {
			return workspace.Sibling, ancestor
		}
		if r.marked(ancestor, partOfLenaExec) {
			if r.Reaches(ancestor) {
				return workspace.Sibling, ancestor
			}
			break
		}
		process, _ := Stat(ancestor)
		if process.Parent == 0 && restarts < maxRestarts {
			// It has just ended, and its children have another parent by now.
			restarts++
			process, _ = Stat(int(pid))
		}
		ancestor = process.Parent
	}
	return workspace.Stranger, 0
}

// IsConfined reports whether a process, by its status file, is under a filter that this one is not.
func IsConfined(status string) bool {
	filters, _ := Field(status, "Seccomp_filters", 10)
	return filters > ownFilters()
}

// ownFilters counts the filters that a container runtime has put on everything.
var ownFilters = sync.OnceValue(func() uint64 {
	filters, _ := Field(Read(os.Getpid(), "status"), "Seccomp_filters", 10)
	return filters
})

// NoteNestedGroup says that the command of a nested call runs in a process group
// of its own, because that of the client, the lena-exec inside this sandbox, is in
// another session. What is sent to the client's group is meant for both.
func (r *Registry) NoteNestedGroup(client, group int) {
	r.nestedGroups.Range(func(client, group any) bool {
		if unix.Kill(group.(int), 0) == unix.ESRCH {
			r.nestedGroups.Delete(client)
		}
		return true
	})
	r.nestedGroups.Store(client, group)
}

// NestedGroup returns what NoteNestedGroup was told of a client.
func (r *Registry) NestedGroup(client int) (group int, found bool) {
	noted, _ := r.nestedGroups.Load(client)
	group, found = noted.(int)
	return group, found
}
