package pipeline

import (
	"cmp"
	"maps"
	"slices"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline/shellargs"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Judge gives the verdict alone: it runs nothing and logs nothing.
func (s *Session) Judge(request Request) rules.Verdict {
	in, err := s.begin(request)
	if err != nil {
		return deny(rules.Tool, err.Error(), "").Verdict()
	}
	return in.judge()
}

// judge joins what the manifest's tools say of the call with what the rules say of its command.
func (in *invocation) judge() rules.Verdict {
	verdict := rules.Verdict{Finding: rules.Finding{Decision: rules.Allow}}
	if in.hasCommand() && !in.Trusted {
		verdict = in.applyRules()
	} else if in.hasCommand() && in.policy.Rules.HasRequired() && !in.isOwnHelper() {
		verdict = in.applyRules().OnlyRequired()
	}
	switch call := in.callFinding; {
	case call == nil:
	case call.Decision == rules.Deny || verdict.Decision == rules.Allow:
		verdict.Finding, verdict.Findings = *call, slices.Insert(verdict.Findings, 0, *call)
	default:
		// A question must never stand for a refusal, and a rule's question says more than the tool's.
		verdict.Findings = append(verdict.Findings, *call)
	}
	return verdict
}

// judgeCall judges all but the text of the command. It returns nil if nothing is against the request.
func (in *invocation) judgeCall() *rules.Finding {
	switch {
	case in.Malformed != nil:
		return deny(cmp.Or(in.Malformed.Rule, rules.Tool), in.Malformed.What, in.Malformed.Hint)
	case in.OperatorOnly:
		what := "`lena-exec " + in.Argv[1] + "` is for the operator"
		return deny(rules.Protected, what, "a person can run it outside the sandbox")
	case in.scriptDenial != nil:
		return denyPath(in.scriptDenial)
	case in.Trusted:
		return nil
	case in.freeForm:
		return in.judgeFreeForm()
	case in.Entry == audit.EntryHook:
		return in.judgeClientCall()
	}
	return in.judgeOwnCall()
}

// judgeFreeForm treats a command as the call of run_shell that it amounts to.
func (in *invocation) judgeFreeForm() *rules.Finding {
	if in.policy.ToolDecision(manifest.RunShell) == rules.Deny {
		const hint = "use one of its named tools, with `lena-exec call`"
		return deny(rules.Tool, "the manifest does not allow free-form commands", hint)
	}
	params := map[string]string{argParams: in.Args[argParams]}
	return cmp.Or(in.checkCredentials(nil, params), in.checkTool(map[string]string{argCommand: in.Args[argCommand]}))
}

// judgeClientCall judges a call that the client will carry out.
func (in *invocation) judgeClientCall() *rules.Finding {
	if hidden := in.Client.SweptUp; hidden != nil {
		return deny(hidden.Rule, "this would read "+hidden.Path+", which "+hidden.Why, hidden.Hint)
	}
	args := map[string]string{}
	maps.Copy(args, in.Args)
	maps.Copy(args, in.Client.Unlogged)
	finding := in.checkTool(args)
	switch {
	case finding == nil:
	case finding.Rule == rules.MustBeWithin && in.Client.OwnFile:
		return nil
	case finding.Decision == rules.Ask:
		in.Args = args
	}
	return finding
}

// judgeOwnCall judges a call that lena-exec will carry out.
func (in *invocation) judgeOwnCall() *rules.Finding {
	if _, listed := in.policy.Tools[in.Tool]; !listed && !IsBuiltin(in.Tool) {
		return notAllowed(in.policy, in.Tool) // `default: allow` is about a client's own tools
	}
	finding := in.checkTool(in.Args)
	if isRefusal(finding) {
		return finding
	}
	return cmp.Or(in.checkRunnable(), finding)
}

func (in *invocation) ruleJudge() rules.Judge {
	return rules.Judge{Config: in.policy.Rules, Paths: in.paths, Cwd: in.Cwd, Env: in.env, LeavesEdits: !in.OnlyChecked}
}

func (in *invocation) applyRules() rules.Verdict {
	judge := in.ruleJudge()
	switch shell := in.Shell; {
	case in.leaves:
		return in.judgeOutside()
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

func isRefusal(finding *rules.Finding) bool { return finding != nil && finding.Decision == rules.Deny }

func deny(rule, what, hint string) *rules.Finding {
	return &rules.Finding{Decision: rules.Deny, Rule: rule, What: what, Hint: hint}
}

// denyPath refuses a file that a request names. It gives no target, from which
// `suggest` would propose a grant: no grant lifts a tool's own constraint.
func denyPath(denial *workspace.Denial) *rules.Finding {
	finding := rules.FromDenial("", denial)
	return deny(finding.Rule, finding.What, finding.Hint)
}

// isOwnHelper is true of a trusted command that is lena-exec's own, and no agent or named tool.
func (in *invocation) isOwnHelper() bool {
	return in.Entry != audit.EntryEntrypoint && IsBuiltin(in.Tool)
}
