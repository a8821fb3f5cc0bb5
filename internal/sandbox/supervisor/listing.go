package supervisor

import (
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/jobs"
)

// listing is this invocation's entry in `lena-exec jobs`. A short command never gets one.
type listing struct {
	began    time.Time
	once     sync.Once
	withdraw func()
}

// joinListing lets the operator see and stop this invocation. No command can signal a supervisor.
func (s *supervisor) joinListing() {
	s.listing.once.Do(func() {
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, jobs.StopSignal)
		go func() {
			<-asked
			message := sandbox.Failure("stopped by the operator, with `lena-exec jobs stop`")
			s.end(stop{reason: audit.StoppedCancelled, message: message, grace: true})
		}()
		subject := &s.job.Subject
		command, isShell := subject.Args[audit.CommandArg]
		if !isShell {
			command = subject.Tool + " " + gate.Arguments(subject.Args)
		}
		const longest = 1000
		command = s.reporter.redactor().Text(command)
		job := jobs.Job{
			ID: subject.ID, RunID: subject.RunID, Workspace: subject.Workspace, Started: s.listing.began,
			Command: strings.ToValidUTF8(command[:min(len(command), longest)], "?"),
		}
		s.listing.withdraw, _ = jobs.Announce(s.job.Paths.State, job) // on a full disk the command goes on, unlisted
	})
}

// leaveListing also keeps a timer from making an entry later.
func (s *supervisor) leaveListing() {
	s.listing.once.Do(func() {})
	if s.listing.withdraw != nil {
		s.listing.withdraw()
	}
}
