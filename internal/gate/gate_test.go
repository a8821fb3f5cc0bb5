package gate

import (
	"os"
	"strings"
	"testing"

	"lena-exec/audit"
	"lena-exec/rules"
)

var (
	allowing = rules.Finding{Decision: rules.Allow}
	asking   = rules.Finding{Decision: rules.Ask, Rule: "high-impact"}
)

// newGate returns a gate with a state of its own, and the records that it logs.
func newGate(t *testing.T) (Gate, *[]audit.Record) {
	var records []audit.Record
	return Gate{
		StateDir: t.TempDir(),
		Append:   func(record *audit.Record) error { records = append(records, *record); return nil },
		Redact:   func(text string) string { return text },
	}, &records
}

func limitedCall(finding rules.Finding) Call {
	return Call{
		Start: &audit.Record{Tool: "deploy"}, Finding: finding, Command: "target=staging",
		Quota: Quota{Workspace: "/w", Tool: "deploy", RunID: "a", Limit: 1},
	}
}

func TestGateFailsOnDamagedState(t *testing.T) {
	for name, c := range map[string]struct {
		finding rules.Finding
		dir     func(stateDir string) string
	}{"counters": {allowing, counterDir}, "questions": {asking, ticketDir}} {
		t.Run(name, func(t *testing.T) {
			g, records := newGate(t)
			if got, err := g.Admit(limitedCall(c.finding)); err != nil || got.Decision != c.finding.Decision {
				t.Fatalf("with sound state: %+v, %v", got, err)
			}
			if err := os.WriteFile(ledgerFile(c.dir(g.StateDir)), []byte("{"), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := g.Admit(limitedCall(c.finding)); err == nil || !strings.Contains(err.Error(), "is damaged") {
				t.Errorf("with damaged state: %v", err)
			}
			if len(*records) != 1 {
				t.Errorf("want only the first call's start record, got %+v", *records)
			}
		})
	}
}

func TestGateAsksNothingPastTheRateLimit(t *testing.T) {
	g, _ := newGate(t)
	if got, err := g.Admit(limitedCall(allowing)); err != nil || got.Decision != rules.Allow {
		t.Fatalf("the first call: %+v, %v", got, err)
	}
	if got, err := g.Admit(limitedCall(asking)); err != nil || got.Rule != rules.RateLimit {
		t.Errorf("the second call: %+v, %v", got, err)
	}
	if tickets, err := Waiting(g.StateDir); err != nil || len(tickets) != 0 {
		t.Errorf("waiting: %+v, %v", tickets, err)
	}
}

func TestGateLogsAProgramOnlyOnceApproved(t *testing.T) {
	g, records := newGate(t)
	record := &audit.Record{}
	got, err := g.AdmitProgram(record, asking, "git push")
	if err != nil || got.Decision != rules.Ask || len(*records) != 0 {
		t.Fatalf("before the answer: %+v, %v; logged %+v", got, err, *records)
	}
	if err := closeQuestion(g.StateDir, record.Approval.ID, audit.Approved, logged); err != nil {
		t.Fatal(err)
	}
	got, err = g.AdmitProgram(&audit.Record{}, asking, "git push")
	if err != nil || got.Decision != rules.Allow || len(*records) != 1 || (*records)[0].Event != audit.EventApproval {
		t.Errorf("after a yes: %+v, %v; logged %+v", got, err, *records)
	}
}
