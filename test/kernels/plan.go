package main

import "fmt"

// suite is a package in test/, and the tests to run, or "" for all.
type suite struct{ name, run string }

// plan is what each guest does.
type plan struct {
	suites   []suite
	complete bool // a test that lacks a prerequisite fails
	refusals bool // also try kernels on which lena-exec must refuse to run
}

func fullPlan() plan {
	return plan{refusals: true, suites: []suite{
		{name: "transcripts", run: "TestScript/^(confine|work)-/^user$"},
		{name: "differential"},
		{name: "races"},
		{name: "escapes"},
		{name: "faults"},
		{name: "shell"},
		{name: "hosts"},
		{name: "undo", run: "TestRandomChanges|TestKilled|TestWritesThat|TestNothingIsRestored"},
	}}
}

// quickPlan fits in CI. It favours what differs between kernels, and
// names each transcript, so that new ones do not lengthen it.
func quickPlan() plan {
	const transcripts = "confine-(network|outside-change|outside-read|own-descriptors|processes|read-only|" +
		"refusals|secret-change|secret-deep|shared-links)|work-files"
	return plan{complete: true, refusals: true, suites: []suite{
		{name: "transcripts", run: "TestScript/^(" + transcripts + ")$/^user$"},
		{name: "differential"},
		{name: "escapes", run: "TestOutsideProcess|TestOtherABIs|TestATracer"},
		{name: "shell", run: "TestEachSignal|TestCtrlCEndsTheCallers"},
		{name: "undo", run: "TestWritesThat|TestNothingIsRestored"},
	}}
}

// script is the first boot's part of the plan, as calls of init.sh's functions.
func (p plan) script() string {
	script := "yama 1\n"
	if p.complete {
		script += "CI=true\n"
	}
	for _, s := range p.suites {
		script += fmt.Sprintf("suite %s '%s'\n", s.name, s.run)
	}
	if p.refusals {
		script += "yama 2\nrefuses yama\n"
	}
	return script
}
