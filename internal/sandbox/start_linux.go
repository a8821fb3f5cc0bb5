package sandbox

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/sockets"
	"lena-exec/internal/sandbox/wire"
	"lena-exec/workspace"
)

// Sandbox is a supervisor that waits for its job.
type Sandbox struct {
	forked
	supervisorRuleset, commandRuleset *workspace.Ruleset
	startedEarly                      bool // before its Landlock ruleset was known
	signals                           *signalForwarder
}

// Start starts a supervisor for the policy. An empty dir is the current one.
func Start(paths *workspace.Policy, needs workspace.BrokerNeeds, dir string) (s *Sandbox, err error) {
	var stdio [3]uintptr
	for i, stream := range needs.Streams {
		stdio[i] = stream.Fd()
		if err := sockets.CheckInherited(int(stdio[i])); err != nil {
			return nil, err
		}
	}
	s = &Sandbox{}
	if s.supervisorRuleset, s.commandRuleset, err = paths.Rulesets(needs); err != nil {
		return nil, err
	}
	// Should the supervisor die, its orphans come here.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if err := s.startSupervisor(stdio, dir); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// startSupervisor takes the one from StartEarly if that fits, and otherwise forks one.
func (s *Sandbox) startSupervisor(stdio [3]uintptr, dir string) (err error) {
	if err := CheckYama(); err != nil {
		return err
	}
	if stdio == ownStdio() && dir == "" {
		if waiting := takeEarly(); waiting != nil {
			s.forked, s.startedEarly = *waiting, true
			return nil
		}
	}
	if s.forked, err = forkSupervisor(stdio, dir, s.supervisorRuleset); err != nil {
		return fmt.Errorf("cannot start the supervisor: %w; "+
			"check the working directory, and that /proc is mounted", err)
	}
	return nil
}

// Close lets go of the supervisor. One that has had no job just ends.
func (s *Sandbox) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
	if s.signals != nil {
		_ = unix.Close(s.signals.witness.Socket)
	}
	s.supervisorRuleset.Close()
	s.commandRuleset.Close()
}

// Run has the job run, and returns once its command has ended.
func (s *Sandbox) Run(ctx context.Context, job *Job, logFiles []*os.File, signals Signals) (*audit.Result, error) {
	job.Group, job.Unconfined = unix.Getpgrp(), s.startedEarly
	descriptors := []int{int(s.commandRuleset.Fd()), int(s.supervisorRuleset.Fd())}
	forwarder, witnessEnd, err := newSignalForwarder(signals, s.conn)
	if err != nil {
		return nil, err
	}
	s.signals, descriptors = forwarder, append(descriptors, witnessEnd)
	if job.Agent {
		launcherEnd, err := startLauncher()
		if err != nil {
			return nil, fmt.Errorf("cannot prepare for the agent's calls: %w", err)
		}
		descriptors = append(descriptors, launcherEnd)
	}
	handedOver := descriptors[2:]
	for _, file := range logFiles {
		descriptors = append(descriptors, int(file.Fd()))
	}
	if os.Getpid() == 1 {
		proc.IgnoreSignal(unix.SIGCHLD) // the kernel then reaps every orphan
	}
	err = wire.Send(s.conn, job, descriptors...)
	for _, fd := range handedOver {
		_ = unix.Close(fd)
	}
	defer forwarder.cancelWhenDone(ctx)()
	if err == nil && signals != NoSignals {
		err = proc.AwaitReadable(s.conn.FD, s.signals.forward)
	}
	result := &audit.Result{}
	if err == nil {
		_, err = wire.Receive(s.conn, result)
	}
	if err != nil {
		s.endOrphans()
		return nil, fmt.Errorf("the supervisor ended unexpectedly (%w), and the command with it; "+
			"`lena-exec doctor` tests this host", err)
	}
	return result, nil
}

// Logged tells the supervisor that the end record is written.
func (s *Sandbox) Logged() {
	// When PID 1 exits everything dies, so it lets the supervisor finish first.
	isInit := os.Getpid() == 1
	if wire.Send(s.conn, &Control{Logged: true, Cancel: isInit}) == nil && isInit {
		_, _ = wire.Receive(s.conn, &audit.Result{})
	}
}

// endOrphans kills what a dead supervisor has left, generation by generation.
func (s *Sandbox) endOrphans() {
	// Its connection closes a moment before its children change hands.
	_ = unix.Shutdown(s.conn.FD, unix.SHUT_RDWR)
	_, _ = unix.Wait4(s.pid, nil, 0, nil)
	for found := true; found; {
		found = false
		proc.All(func(p proc.Process) {
			if p.Parent == os.Getpid() && proc.IsConfined(proc.Read(p.PID, "status")) {
				found = true
				_ = unix.Kill(p.PID, unix.SIGKILL)
				_, _ = unix.Wait4(p.PID, nil, unix.WALL, nil)
			}
		})
	}
}
