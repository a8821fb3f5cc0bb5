package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lena-exec/audit"
	"lena-exec/rules"
)

func TestTrustOfVersion1IsReadAndNoDamagedOne(t *testing.T) {
	store := TrustStore{StateDir: t.TempDir(), Workspace: "/work/project"}
	sample, err := os.ReadFile("testdata/trust-v1.json")
	if err != nil || os.Mkdir(filepath.Dir(store.File()), 0o700) != nil {
		t.Fatal("cannot set up: ", err)
	}
	for text, problem := range map[string]string{
		string(sample): "", `{"version":2}`: "newer", `{"version":1}`: "damaged", "{": "trust --remove",
	} {
		if err := os.WriteFile(store.File(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		files, err := store.Read()
		isRead := err == nil && len(files) == 1 && files[0].Path == "/work/project/lena-exec.yaml"
		if isRead != (problem == "") || (err != nil && !strings.Contains(err.Error(), problem)) {
			t.Errorf("%s: got %v, %v", text, files, err)
		}
	}
}

func TestAnEarlierAlwaysDoesNotAnswerARequiredRule(t *testing.T) {
	dir := t.TempDir()
	log, err := audit.Open(audit.Config{Path: dir + "/log"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	g := Gate{
		StateDir: dir, Append: log.Append, Redact: func(text string) string { return text },
		Grants: Grants{Store: GrantStore{StateDir: dir, Workspace: "/work"}},
	}
	ask := func(required bool) (rules.Decision, string) {
		record := &audit.Record{Workspace: "/work", Cwd: "/work"}
		finding, err := g.AdmitProgram(record, rules.Finding{Decision: rules.Ask, Rule: "r", Required: required}, "release")
		if err != nil {
			t.Fatal(err)
		}
		return finding.Decision, record.Approval.ID
	}
	_, id := ask(false)
	if err := Answer(dir, log, id, audit.Granted, "test"); err != nil {
		t.Fatal(err)
	}
	ask(false) // uses up any yes for once that came with it
	if decision, _ := ask(false); decision != rules.Allow {
		t.Errorf("after always, the user's own rule gives %s", decision)
	}
	decision, id := ask(true)
	if decision != rules.Ask || Answer(dir, log, id, audit.Granted, "test") == nil {
		t.Errorf("a required rule gives %s, or takes always for an answer", decision)
	}
}
