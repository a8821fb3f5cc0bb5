package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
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

// failureStatus is the exit status for a command that could not be started.
func failureStatus(err error) int {
	failed, isExec := errors.AsType[notStarted](err)
	if !isExec {
		return sandbox.StatusFailed
	}
	switch failed.errno {
	case unix.ENOENT:
		return sandbox.StatusNotFound
	case unix.EAGAIN, unix.ENOMEM, unix.EMFILE: // the machine lacks something, not the program
		return sandbox.StatusFailed
	}
	return sandbox.StatusRefused
}

// start confines this process, and starts the command. It closes the two Landlock rulesets.
func (s *supervisor) start(commandRuleset, ownRuleset int) (err error) {
	defer unix.Close(commandRuleset)
	defer unix.Close(ownRuleset)
	if s.job.Unconfined {
		if err := workspace.EnterRuleset(uintptr(ownRuleset), true); err != nil {
			return err
		}
	}
	addProcessors()
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	if s.registry, err = proc.Join(s.job.Paths.State, !s.job.Agent, s.job.Held...); err != nil {
		return fmt.Errorf("cannot use the workspace's state: %w", err)
	}
	s.broker = s.newBroker()
	s.recordChanges()
	files, releaseStreams := s.broker.CommandStreams(s.job.Programs[0].Path)
	defer releaseStreams()
	if s.job.Script != "" {
		script, err := proc.MemoryFile([]byte(s.job.Script))
		if err != nil {
			return fmt.Errorf("cannot hand over the script: %w", err)
		}
		defer unix.Close(script)
		if s.job.ScriptFD == len(files) {
			files = append(files, notInherited)
		}
		files[s.job.ScriptFD] = uintptr(script)
	}
	// The forking thread shares the command's Landlock domain for a moment. The
	// command cannot reach it: the broker refuses tracing, signals and /proc,
	// and this process is not dumpable.
	keep, additions := s.commandCapabilities(), s.filterAdditions()
	if s.prepareSearch(); s.search != nil {
		// The two go together: with the usual ruleset, an open that passes the filter could read a secret.
		commandRuleset, additions.Search = int(s.search.Ruleset.Fd()), s.search.Opens
	}
	return proc.OnOwnThread(func() error {
		go s.broker.Prepare() // while the kernel compiles the filter
		listener, err := confineThread(keep, commandRuleset, additions)
		if err != nil {
			return err
		}
		// The child closes its copy of the listener before it execs. Otherwise,
		// if the supervisor dies now, that exec waits for an answer for ever.
		for len(files) <= listener.FD() {
			files = append(files, notInherited)
		}
		go s.broker.Serve(listener)
		return s.forkFirstThatStarts(files)
	})
}

// addProcessors gives the broker more of Go's processors than the one that the forking
// thread will hold, even on a single core, until the broker has answered the command's exec.
func addProcessors() {
	const maxProcessors = 9
	runtime.GOMAXPROCS(min(runtime.NumCPU()+1, maxProcessors))
}

// notInherited, in a list of a child's descriptors, has that number closed.
const notInherited = ^uintptr(0)

// confineThread puts on the calling thread all the restrictions that the command is to inherit.
func confineThread(keep proc.Capabilities, ruleset int, additions seccomp.Additions) (*seccomp.Listener, error) {
	if err := proc.DropPrivileges(keep); err != nil {
		return nil, err
	}
	if err := workspace.EnterRuleset(uintptr(ruleset), false); err != nil {
		return nil, err
	}
	return additions.Install()
}

// forkFirstThatStarts tries the job's programs in turn.
func (s *supervisor) forkFirstThatStarts(files []uintptr) (err error) {
	callersUmask := unix.Umask(0)
	for _, program := range s.job.Programs {
		if program.OnlyIfText && !errors.Is(err, unix.ENOEXEC) {
			break
		}
		unix.Umask(callersUmask) // for the child to inherit, however the last try failed
		if err = s.fork(program, files); err == nil {
			break
		}
	}
	return err
}

func (s *supervisor) fork(program sandbox.Program, files []uintptr) error {
	s.broker.ExpectLaunch(func(pid int) error {
		// The command has its own umask by now. The broker applies that to the
		// files that it creates for the command, and ours must take nothing more away.
		unix.Umask(0)
		s.startWitness()
		s.broker.Starting(path.Base(program.Path))
		return s.setLimits(pid)
	})
	pid, err := syscall.ForkExec(program.Path, program.Argv, &syscall.ProcAttr{
		Env:   program.Env,
		Files: files,
		Sys:   &syscall.SysProcAttr{Setpgid: s.job.Group != 0, Pgid: s.job.Group},
	})
	if err != nil {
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
