package tools_test

import (
	"strings"
	"testing"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/terminal"
)

func TestTrustAsksOnATerminalAndCoversOnlyWhatItShowed(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	answer := func(reply string, meanwhile func()) (obeyed bool) {
		bed.Write("lena-exec.yaml", "network: [api.example.com]\n")
		person := terminal.Start(t, bed.Command("lena-exec", "trust"))
		person.Expect("adds api.example.com")
		person.Expect("[y/N]")
		meanwhile()
		person.Type(reply + "\n")
		person.Wait()
		return strings.Contains(bed.Lena("manifest").Stdout, ".example.com")
	}
	if answer("", func() {}) {
		t.Error("it is obeyed with no yes")
	}
	if answer("y", func() { bed.Write("lena-exec.yaml", "network: [other.example.com]\n") }) {
		t.Error("a file that was swapped during the question is obeyed")
	}
	bed.Shell("lena-exec trust --remove")
	if !answer("y", func() {}) {
		t.Error("it is not obeyed after a yes")
	}
}

func TestNoEntryLetsTheAgentTrustStopOrPrune(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	bed.Write("lena-exec.yaml", "network: [api.example.com]\n")
	bed.Write("hidden.sh", `cp "$(command -v lena-exec)" copy
		./copy trust --yes; ./copy jobs; ./copy jobs stop; ./copy prune --forget`)
	for _, e := range entries(t, bed) {
		e.expectVerdict(t, bed, "lena-exec trust --yes", "deny protected")
		runs := e.loggedAs != "" && e.name != "hook"
		if said := e.send("sh hidden.sh"); runs && strings.Count(said, "is for the operator") != 4 {
			t.Errorf("%s said:\n%s", e.name, said)
		}
	}
	if strings.Contains(bed.Lena("manifest").Stdout, "api.example.com") {
		t.Error("the project's manifest is obeyed")
	}
}
