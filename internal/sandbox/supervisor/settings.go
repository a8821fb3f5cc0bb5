package supervisor

import (
	"lena-exec/audit"
	"lena-exec/internal/sandbox/usersettings"
)

// tellOfSettings says which of the user's settings and credentials the command may have missed.
func (s *supervisor) tellOfSettings(result *audit.Result) {
	notes := s.broker.User.Notes(s.broker.Paths, usersettings.Ending{
		Failed:    result.ExitCode != 0 && result.Signal == "" && result.Stopped == "",
		Contacted: len(result.Hosts.Items) > 0,
		Refused:   s.reporter.refusedRequest.Load(),
		Programs:  result.Programs.Items,
	})
	if notes != "" {
		s.reporter.say(s.reporter.redactor().Text(notes))
	}
}
