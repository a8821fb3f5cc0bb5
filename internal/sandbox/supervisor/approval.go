package supervisor

import (
	"slices"

	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/parse"
	"lena-exec/rules"
)

// approved reports whether a person has allowed a program that the command
// starts, and about which a rule asks. If not, the finding's hint says how to get a yes.
func (s *supervisor) approved(finding *rules.Finding, argv []string, cwd string) bool {
	if slices.Contains(s.job.Approved, finding.Rule) {
		return true // the start record names that approval
	}
	record := s.job.Subject.Record(audit.EventApproval)
	record.Cwd = cwd
	decided, err := s.gate().AdmitProgram(record, *finding, parse.Quote(argv...))
	if err != nil {
		finding.Hint = "it cannot be approved: " + err.Error()
		return false
	}
	finding.Hint = decided.Hint
	return decided.Decision == rules.Allow
}

func (s *supervisor) gate() gate.Gate {
	return gate.Gate{
		StateDir: s.job.StateDir, Log: s.job.Audit, Append: s.reporter.write, Redact: s.reporter.redactor().Text,
		Grants: s.job.Grants, Listener: s.job.Listener,
	}
}
