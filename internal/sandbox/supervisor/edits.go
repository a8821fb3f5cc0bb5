package supervisor

import (
	"cmp"

	"lena-exec/audit"
	"lena-exec/internal/sandbox"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// editGate puts the broker's edits of protected files to the gate.
type editGate struct{ *supervisor }

func (g editGate) Admits(edit workspace.Edit) bool {
	admitted, err := g.gate().AdmitsEdit(g.job.Subject.Record(audit.EventApproval), edit)
	if err != nil {
		g.reporter.say(sandbox.Failure("an approval cannot be used: " + err.Error()))
	}
	return admitted
}

// Note may fail unseen: the edit then counts as the user's, which voids approvals and grants none.
func (g editGate) Note(edit workspace.Edit) { _ = g.gate().NoteEdit(edit) }

func (g editGate) Ask(edits []workspace.Edit) string {
	subject := &g.job.Subject
	record := subject.Record(audit.EventApproval)
	record.Cwd = subject.Workspace
	return g.gate().AskAboutEdits(record, cmp.Or(subject.Args[audit.CommandArg], subject.Tool), edits)
}

// Tell speaks however much has been denied before: the summary has the question's id.
func (g editGate) Tell(summary rules.Finding, refusals []rules.Finding) {
	for _, refusal := range refusals {
		g.reporter.record(refusal)
	}
	g.reporter.say(summary.Redacted(g.reporter.redactor().Text).Message())
}
