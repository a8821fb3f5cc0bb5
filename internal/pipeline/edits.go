package pipeline

import (
	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/rules"
	"lena-exec/workspace"
	"lena-exec/workspace/git"
)

// judgesEditsLater reports whether the content of a protected file will be judged
// before it is written: by the sandbox, or for a client's own tool by admitEdits.
func (in *invocation) judgesEditsLater(realPath string) bool {
	return !git.InsideDotGit(realPath) && (in.Entry != audit.EntryHook || in.Client.EditsListed)
}

// admitEdits decides on the protected files that a client's tool is about to
// change. If any needs a person, it files one question and the verdict becomes a refusal.
func (in *invocation) admitEdits(verdict rules.Verdict) (rules.Verdict, error) {
	if verdict.Decision == rules.Deny || len(in.Client.Edits) == 0 {
		return verdict, nil
	}
	s := in.session
	approvals := gate.Gate{StateDir: s.Policy.StateDir, Log: s.Policy.Audit, Append: s.append, Redact: s.redact}
	var held []workspace.Edit
	for _, edit := range in.Client.Edits {
		if in.paths.IsHarmless(edit) {
			continue
		}
		admitted, err := approvals.AdmitsEdit(in.subject.Record(audit.EventApproval), edit)
		if err != nil {
			return verdict, err
		} else if !admitted {
			held = append(held, edit)
		}
	}
	if len(held) > 0 {
		hint := approvals.AskAboutEdits(in.startRecord(), "the client's own edit tool", held)
		return deny(rules.Protected, held[0].Path+" is a protected file", hint).Verdict(), nil
	}
	if s.Nested {
		return verdict, nil // the client writes through a broker, which notes the edit
	}
	for _, edit := range in.Client.Edits {
		if err := approvals.NoteEdit(edit); err != nil {
			return verdict, err
		}
	}
	return verdict, nil
}
