package hook

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"lena-exec/audit"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/tools"
	"lena-exec/rules"
)

// judge decides one call.
type judge struct {
	Setup
	client Client
	call   call
}

// use is a call, or a part of one, as a use of a tool of the manifest.
type use struct {
	tool    string
	args    map[string]string
	finding *rules.Finding // nil if the tool's constraints allow it
}

func (u use) denied() bool { return u.finding != nil && u.finding.Decision == rules.Deny }

func (j judge) use(tool string, args map[string]string) use {
	return use{tool, args, tools.Check(j.Session, tool, args)}
}

func (j judge) decide() (answer, error) {
	var (
		uses      []use
		rewritten fields
		err       error
	)
	switch tool := j.client.builtin(j.call.tool); tool.kind {
	case bookkeeping:
		if _, listed := j.Session.Policy.Tools[j.call.tool]; listed {
			uses = j.namedUses()
		}
	case named:
		uses = j.namedUses()
	case upload:
		uses, err = j.uploadUses(tool)
	case shell:
		return j.shell(tool)
	case otherShell:
		err = fmt.Errorf("commands of the tool %s cannot be confined; use the Bash tool", j.call.tool)
	case read, write, edit:
		uses, err = j.fileUses(tool)
	case patch:
		uses, err = j.patchUses(tool)
	case list:
		uses, err = j.listUses(tool)
	case search:
		uses, rewritten, err = j.searchUses(tool)
	case readGlobs:
		uses, err = j.globUses(tool)
	case fetch:
		uses, err = j.fetchUses(tool)
	}
	if err != nil {
		return j.refuse(err)
	}
	a, err := j.admitAll(uses)
	if a.decision != rules.Deny {
		a.input = rewritten
	}
	return a, err
}

// admitAll logs every part of a call that goes ahead, or the one that stops it.
func (j judge) admitAll(uses []use) (answer, error) {
	for _, u := range uses {
		if u.denied() {
			return j.admit(j.request(u))
		}
	}
	overall := answer{decision: rules.Allow}
	for _, u := range uses {
		a, err := j.admit(j.request(u))
		if err != nil || a.decision == rules.Deny {
			return a, err
		}
		if a.decision == rules.Ask {
			overall = a
		}
	}
	return overall, nil
}

func (j judge) request(u use) pipeline.Request {
	request := pipeline.Request{
		Entry: audit.EntryHook, Tool: u.tool, Args: u.args, Denied: u.finding,
		Reason: j.call.reason(), RunID: j.call.session, Cwd: j.cwd(),
		ClientAsks: j.clientAsks(),
	}
	tools.Scrub(j.Session.Redactor(), &request)
	return request
}

func (j judge) admit(request pipeline.Request) (answer, error) {
	result := j.Session.Admit(request)
	switch v := result.Verdict; {
	case result.Err != nil:
		return answer{}, result.Err
	case v.Decision == rules.Allow:
		return answer{decision: rules.Allow}, nil
	case v.Decision == rules.Ask && request.ClientAsks:
		return answer{decision: rules.Ask, reason: j.shown("lena-exec asks: " + v.What + " (" + v.Rule + ")")}, nil
	default:
		return answer{
			decision: rules.Deny,
			reason:   strings.TrimSpace(j.shown("lena-exec: denied: "+v.What+" ("+v.Rule+")") + "\n" + j.shown(v.Hint)),
		}, nil
	}
}

// shown makes text fit for the model and for a terminal.
func (j judge) shown(text string) string { return audit.Printable(j.Session.Redactor().Text(text)) }

// refuse denies and logs a call that makes no sense.
func (j judge) refuse(cause error) (answer, error) {
	return j.admit(j.request(use{tool: cmp.Or(j.call.tool, "unknown"), finding: &rules.Finding{
		Decision: rules.Deny,
		Rule:     rules.Tool,
		What:     cause.Error(),
		Hint:     "correct the call, or do the same with a shell command",
	}}))
}

// cwd is where the client takes a relative path from. The model can move it,
// so it has no say in what the workspace is.
func (j judge) cwd() string {
	if filepath.IsAbs(j.call.cwd) {
		return j.call.cwd
	}
	return j.Session.Paths.Root()
}
