package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/sockets"
	"lena-exec/internal/sandbox/wire"
	"lena-exec/workspace"
)

// Sandbox is a supervisor that waits for its job.
type Sandbox struct {
	conn                      *wire.Conn
	brokerFloor, commandFloor *workspace.Floor
	pid                       int
	unconfined                bool // it was started before its floor was known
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
	if s.brokerFloor, s.commandFloor, err = paths.Floors(needs); err != nil {
		return nil, err
	}
	// Should the supervisor die, its orphans come here.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	var supervisor Supervisor
	if stdio == [3]uintptr{0, 1, 2} && dir == "" {
		supervisor, s.unconfined = takeEarly()
	}
	if !s.unconfined {
		supervisor = forkOnOwnThread(stdio, dir, func() error { return workspace.EnterFloor(s.brokerFloor.Fd(), false) })
	}
	err = CheckYama()
	if supervisor.Err != nil {
		err = fmt.Errorf(
			"cannot start the supervisor: %w; check the working directory, and that /proc is mounted",
			supervisor.Err,
		)
	} else {
		s.conn, s.pid = &wire.Conn{FD: supervisor.Conn}, supervisor.PID
		supervisors.add(s.pid)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close lets go of the supervisor. One that has had no job just ends.
func (s *Sandbox) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
	s.brokerFloor.Close()
	s.commandFloor.Close()
}

// Run has the job run, and returns once its command has ended. With forward,
// signals that this process gets go to the command.
func (s *Sandbox) Run(ctx context.Context, job *Job, logFiles []*os.File, forward bool) (*audit.Result, error) {
	job.Group, job.Unconfined = unix.Getpgrp(), s.unconfined
	descriptors := []int{int(s.commandFloor.Fd()), int(s.brokerFloor.Fd())}
	for _, file := range logFiles {
		descriptors = append(descriptors, int(file.Fd()))
	}
	if forward {
		if _, err := proc.CatchSignals(); err != nil {
			return nil, fmt.Errorf("cannot catch signals: %w", err)
		}
	}
	if os.Getpid() == 1 {
		proc.IgnoreSignal(unix.SIGCHLD) // the kernel then reaps every orphan
	}
	err := wire.Send(s.conn, job, descriptors...)
	defer context.AfterFunc(ctx, func() { _ = wire.Send(s.conn, &Control{Cancel: true}) })()
	if err == nil && forward {
		err = proc.AwaitReadable(s.conn.FD, func(caught proc.CaughtSignal) {
			if !caught.FromTerminal {
				_ = wire.Send(s.conn, &Control{Signal: caught.Signal})
			}
		}, proc.ShedCode)
	}
	result := &audit.Result{}
	if err == nil {
		_, err = wire.Receive(s.conn, result)
	}
	if err != nil {
		s.endOrphans()
		return nil, errors.New(
			"the supervisor ended unexpectedly (" + err.Error() + "), and the command with it; `lena-exec doctor` tests this host",
		)
	}
	return result, nil
}

// Logged tells the supervisor that the end record is written.
func (s *Sandbox) Logged() {
	// When PID 1 exits everything dies, so it lets the supervisor finish first.
	last := os.Getpid() == 1
	if wire.Send(s.conn, &Control{Logged: true, Cancel: last}) == nil && last {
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

// supervisors are this process's children, which a long-lived server must reap.
var supervisors children

type children struct {
	sync.Mutex
	pids []int
}

func (c *children) add(pid int) {
	c.Lock()
	defer c.Unlock()
	c.pids = append(slices.DeleteFunc(c.pids, func(old int) bool {
		reaped, err := unix.Wait4(old, nil, unix.WNOHANG, nil)
		return reaped == old || err == unix.ECHILD
	}), pid)
}
