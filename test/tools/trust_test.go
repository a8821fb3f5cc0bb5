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

func TestARunningServerStopsWhenTrustLapses(t *testing.T) {
	for name, argv := range map[string][]string{
		"mcp":                     {"lena-exec", "mcp"},
		"mcp under an entrypoint": {"lena-exec", "--entrypoint", "--", "lena-exec", "mcp"},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
				const text = "env: {set: {MODE: team}}\n"
				base := bed.Write(bed.Outside+"/base.yaml", text)
				bed.Write("lena-exec.yaml", "extends: "+base+"\n")
				bed.Shell("lena-exec trust --yes")
				c, echo := connect(t, bed, nil, argv...), arguments{"command": "echo mode=$MODE"}
				bed.Shell("lena-exec allow example.com") // which builds the policy anew
				c.call("run_shell", echo).expect(t, false, "mode=team")
				bed.Write(base, text+"# more\n")
				c.call("run_shell", echo).expect(t, true, "base.yaml has changed")
				bed.Write(base, text)
				c.call("run_shell", echo).expect(t, false, "mode=team")
				bed.Shell("lena-exec trust --remove")
				c.call("run_shell", echo).expect(t, true, "no longer trusted; the operator must restart")
			})
		})
	}
}

func TestAnEntrypointsAgentStopsWhenTrustLapses(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Write("lena-exec.yaml", "extends: "+bed.Write(bed.Outside+"/base.yaml", "env: {set: {MODE: team}}\n")+"\n")
		bed.Shell("lena-exec trust --yes")
		bed.Write("agent.sh", `while read -r line; do lena-exec -- "$line"; echo "status $?"; done`)
		agent := terminal.Start(t, bed.Command("lena-exec", "--entrypoint", "--", "sh", "agent.sh"))
		agent.Type("printf %s $MODE\n")
		agent.Expect("teamstatus 0")
		bed.Shell("lena-exec trust --remove")
		agent.Type("true\n")
		agent.Expect("no longer trusted")
		agent.Expect("status 125")
		agent.Type("\x04")
		agent.Wait()
	})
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
