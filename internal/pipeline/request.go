package pipeline

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"lena-exec/audit"
	"lena-exec/internal/clients"
	"lena-exec/internal/host/caches"
	"lena-exec/internal/host/environ"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline/shellargs"
	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/sockets"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Request is one invocation, from any entry.
type Request struct {
	Entry  string            // one of audit's entries
	Tool   string            // empty is run_shell
	Args   map[string]string // for the log; empty is the command itself
	Reason string
	Cwd    string // empty is the session's
	RunID  string // the client's conversation, used where the operator named no run

	// What to run: a script, an argv, or nothing for a tool that is only judged.
	Script string
	Argv   []string
	// Shell is set if the script came with bash's options, or not through -c.
	Shell *shellargs.Invocation

	Stdio   [3]*os.File // nil is /dev/null
	Timeout time.Duration

	// Trusted marks an Argv from the manifest or the operator, which the rules do not judge.
	Trusted bool
	Grant   manifest.Grant
	// Denied is what the entry's own check has refused or wants asked.
	Denied *rules.Finding
	// ClientAsks means that the client puts a question to its user itself.
	ClientAsks bool
	// Output is called when the command has ended, for the end record.
	Output func() audit.Output
}

// Result is what came of a request.
type Result struct {
	ID       string
	Status   int
	Verdict  rules.Verdict
	Approval string // the id of the question that was filed or answered
	Err      error  // why the status is 125
}

// invocation is a request on its way down the pipeline.
type invocation struct {
	Request
	session *Session
	subject sandbox.Subject

	policy   *manifest.Policy // with the request's grant
	paths    *workspace.Policy
	env      []string
	withheld map[string]string
	approved []string
}

func (r *Request) runs() bool { return r.Script != "" || len(r.Argv) > 0 || r.Shell != nil }

// command spells what is to run, as the log and a person see it.
func (r *Request) command() string {
	switch {
	case len(r.Argv) > 0:
		return shellargs.Quote(r.Argv...)
	case r.Shell != nil && r.Shell.Source == shellargs.Interactive:
		return shellargs.Quote(slices.Concat([]string{cmp.Or(r.Shell.Name, "bash")}, r.Shell.Options)...)
	}
	return r.Script
}

func (s *Session) begin(request Request) (*invocation, error) {
	in := &invocation{Request: request, session: s, policy: s.Policy, paths: s.Paths}
	in.Tool, in.Cwd, in.Reason = cmp.Or(
		in.Tool,
		audit.ShellTool,
	), cmp.Or(
		in.Cwd,
		s.Cwd,
	), cmp.Or(
		in.Reason,
		s.operator.Reason,
	)
	if s.Nested && in.Entry == audit.EntryCLI {
		in.Entry = audit.EntryNested
	}
	if in.Entry == audit.EntryCLI && in.Script != "" {
		in.adoptWrapper()
	}
	if len(in.Args) == 0 && in.runs() && in.Tool == audit.ShellTool {
		in.Args = map[string]string{audit.CommandArg: in.command()}
		if shell := in.Shell; shell != nil && shell.Source == shellargs.File {
			in.Args["file"] = shell.Operand
		}
		if shell := in.Shell; shell != nil && len(shell.Params) > 0 {
			in.Args["params"] = shellargs.Quote(shell.Params...)
		}
	}
	in.subject = sandbox.Subject{
		RunID:     s.runID(&in.Request),
		ID:        audit.NewID(),
		Entry:     in.Entry,
		Workspace: s.Paths.Root(),
		Tool:      in.Tool,
		Args:      in.Args,
		Reason:    in.Reason,
		PRID:      s.PRID,
	}
	if g := in.Grant; len(g.Hosts)+len(g.Env)+len(g.Read)+len(g.Write) > 0 {
		wider, err := s.Policy.With(g)
		if err != nil {
			return in, err
		}
		in.policy, in.paths = wider, workspace.New(wider.Paths)
	}
	return in, nil
}

// adoptWrapper takes what a client's wrapper needs, and what its hook noted of the command.
func (in *invocation) adoptWrapper() {
	s := in.session
	if grant := clients.WrapperGrant(in.Script, s.Env, s.Paths.Home()); len(grant.Read)+len(grant.Write) > 0 {
		in.Grant.Read, in.Grant.Write = slices.Concat(in.Grant.Read, grant.Read), slices.Concat(in.Grant.Write, grant.Write)
		in.Grant.Literal = true
	}
	note := clients.TakeNote(s.Policy.StateDir, s.Paths.Root(), in.Script)
	in.RunID, in.Reason = cmp.Or(in.RunID, note.RunID), cmp.Or(in.Reason, note.Reason)
}

func (in *invocation) filterEnvironment() {
	s, source := in.session, in.session.callerEnv
	if in.Trusted {
		source = s.Env // an agent must not set PATH or LD_PRELOAD for the program that holds a token
	} else if s.Nested {
		source = slices.DeleteFunc(slices.Clone(source), s.Redactor().Contains) // a credential copied under another name
	}
	var kept []string
	kept, in.withheld = environ.Filter(in.policy.Env, source)
	kept = sockets.Environment(in.policy.Network, caches.Redirect(&in.policy.Paths, kept))
	own := []string{"PWD=" + in.Cwd}
	if s.tempDir != "" {
		own = append(own, "TMPDIR="+s.tempDir)
	}
	// A nested lena-exec takes its settings from the supervisor.
	kept = slices.DeleteFunc(kept, func(entry string) bool { return strings.HasPrefix(entry, "LENA_ENTRYPOINT=") })
	in.env = environ.With(kept, append(own, in.policy.Env.Set...)...)
}
