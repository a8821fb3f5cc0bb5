package workspace

import "testing"

func TestGuardOfARequiredGlobInAMovedFolder(t *testing.T) {
	m := newMachine(t)
	m.spec.Write.Required = []string{"pinned/*.lock"}
	m.write("work/pinned/a.lock", "text")
	m.expectMove("work/pinned", "work/new", "may not be changed")

	m.spec.Write.Required = []string{"future/*.lock"}
	m.expectMove("work/pinned", "work/future", "may not be changed")
	m.expectMove("work/pinned", "work/new", allowed)
}

func TestGuardOfAReservedFileAgainstReview(t *testing.T) {
	m := newMachine(t)
	m.spec.Protected = []string{"bin/tool"}
	for name, want := range map[string]bool{"work/bin/tool": false, "work/.mcp.json": true} {
		m.write(name, "text")
		denial := New(m.spec).Check(Process, Write, m.path(name))
		if ruleOf(denial) != RuleProtected || denial.Reviewable != want {
			t.Errorf("%s: got %+v", name, denial)
		}
	}
}
