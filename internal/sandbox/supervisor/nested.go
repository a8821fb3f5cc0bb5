package supervisor

import (
	"syscall"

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
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(null)
	server, client, err := wire.Pair()
	if err != nil {
		return -1, err
	}
	defer server.Close()
	files := []uintptr{uintptr(null), uintptr(null), uintptr(null), uintptr(server.FD), uintptr(operatorSession)}
	for _, file := range log.Files() {
		files = append(files, file.Fd())
	}
	// The nested command belongs in its caller's job, if the caller shares our session ID.
	job := &syscall.SysProcAttr{Setsid: true}
	if session, _ := unix.Getsid(0); session != 0 {
		if process, _ := proc.Stat(caller); process.Session == session {
			job = &syscall.SysProcAttr{Setpgid: true, Pgid: process.Group}
		}
	}
	attributes := &syscall.ProcAttr{Files: files, Sys: job}
	pid, err := syscall.ForkExec("/proc/self/exe", []string{sandbox.NestedName}, attributes)
	if err != nil {
		_ = unix.Close(client)
		return -1, err
	}
	if job.Setsid {
		s.registry.NoteNestedGroup(caller, pid)
	}
	return client, nil
}
