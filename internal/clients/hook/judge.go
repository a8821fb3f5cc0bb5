package hook

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"lena-exec/audit"
	"lena-exec/internal/pipeline"
	"lena-exec/rules"
)

// judge puts one call of a client to the pipeline.
type judge struct {
	Setup
	client Client
	call   call
	// editsListed says that the call's edits of protected files have been worked out, and are judged by content.
	editsListed bool
}

// use is a call, or a part of one, as a use of a tool of the manifest.
type use struct {
	pipeline.Request
	decision rules.Decision // the pipeline's, before approvals and rate limits
}

func (u use) denied() bool { return u.decision == rules.Deny }

func (j judge) use(tool string, args map[string]string) use { return j.judged(j.request(tool, args)) }

// judged asks the pipeline ahead of logging, since a call has no parts to log if one of them is refused.
func (j judge) judged(request pipeline.Request) use {
	return use{request, j.Session.Judge(request).Decision}
}

func (j judge) decide() (answer, error) {
	tool := j.client.builtin(j.call.tool)
	if err := j.checkTool(tool); err != nil {
		return j.refuse(err)
	}
	var (
		uses      []use
		rewritten fields
		err       error
	)
	switch tool.kind {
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
	if err == nil {
		uses, err = j.withHiddenUses(tool, uses)
	}
	if err == nil {
		err = j.checkInstructions(tool, uses)
	}
	if err != nil {
		return j.refuse(err)
	}
	a, id, err := j.admitAll(uses)
	if err == nil && a.decision != rules.Deny {
		err = j.saveForUndo(tool, id)
	}
	if a.decision != rules.Deny {
		a.input = rewritten
	}
	return a, err
}

// admitAll logs every part of a call that goes ahead, or the one that stops it. It returns the first part's id.
func (j judge) admitAll(uses []use) (overall answer, id string, err error) {
	for _, u := range uses {
		if u.denied() {
			overall, err = j.admit(u.Request)
			return overall, "", err
		}
	}
	overall = answer{decision: rules.Allow}
	for _, u := range uses {
		result := j.Session.Admit(u.Request)
		a, err := j.answerFor(u.Request, result)
		if err != nil || a.decision == rules.Deny {
			return a, "", err
		}
		if id = cmp.Or(id, result.ID); a.decision == rules.Ask {
			overall = a
		}
	}
	return overall, id, nil
}

func (j judge) request(tool string, args map[string]string) pipeline.Request {
	return pipeline.Request{
		Entry: audit.EntryHook, Tool: cmp.Or(tool, "unknown"), Args: args,
		Reason: j.call.reason(), RunID: j.call.session, Cwd: j.cwd(),
		Client: pipeline.ClientCall{Asks: j.clientAsks(), EditsListed: j.editsListed},
	}
}

func (j judge) admit(request pipeline.Request) (answer, error) {
	return j.answerFor(request, j.Session.Admit(request))
}

func (j judge) answerFor(request pipeline.Request, result pipeline.Result) (answer, error) {
	switch finding := result.Verdict.Redacted(j.Session.Redactor().Text); {
	case result.Err != nil:
		return answer{}, result.Err
	case finding.Decision == rules.Allow:
		return answer{decision: rules.Allow}, nil
	case finding.Decision == rules.Ask && request.Client.Asks:
		return answer{decision: rules.Ask, reason: "lena-exec asks: " + finding.Summary()}, nil
	default:
		return answer{decision: rules.Deny, reason: strings.TrimSpace(finding.Message())}, nil
	}
}

// refuse has a call that makes no sense denied and logged.
func (j judge) refuse(cause error) (answer, error) {
	request := j.request(j.call.tool, nil)
	if unclear, isUnclear := errors.AsType[unclearEdit](cause); isUnclear {
		const hint = "quote the old text exactly, write the whole file, or use a shell command"
		request.Malformed = &pipeline.Mistake{Rule: rules.Protected, What: unclear.Error(), Hint: hint}
		return j.admit(request)
	}
	request.Malformed = &pipeline.Mistake{
		What: cause.Error(),
		Hint: "correct the call, or do the same with a shell command",
	}
	return j.admit(request)
}

// cwd is where the client takes a relative path from. The model can move it,
// so it has no say in what the workspace is.
func (j judge) cwd() string {
	if filepath.IsAbs(j.call.cwd) {
		return j.call.cwd
	}
	return j.Session.Paths.Root()
}
