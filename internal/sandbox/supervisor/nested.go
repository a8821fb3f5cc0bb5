package supervisor

import (
	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/wire"
)

// serveNested starts a lena-exec outside the filter, for one inside it, and
// returns the latter's end of their connection. The new process finds the
// operator's session on the descriptor after ControlFD, and then the log's.
func (s *supervisor) serveNested(caller int, asShell bool) (int, error) {
	if asShell && !s.job.Agent {
		return -1, unix.EALREADY // a command's own `bash` needs no second sandbox
	}
	if s.job.Agent && s.recorder != nil {
		s.recorder.Seal() // the agent's own edits so far come before the call's
	}
	log, err := s.reporter.log()
	if err != nil {
		return -1, unix.EIO
	}
	operatorSession, err := proc.MemoryFile([]byte(s.job.Session))
	if err != nil {
		return -1, err
	}
	defer unix.Close(operatorSession)
	server, client, err := wire.Pair()
	if err != nil {
		return -1, err
	}
	defer server.Close()
	files := []int{server.FD, operatorSession}
	for _, file := range log.Files() {
		files = append(files, int(file.Fd()))
	}
	// The nested command belongs in its caller's job, if the caller shares our session ID.
	var launch sandbox.Launch
	if session, _ := unix.Getsid(0); session != 0 {
		if process, _ := proc.Stat(caller); process.Session == session {
			launch.Group = process.Group
		}
	}
	pid, err := s.forkServer(caller, launch, files)
	if err != nil {
		_ = unix.Close(client)
		return -1, err
	}
	if launch.Group == 0 {
		s.registry.NoteNestedGroup(caller, pid)
	}
	return client, nil
}

// forkServer keeps the server in this process's Landlock domain, unless an agent's call may need more.
func (s *supervisor) forkServer(caller int, launch sandbox.Launch, files []int) (pid int, _ error) {
	if s.launcher != nil && s.mayOutgrowDomain(caller) {
		if pid, err := s.launcher.Fork(launch, files); err == nil {
			return pid, nil
		}
	}
	return launch.Fork(files)
}
