package broker

import (
	"slices"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/workspace"
)

// everyone, as the target of kill, means all that the caller may signal.
const everyone = -1

// addressees returns the processes that a kill of a group, or of everyone, names.
// Those of a nested call's group come before its client.
func (r *request) addressees(group int, all bool) (addressed []proc.Process) {
	var processes []proc.Process
	proc.All(func(p proc.Process) { processes = append(processes, p) })
	if all {
		return slices.DeleteFunc(processes, func(p proc.Process) bool { return p.PID == r.Process() })
	}
	members := func(group int) []proc.Process {
		return slices.DeleteFunc(slices.Clone(processes), func(p proc.Process) bool { return p.Group != group })
	}
	for _, p := range members(group) {
		if nested, isClient := r.broker.Registry.NestedGroup(p.PID); isClient {
			addressed = append(addressed, members(nested)...)
		}
		addressed = append(addressed, p)
	}
	return addressed
}

// killMany signals the commands in a process group, or all of this sandbox's.
// The group may hold the agent too, which is left out.
func (r *request) killMany(pid int, signal unix.Signal) error {
	registry, group := r.broker.Registry, -pid
	if pid == 0 {
		caller, _ := proc.Stat(r.TID)
		group = caller.Group
	}
	// The caller's own group is the agent's, and so that of other calls too.
	shared := pid == everyone || group == r.broker.Group
	var targets, witnesses []int
	strangers := false
	for _, p := range r.addressees(group, pid == everyone) {
		relation, local := registry.Place(p.PID)
		switch {
		case relation == workspace.Sibling && (local || !shared):
			targets = append(targets, p.PID)
		case !shared && proc.IsCaught(signal) && registry.IsWitness(p):
			witnesses = append(witnesses, p.PID)
		case unix.Kill(p.PID, 0) != unix.ESRCH: // one that has ended since it was listed is no stranger
			strangers = true
		}
	}
	if len(targets) == 0 && strangers && pid != everyone {
		_, err := r.reach("kill", pid)
		return err
	}
	// Otherwise a nested call would pass on a signal that its command has had.
	for _, witness := range witnesses {
		if r.isOfNestedCall(witness) {
			_ = unix.Kill(witness, signal)
		}
	}
	var err error = unix.ESRCH
	for _, target := range targets {
		if result := unix.Kill(target, signal); err != nil { // one success makes the call succeed
			err = result
		}
	}
	return err
}

// isOfNestedCall reports whether a witness serves a nested call whose command is in reach.
func (r *request) isOfNestedCall(witness int) bool {
	process, _ := proc.Stat(witness)
	supervisor, _ := proc.Stat(process.Parent)
	return r.broker.Registry.IsLenaExec(supervisor.Parent) && r.broker.Registry.Reaches(supervisor.PID)
}
