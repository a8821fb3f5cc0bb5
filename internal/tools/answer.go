package tools

import (
	"lena-exec/audit"
	"lena-exec/internal/gate/approval"
)

// Answer logs a person's answer to a waiting question, and puts it into effect.
// via says how the person was reached.
func Answer(stateDir string, log *audit.Log, id, answer, via string) error {
	return approval.Answer(stateDir, id, answer == audit.Approved, func(ticket approval.Ticket) error {
		ticket.Command = ticket.Redacted
		return log.Append(&audit.Record{
			Event: audit.EventApproval, ID: audit.NewID(), RunID: ticket.RunID, PRID: ticket.PRID,
			Workspace: ticket.Workspace, Cwd: ticket.Cwd, Tool: ticket.Tool, Rule: ticket.Rule,
			Approval: &audit.Approval{ID: ticket.ID, Question: ticket.Text(), Answer: answer, Via: via},
		})
	})
}
