package sandbox

import (
	"runtime"
	"syscall"

	"lena-exec/internal/sandbox/proc"
)

// SupervisorName is the argv[0] by which a supervisor knows itself.
const SupervisorName = "lena-exec: supervisor"

// Supervisor is a started process that waits for a job.
type Supervisor struct {
	PID  int
	Conn int // a socket, whose other end follows the supervisor's stdio
	Err  error
}

// forkOnOwnThread starts a supervisor in dir, or if that is empty in the current
// directory. Enter runs first, on the thread that forks it.
func forkOnOwnThread(stdio [3]uintptr, dir string, enter func() error) Supervisor {
	started := make(chan Supervisor)
	proc.OnOwnThread(func() { started <- fork(stdio, dir, enter) })
	return <-started
}

func fork(stdio [3]uintptr, dir string, enter func() error) Supervisor {
	if err := proc.DropPrivileges(proc.OwnershipCaps); err != nil {
		return Supervisor{Err: err}
	}
	if err := enter(); err != nil {
		return Supervisor{Err: err}
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return Supervisor{Err: err}
	}
	defer syscall.Close(pair[1])
	// While the command is being forked one processor is held, and a collection would wait for it.
	const maxProcessors = 9
	env := []string{"GOGC=off", "GOMAXPROCS=" + string(rune('0'+min(runtime.NumCPU()+1, maxProcessors)))}
	pid, err := syscall.ForkExec("/proc/self/exe", []string{SupervisorName}, &syscall.ProcAttr{
		Dir: dir, Env: env, Files: append(stdio[:], uintptr(pair[1])),
		// A group that has no number in this PID namespace can only be inherited.
		Sys: &syscall.SysProcAttr{Setpgid: syscall.Getpgrp() != 0},
	})
	if err != nil {
		_ = syscall.Close(pair[0])
	}
	return Supervisor{pid, pair[0], err}
}
