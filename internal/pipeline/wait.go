package pipeline

import (
	"context"
	"sync"

	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/internal/sandbox"
	"lena-exec/rules"
)

// awaitAnswer lets a call that needs a yes wait for it, while someone watches. It
// reports whether the call should be made again, which judges it anew and uses the
// yes. The question is logged by now, so a caller that gives up leaves a trace.
func (in *invocation) awaitAnswer(ctx context.Context, result *Result) bool {
	if result.Err != nil || result.Verdict.Decision != rules.Ask || in.Listener != "" {
		return false
	}
	if in.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, in.timeout)
		defer cancel()
	}
	tell := sync.OnceFunc(func() { in.say(sandbox.Failure("waiting for a person to answer question " + result.Approval)) })
	outcome := gate.Await(ctx, in.policy.StateDir, result.Approval, func() bool {
		tell()
		return false
	})
	if outcome == gate.Declined {
		result.Verdict.Decision, result.Verdict.Hint = rules.Deny, "a person said no; carry on without it"
	}
	return outcome == gate.Answered
}

// relayWillAsk reports whether a tool may set out for an unlisted host, since its
// connection will wait for a person. A client's own tool passes no relay.
func (in *invocation) relayWillAsk(untrustedHost string) bool {
	s := in.session
	if in.Entry == audit.EntryHook || !s.Policy.Grants.Apply() {
		return false
	}
	asking := gate.Gate{StateDir: s.Policy.StateDir, Redact: s.redact, Grants: s.Policy.Grants, Listener: in.Listener}
	record := func() *audit.Record { return &audit.Record{Workspace: s.Paths.Root()} }
	return asking.Hosts(in.policy.Network, record).MayAsk(untrustedHost)
}
