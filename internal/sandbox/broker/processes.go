package broker

import (
	"strconv"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// aimAtProcess serves the calls that signal or adjust another process. The
// target is in a register, so the kernel may go on to run them. A pid would
// have to be reused within microseconds to mislead that.
func (r *request) aimAtProcess(name string) error {
	pid := r.Int(0)
	switch name {
	case "kill":
		return r.kill(pid, unix.Signal(r.Int(1)))
	case "pidfd_send_signal":
		return r.signalByDescriptor()
	case "fcntl": // F_SETOWN
		if pid = r.Int(2); pid == 0 {
			return errContinue
		}
	case "setpriority", "ioprio_set":
		oneProcess := (name == "setpriority" && pid == unix.PRIO_PROCESS) || (name == "ioprio_set" && pid == 1)
		if pid = r.Int(1); !oneProcess {
			pid = -1
		}
	}
	if pid == r.TID || (name == "tgkill" && unix.Tgkill(pid, r.TID, 0) == nil) {
		return errContinue // at itself, as Go's runtime does all the time
	}
	if _, err := r.reach(name, pid); err != nil {
		return err
	}
	return errContinue
}

// reach reports whether pid, one of this workspace's commands, is in this very sandbox.
func (r *request) reach(op string, pid int) (local bool, err error) {
	if pid > 0 {
		kinship, local := r.broker.Registry.Place(pid)
		if kinship == workspace.Sibling {
			return local, nil
		} else if unix.Kill(pid, 0) == unix.ESRCH {
			return false, unix.ESRCH
		}
	}
	r.refuse(rules.Finding{
		Rule: rules.Syscall, Op: "signal", Target: strconv.Itoa(pid),
		What: op + ": process " + strconv.Itoa(pid) + " is not one of this workspace's commands",
		Hint: "aim only at processes that you started",
	})
	return false, unix.EPERM
}

func (r *request) kill(pid int, signal unix.Signal) error {
	if pid <= 0 {
		return r.killMany(pid, signal)
	}
	local, err := r.reach("kill", pid)
	switch {
	case err != nil:
		return err
	case local:
		return errContinue // so that the signal names its true sender
	}
	return unix.Kill(pid, signal) // the command's own Landlock domain ends at its sandbox
}

// killMany signals the commands in a process group, or for -1 all of this
// sandbox's. The group may hold the agent too, which is left out.
func (r *request) killMany(pid int, signal unix.Signal) error {
	group := -pid
	if pid == 0 {
		caller, _ := proc.Stat(r.TID)
		group = caller.Group
	}
	var targets []int
	strangers := false
	proc.All(func(p proc.Process) {
		if (pid != -1 && p.Group != group) || (pid == -1 && p.PID == r.Process()) {
			return
		}
		// The caller's own group is the agent's, and so that of other calls too.
		shared := pid == -1 || group == r.broker.Group
		if kinship, local := r.broker.Registry.Place(p.PID); kinship == workspace.Sibling && (local || !shared) {
			targets = append(targets, p.PID)
		} else {
			strangers = true
		}
	})
	if len(targets) == 0 && strangers && pid != -1 {
		_, err := r.reach("kill", pid)
		return err
	}
	var err error = unix.ESRCH
	for _, target := range targets {
		if result := unix.Kill(target, signal); err != nil {
			err = result
		}
	}
	return err
}

// signalByDescriptor sends the signal itself: another thread could swap the descriptor.
func (r *request) signalByDescriptor() error {
	info := proc.Read(r.TID, "fdinfo/"+strconv.Itoa(r.Int(0)))
	pid, alive := proc.Field(info, "Pid", 10)
	switch _, isPidfd := proc.Field(info, "flags", 8); {
	case !isPidfd:
		return unix.EBADF
	case r.Args[2] != 0 || r.Int(3) != 0:
		return unix.EINVAL
	case !alive || pid == 0:
		return unix.ESRCH
	}
	if _, err := r.reach("kill", int(pid)); err != nil {
		return err
	}
	return unix.Kill(int(pid), unix.Signal(r.Int(1)))
}
