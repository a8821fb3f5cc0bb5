package pipeline

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/sandbox"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Run admits a request and runs it in a sandbox. Cancelling ctx ends the
// command and all that it started. Refusals and failures go to its stderr.
func (s *Session) Run(ctx context.Context, request Request) Result {
	in, result := s.attempt(ctx, request)
	if in.awaitAnswer(ctx, &result) {
		request.RunID, request.Reason = in.RunID, in.Reason // a hook's note is read only once
		in, result = s.attempt(ctx, request)
	}
	if result.Err != nil {
		in.say(sandbox.Failure(s.redact(result.Err.Error())))
	} else if result.Verdict.Decision != rules.Allow {
		in.say(result.Verdict.Redacted(s.redact).Message())
	}
	return result
}

func (s *Session) attempt(ctx context.Context, request Request) (*invocation, Result) {
	in, err := s.begin(request)
	switch {
	case err != nil:
		return in, in.fail(err)
	case in.leaves:
		return in, in.runOutside(ctx)
	case in.hasCommand():
		return in, in.run(ctx)
	}
	return in, in.admit(false)
}

func (in *invocation) say(text string) {
	if stderr := in.Stdio[2]; stderr != nil {
		_, _ = stderr.WriteString(text)
	}
}

func (in *invocation) run(ctx context.Context) Result {
	s := in.session
	// The supervisor starts up while the command is being judged.
	box, startErr := in.startSandbox()
	if startErr == nil {
		defer box.Close()
	}
	in.sayNotices()
	result := in.admit(true)
	if result.Status != 0 {
		return result
	}
	log, _ := s.Log()
	var outcome *audit.Result
	job, err := in.job(result.Verdict)
	if startErr != nil {
		err = startErr
	}
	if err == nil {
		in.noteWithheld(result.Verdict.Variables)
		outcome, err = box.Run(ctx, job, log.Files(), in.signalsToPassOn())
	}
	if err != nil {
		s.UndoStore().SealAbandoned(in.subject.ID)
		outcome, result.Err = &audit.Result{ExitCode: sandbox.StatusFailed, Error: err.Error()}, err
	}
	in.logEnd(outcome)
	if startErr == nil {
		result.DieOf = box.SharedDeath(outcome)
		box.Logged()
	}
	result.Status = outcome.ExitCode
	return result
}

// logEnd writes the end record.
func (in *invocation) logEnd(outcome *audit.Result) {
	if in.Output != nil {
		output := in.Output()
		outcome.Output = &output
	}
	if err := in.session.append(in.subject.End(outcome)); err != nil {
		in.say(sandbox.Failure("the command ran, but its end is missing from the log: " + err.Error()))
	}
}

func (in *invocation) signalsToPassOn() sandbox.Signals {
	switch {
	case in.Output != nil:
		return sandbox.NoSignals
	case in.session.Nested:
		return sandbox.RelayedSignals
	}
	return sandbox.AllSignals
}

// startSandbox starts the supervisor, and says what it needs to reach beyond the command's own policy.
func (in *invocation) startSandbox() (*sandbox.Sandbox, error) {
	s := in.session
	// Opening the log comes first: it makes its directory, or takes its descriptor.
	if _, err := s.Log(); err != nil {
		return nil, err
	}
	if err := s.makePlaces(); err != nil {
		return nil, err
	}
	needs := workspace.BrokerNeeds{Write: []string{s.Policy.StateDir},
		Read: []string{"/etc/resolv.conf", "/etc/hosts", "/etc/passwd"}}
	needs.Read = append(needs.Read, in.filesForRelay()...)
	if log := s.Policy.Audit; !log.IsDescriptor() {
		needs.Write = append(needs.Write, filepath.Dir(log.Path))
	}
	for _, tool := range s.Policy.Tools { // for nested calls
		needs.Read, needs.Write = append(needs.Read, tool.Read...), append(needs.Write, tool.Write...)
	}
	for _, file := range s.Policy.Source.Trusted { // a nested call checks that they are unchanged
		needs.Read = append(needs.Read, file.Path)
	}
	for _, stream := range in.Stdio {
		if stream == nil {
			var err error
			if stream, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
				return nil, err
			}
			defer stream.Close()
		}
		needs.Streams = append(needs.Streams, stream)
	}
	dir := in.Cwd
	if here, _ := unix.Getwd(); here == dir {
		dir = "" // inheriting it needs no right to search the directories above
	}
	return sandbox.Start(in.paths, needs, dir)
}

// job is all that the supervisor is told.
func (in *invocation) job(verdict rules.Verdict) (*sandbox.Job, error) {
	s, policy := in.session, in.policy
	job := &sandbox.Job{
		Paths: in.paths.Spec(), Network: policy.Network, Rules: policy.Rules, Limits: policy.Limits,
		Undo: policy.Undo, Approved: in.approved, Agent: in.Entry == audit.EntryEntrypoint,
		Audit: policy.Audit, Subject: in.subject, Credentials: s.credentials(), StateDir: policy.StateDir, HostEnv: s.Env,
		Grants: policy.Grants, Listener: in.Listener,
	}
	job.Paths.EnvFiles.Kept = slices.Concat(policy.Env.Allow, policy.Env.Granted)
	job.Paths.HoldsCredentials = job.Agent || !IsBuiltin(in.Tool)
	job.Held, job.Untraceable = in.grantsHeld(), job.Agent && len(policy.Entrypoint.Env) > 0
	job.Limits.Time = shorter(job.Limits.Time, in.timeout)
	if job.Agent {
		// The manifest's limits are for each command. The required ones hold, or --entrypoint would lift them.
		job.Limits = policy.Required.Limits
		job.Limits.Time = shorter(job.Limits.Time, s.operator.Timeout)
	}
	outputs, err := in.addCredentials(job)
	if err != nil {
		return nil, err
	}
	job.User = in.userSettings()
	in.addRegistryTokens(job)
	addUsersRoots(job)
	job.Session = s.forNestedCalls(in.subject.ID, in.subject.RunID, job.Paths.Git, outputs, job.User.Files)
	if err := in.choosePrograms(job, verdict.Argv); err != nil {
		return nil, err
	}
	job.Search = in.searchPlan(job)
	return job, nil
}

// noteWithheld spares the model the search for why a variable is empty.
func (in *invocation) noteWithheld(variables []string) {
	variables = slices.DeleteFunc(slices.Clone(variables), func(name string) bool {
		_, withheld := in.withheld[name]
		return !withheld
	})
	if len(variables) == 0 {
		return
	}
	what := "$" + strings.Join(variables, ", $") + " is withheld from commands, so it is unset"
	finding := deny(rules.Env, what, orAskFor+in.policy.Paths.Widening.Variables(variables...))
	in.say(finding.Message())
	for _, name := range variables {
		finding.Op, finding.Target = rules.Env, name
		_ = in.session.append(finding.Fill(in.subject.Record(audit.EventDenial))) // it is withheld all the same
	}
}
