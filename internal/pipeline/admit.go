package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lena-exec/audit"
	"lena-exec/internal/gate/approval"
	"lena-exec/internal/gate/quota"
	"lena-exec/internal/pipeline/shellargs"
	"lena-exec/internal/sandbox"
	"lena-exec/parse"
	"lena-exec/rules"
)

// Judge gives the verdict alone: it runs nothing and logs nothing.
func (s *Session) Judge(request Request) rules.Verdict {
	in, err := s.begin(request)
	if err != nil {
		return verdictOf(rules.Finding{Decision: rules.Deny, Rule: rules.Tool, What: err.Error()})
	}
	return in.judge()
}

// Admit judges a request, settles approvals and rate limits, and writes the
// start record. It runs nothing.
func (s *Session) Admit(request Request) Result {
	in, err := s.begin(request)
	if err != nil {
		return in.fail(err)
	}
	return in.admit(false)
}

func verdictOf(finding rules.Finding) rules.Verdict {
	return rules.Verdict{Finding: finding, Findings: []rules.Finding{finding}}
}

func (in *invocation) judge() rules.Verdict {
	own := in.Denied
	verdict := rules.Verdict{Finding: rules.Finding{Decision: rules.Allow}}
	if in.runs() {
		in.filterEnvironment()
	}
	if in.runs() && !in.Trusted {
		verdict = in.applyRules()
		if gate := in.policy.ToolDecision(
			audit.ShellTool,
		); gate != rules.Allow &&
			(own == nil || own.Decision != rules.Deny) {
			own = &rules.Finding{
				Decision: gate,
				Rule:     rules.Tool,
				What:     "the manifest does not allow free-form commands",
				Hint:     "use one of its named tools, with `lena-exec call`",
			}
			if gate == rules.Ask {
				own.What = "the manifest wants a person to approve each command"
			}
		}
	}
	if own == nil {
		return verdict
	}
	// A refusal comes before a question, and the entry's own refusal before all.
	if (own == in.Denied && own.Decision == rules.Deny) || verdict.Decision == rules.Allow ||
		(own.Decision == rules.Deny && verdict.Decision == rules.Ask) {
		verdict.Finding, verdict.Findings = *own, append([]rules.Finding{*own}, verdict.Findings...)
	} else {
		verdict.Findings = append(verdict.Findings, *own)
	}
	return verdict
}

func (in *invocation) applyRules() rules.Verdict {
	judge := rules.Judge{Config: in.policy.Rules, Paths: in.paths, Cwd: in.Cwd, Env: in.env}
	switch shell := in.Shell; {
	case len(in.Argv) > 0:
		return judge.Argv(in.Argv)
	case shell == nil:
		return judge.Script(in.Script)
	case shell.Source == shellargs.Inline:
		return judge.Script(in.Script, shell.Params...)
	default:
		return judge.Script(in.Script, append([]string{shell.Operand}, shell.Params...)...)
	}
}

func (in *invocation) admit(willRun bool) Result {
	result := Result{ID: in.subject.ID, Verdict: in.judge()}
	record := in.subject.Record(audit.EventStart)
	if err := in.gate(&result, record); err != nil {
		return in.fail(err)
	}
	verdict := &result.Verdict
	record.Decision, record.Rule, record.Message = string(verdict.Decision), verdict.Rule, verdict.What
	record.Op, record.Target = verdict.Op, verdict.Target
	record.JudgedOnly = !willRun && verdict.Decision == rules.Allow && in.Entry != audit.EntryHook
	switch {
	case verdict.Rule == rules.Syntax:
		result.Status = sandbox.StatusSyntax
	case verdict.Decision != rules.Allow:
		result.Status = sandbox.StatusRefused
	}
	if err := in.logStart(record); err != nil {
		result.Status, result.Err = sandbox.StatusFailed, err
	}
	return result
}

func (in *invocation) logStart(record *audit.Record) error {
	s := in.session
	record.Parent, record.Cwd, record.Manifest = s.parent, in.Cwd, s.Policy.File
	record.Policy, record.PolicyDigest, record.Relaxed = s.Policy.Name, s.Policy.Digest, s.operator.relaxed()
	if err := s.append(record); err != nil {
		return fmt.Errorf("nothing ran, because the log cannot be written: %w", err)
	}
	return nil
}

// fail logs, if it can, a request that lena-exec could not even judge or start.
func (in *invocation) fail(cause error) Result {
	record := in.subject.Record(audit.EventStart)
	record.Decision, record.Message = string(rules.Deny), cause.Error()
	_ = in.logStart(record)
	return Result{ID: in.subject.ID, Status: sandbox.StatusFailed, Err: cause,
		Verdict: verdictOf(rules.Finding{Decision: rules.Deny, Rule: rules.Tool, What: cause.Error()})}
}

// gate applies the human gate and the rate limit to a verdict.
func (in *invocation) gate(result *Result, record *audit.Record) error {
	s, verdict := in.session, &result.Verdict
	call := quota.Call{Workspace: s.Paths.Root(), Tool: in.Tool, RunID: s.RunID, Limit: s.Policy.Tools[in.Tool].PerRun}
	if call.RunID == "" && !s.Nested {
		call.RunID = in.RunID
	}
	if in.Entry == audit.EntryHook && in.Tool == audit.ShellTool {
		call.Tool += " (hook)" // the wrapper counts the same command again
	}
	var err error
	if verdict.Decision == rules.Ask {
		if call.Limit > 0 {
			err = quota.Peek(s.Policy.StateDir, call)
		}
		if err == nil {
			err = in.ask(result, record)
		}
	}
	if err == nil && verdict.Decision == rules.Allow && call.Limit > 0 {
		err = quota.Take(s.Policy.StateDir, call)
	}
	if errors.Is(err, quota.ErrExhausted) {
		*verdict = verdictOf(rules.Finding{
			Decision: rules.Deny,
			Rule:     rules.RateLimit,
			What: fmt.Sprintf(
				"%s has had its %d calls in this run",
				in.Tool,
				call.Limit,
			),
			Hint: "do not retry; an operator starts a new run with --run-id",
		})
		return nil
	}
	return err
}

func (in *invocation) ask(result *Result, record *audit.Record) (err error) {
	s, verdict, question := in.session, &result.Verdict, in.question(result.Verdict.Rule)
	approved := false
	if in.ClientAsks && !s.Nested {
		result.Approval, err = approval.Refer(s.Policy.StateDir, question)
	} else if result.Approval, approved, err = approval.Redeem(s.Policy.StateDir, question); !approved {
		verdict.Hint = sandbox.ApprovalHint(result.Approval)
	}
	record.Approval = &audit.Approval{ID: result.Approval, Question: question.Text(), Answer: audit.Unanswered}
	if approved {
		record.Approval.Answer = audit.Approved
		for _, finding := range verdict.Findings {
			in.approved = append(in.approved, finding.Rule)
		}
		verdict.Finding = rules.Finding{Decision: rules.Allow, Rule: verdict.Rule}
	}
	return err
}

func (in *invocation) question(rule string) approval.Question {
	command := approval.Arguments(in.Args)
	if in.Tool == audit.ShellTool {
		command = in.command()
		// The hook sees the model's command, and the shell that inside the client's wrapper.
		if wrapped, isWrapped := parse.Unwrap(command); isWrapped && in.onlyInside(wrapped.Command) {
			command = wrapped.Command
		}
		if command = strings.TrimSpace(command); in.Args["params"] != "" {
			command += " # " + in.Args["params"]
		}
	}
	return approval.Question{
		Workspace: in.subject.Workspace,
		Cwd:       in.Cwd,
		Tool:      in.Tool,
		Command:   command,
		Rule:      rule,
		Entry:     in.Entry,
		RunID:     in.subject.RunID,
		PRID:      in.subject.PRID,
		Log:       in.policy.Audit,
		Redacted:  in.session.Redactor().Text(command),
	}
}

// onlyInside reports whether all that needs approval is in the wrapped command.
// Otherwise a forged wrapper could put a second push beside the approved one.
func (in *invocation) onlyInside(command string) bool {
	judge := rules.Judge{Config: in.policy.Rules, Paths: in.paths, Cwd: in.Cwd, Env: in.env}
	return slices.EqualFunc(judge.Script(command).Findings, judge.Script(in.Script).Findings,
		func(a, b rules.Finding) bool { return a.Rule == b.Rule && a.What == b.What })
}
