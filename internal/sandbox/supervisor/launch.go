package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// notStarted is an exec that failed, in a sandbox that works.
type notStarted struct {
	program string
	errno   unix.Errno
}

func (e notStarted) Unwrap() error { return e.errno }

func (e notStarted) Error() string {
	if e.errno == unix.ENOENT {
		return e.program + ": command not found"
	}
	return e.program + ": " + e.errno.Error()
}

// start returns, with an error, the status to end with.
func (s *supervisor) start(commandFloor, ownFloor int, err error) (int, error) {
	defer unix.Close(commandFloor)
	defer unix.Close(ownFloor)
	if err == nil && s.job.Unconfined {
		err = workspace.EnterFloor(uintptr(ownFloor), true)
	}
	if err == nil {
		err = s.launch(uintptr(commandFloor))
	}
	release(0, 1)
	_ = unix.Chdir("/")
	_ = unix.Setpgid(0, 0)
	proc.IgnoreSignal(unix.SIGTTOU) // it writes to the terminal from the background
	switch failed, isExec := errors.AsType[notStarted](err); {
	case err == nil:
		return 0, nil
	case isExec && failed.errno == unix.ENOENT:
		return sandbox.StatusNotFound, err
	case isExec && failed.errno != unix.EAGAIN && failed.errno != unix.ENOMEM && failed.errno != unix.EMFILE:
		return sandbox.StatusRefused, err
	}
	return sandbox.StatusFailed, err
}

func (s *supervisor) launch(floor uintptr) (err error) {
	job := &s.job
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	if s.registry, err = proc.Join(job.Paths.State, !job.Agent); err != nil {
		return fmt.Errorf("cannot use the workspace's state: %w", err)
	}
	s.broker = s.newBroker()
	files, releaseStreams := s.broker.CommandStreams(job.Programs[0].Path)
	defer releaseStreams()
	if job.Script != "" {
		script, err := proc.MemoryFile([]byte(job.Script))
		if err != nil {
			return fmt.Errorf("cannot hand over the script: %w", err)
		}
		defer unix.Close(script)
		files = append(files, 0)[:max(len(files), job.ScriptFD+1)]
		files[job.ScriptFD] = uintptr(script)
	}
	// The forking thread shares the command's Landlock domain for a moment. The
	// command cannot reach it: the filter refuses ptrace, the broker refuses
	// signals and /proc, and this process is not dumpable.
	keep := s.commandCapabilities()
	return runFiltered(func(listener *seccomp.Listener) error {
		err := errors.Join(proc.DropPrivileges(keep), workspace.EnterFloor(floor, false))
		if err != nil {
			return err
		}
		// The child closes its copy of the listener before it execs. Otherwise,
		// if the supervisor dies now, that exec waits for an answer for ever.
		for len(files) <= listener.FD() {
			files = append(files, ^uintptr(0))
		}
		go s.broker.Serve(listener)
		for _, program := range job.Programs {
			if program.OnlyIfText && !errors.Is(err, unix.ENOEXEC) {
				break
			}
			if err = s.fork(program, files); err == nil {
				break
			}
		}
		return err
	})
}

func (s *supervisor) fork(program sandbox.Program, files []uintptr) error {
	s.broker.ExpectLaunch(func(pid int) error {
		s.umask = unix.Umask(0) // the command has its own copy by now, which the broker applies
		s.broker.Starting(path.Base(program.Path))
		return s.setLimits(pid)
	})
	pid, err := syscall.ForkExec(program.Path, program.Argv, &syscall.ProcAttr{
		Env:   program.Env,
		Files: files,
		Sys:   &syscall.SysProcAttr{Setpgid: s.job.Group != 0, Pgid: s.job.Group, PidFD: &s.commandFD},
	})
	if err != nil {
		unix.Umask(s.umask)
		errno, _ := errors.AsType[unix.Errno](err)
		return notStarted{program.Argv[0], errno}
	}
	s.command.Store(int64(pid))
	s.tally.Ran(program.Path)
	return nil
}

// commandCapabilities are none, unless root could not even enter the workspace
// without. Then the command may search closed directories, which shows it
// names; contents stay behind Landlock and the broker.
func (s *supervisor) commandCapabilities() proc.Capabilities {
	if os.Geteuid() != 0 {
		return 0
	}
	for dir := s.job.Paths.Root; dir != "/"; dir = path.Dir(dir) {
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) == nil && stat.Uid != 0 && stat.Mode&unix.S_IXOTH == 0 {
			return proc.SearchCaps
		}
	}
	return 0
}
