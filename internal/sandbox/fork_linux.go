package sandbox

import (
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/wire"
	"lena-exec/workspace"
)

// forked is a supervisor process that waits for its job.
type forked struct {
	pid  int
	conn *wire.Conn
}

// forkSupervisor starts this program again as a supervisor, with few privileges
// and inside a Landlock ruleset. With a nil ruleset, it must enter one by itself.
// An empty dir is the current directory.
func forkSupervisor(stdio [3]uintptr, dir string, ruleset *workspace.Ruleset) (forked, error) {
	conn, itsEnd, err := wire.Pair()
	if err != nil {
		return forked{}, err
	}
	defer unix.Close(itsEnd)
	var pid int
	err = proc.OnOwnThread(func() (err error) {
		if err := proc.DropPrivileges(proc.OwnershipCaps); err != nil {
			return err
		}
		if ruleset != nil {
			if err := workspace.EnterRuleset(ruleset.Fd(), false); err != nil {
				return err
			}
		}
		pid, err = syscall.ForkExec("/proc/self/exe", []string{SupervisorName}, &syscall.ProcAttr{
			Dir:   dir,
			Env:   supervisorEnv(),
			Files: append(stdio[:], uintptr(itsEnd)), // the last is ControlFD
			// In a group of its own, it survives a kill of the caller's group and can
			// end the command. But if the caller's group has no number in this PID
			// namespace, the command can join it only by inheriting it.
			Sys: &syscall.SysProcAttr{Setpgid: unix.Getpgrp() != 0},
		})
		return err
	})
	if err != nil {
		conn.Close()
		return forked{}, err
	}
	supervisors.add(pid)
	return forked{pid, conn}, nil
}

// supervisorEnv keeps a supervisor from waiting for itself. The thread that forks
// the command holds one of Go's processors until the broker has answered the
// command's exec. No garbage collection may start meanwhile, since that would stop
// the broker and wait for the thread. With one processor the runtime starts fewer
// threads; the supervisor adds the rest before it forks.
func supervisorEnv() []string { return []string{"GOGC=off", "GOMAXPROCS=1"} }

// supervisors are this process's children, which a long-lived server must reap.
var supervisors children

type children struct {
	sync.Mutex
	pids []int
}

// add notes a new child, and reaps the earlier ones that have ended.
func (c *children) add(pid int) {
	c.Lock()
	defer c.Unlock()
	c.pids = slices.DeleteFunc(c.pids, func(earlier int) bool {
		reaped, err := unix.Wait4(earlier, nil, unix.WNOHANG, nil)
		return reaped == earlier || err == unix.ECHILD
	})
	c.pids = append(c.pids, pid)
}
