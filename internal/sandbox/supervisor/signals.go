package supervisor

import (
	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/proc"
)

// startWitness runs while the command's exec waits. So a signal to the group that
// the witness holds has reached the command too, and an earlier one is passed on.
func (s *supervisor) startWitness() {
	if s.witnessSocket == 0 {
		return
	}
	// Without one, the front passes on every signal.
	pid, _ := proc.StartWitness(s.witnessSocket, s.job.Group)
	s.witness.Store(int64(pid))
	s.closeWitnessSocket()
}

func (s *supervisor) closeWitnessSocket() {
	if s.witnessSocket != 0 {
		_ = unix.Close(s.witnessSocket)
		s.witnessSocket = 0
	}
}

// endWitness is for when the command has ended.
func (s *supervisor) endWitness() {
	if pid := s.witness.Swap(0); pid != 0 {
		_ = unix.Kill(int(pid), unix.SIGKILL)
	}
}

// passOn gives the command a signal that the front got, unless it has it already.
func (s *supervisor) passOn(control sandbox.Control) {
	pid := int(s.command.Load())
	if pid == 0 {
		return
	}
	if !control.ToGroup {
		_ = unix.Kill(pid, control.Signal)
		return
	}
	// Programs such as timeout make a group of their own. In the place of a front
	// that leads its group they would have stayed in it, and got its signals.
	if group, _ := unix.Getpgid(pid); group == pid && control.FrontLeadsGroup {
		_ = unix.Kill(-group, control.Signal)
	}
}
