package pipeline

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"lena-exec/audit"
	"lena-exec/internal/host/caches"
	"lena-exec/internal/host/environ"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline/outside"
	"lena-exec/internal/pipeline/wrapper"
	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/relay"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// invocation is a request on its way down the pipeline.
type invocation struct {
	Request
	session  *Session
	freeForm bool            // the request named no tool
	subject  sandbox.Subject // what each record says about it

	// callFinding is what the manifest's tools say against the request, if anything.
	callFinding *rules.Finding

	// The session's policy, widened by what this request is granted.
	policy *manifest.Policy
	paths  *workspace.Policy

	timeout  time.Duration
	env      []string
	withheld map[string]string
	approved []string // the rules about which a person has said yes

	leaves  bool             // a rule runs it outside the sandbox
	outside *outside.Command // set once that has been judged, unless it is refused
}

// begin judges a request as a call of a tool, and works out what it would run
// and with which grants. The invocation can be logged even if that fails.
func (s *Session) begin(request Request) (*invocation, error) {
	in := &invocation{Request: request, session: s, freeForm: request.Tool == "", policy: s.Policy, paths: s.Paths}
	if s.Nested && in.Entry == audit.EntryCLI {
		in.Entry = audit.EntryNested
	}
	if in.freeForm {
		in.Tool, in.Args, in.Cwd = manifest.RunShell, in.commandArgs(), cmp.Or(in.Cwd, s.Cwd)
	} else if in.Cwd == "" {
		in.Cwd = s.directory(in.Tool)
	}
	in.Trusted = in.Trusted || in.Entry == audit.EntryEntrypoint
	in.callFinding = in.judgeCall()

	var err error
	if in.freeForm {
		err = in.prepareCommand()
	} else if !isRefusal(in.callFinding) {
		err = in.prepareTool()
	}
	if err == nil && in.hasCommand() {
		in.filterEnvironment()
		in.chooseOutside()
	}
	in.timeout = cmp.Or(in.timeout, s.Policy.Limits.Time, in.DefaultTimeout)
	in.Reason = cmp.Or(in.Reason, s.operator.Reason)
	in.scrub()
	in.subject = sandbox.Subject{
		RunID:     s.runID(in.RunID),
		ID:        audit.NewID(),
		Entry:     in.Entry,
		Workspace: s.Paths.Root(),
		Tool:      in.Tool,
		Args:      in.Args,
		Reason:    in.Reason,
		PRID:      s.PRID,
	}
	return in, err
}

// prepareCommand gives a free-form command the grants and the timeout that the
// manifest sets for run_shell, which bind it however it arrives.
func (in *invocation) prepareCommand() error {
	s := in.session
	if in.Entry == audit.EntryEntrypoint {
		return in.widen(s.Policy.Entrypoint, in.scriptGrant)
	}
	if in.Trusted {
		return nil // lena-exec's own command needs nothing that run_shell is granted
	}
	var wrapperGrant manifest.Grant
	if in.Entry == audit.EntryCLI && in.Script != "" {
		// A client may have sent it: inside a wrapper that needs a few files, and after its hook left a note.
		wrapperGrant = wrapper.Grant(in.Script, s.Env, s.Paths.Home())
		note := wrapper.TakeNote(s.Policy.StateDir, s.Paths.Root(), in.Script)
		in.RunID, in.Reason = cmp.Or(in.RunID, note.RunID), cmp.Or(in.Reason, note.Reason)
	}
	tool := s.Policy.Tools[manifest.RunShell]
	in.timeout = tool.Timeout
	return in.widen(tool.Grant, in.scriptGrant, wrapperGrant)
}

// widen adds grants to this invocation's policy, and leaves the session's as it is.
func (in *invocation) widen(grants ...manifest.Grant) error {
	for _, grant := range grants {
		if len(grant.Hosts)+len(grant.Env)+len(grant.Read)+len(grant.Write)+len(grant.Credentials) == 0 {
			continue
		}
		wider, err := in.policy.With(grant)
		if err != nil {
			return err
		}
		in.policy = wider
	}
	if in.policy != in.session.Policy {
		in.paths = workspace.New(in.policy.Paths)
	}
	return nil
}

// filterEnvironment works out the variables that the command gets, and those that are withheld.
func (in *invocation) filterEnvironment() {
	s, source := in.session, in.session.callerEnv
	if in.Trusted {
		source = s.Env // an agent must not set PATH or LD_PRELOAD for the program that holds a token
	} else if s.Nested {
		source = slices.DeleteFunc(slices.Clone(source), s.Redactor().Contains) // a credential copied under another name
	}
	var kept []string
	kept, in.withheld = environ.Filter(in.policy.Env, source)
	kept = relay.WithoutProxies(caches.Redirect(&in.policy.Paths, kept))
	own := append(caches.GnuPGHome(in.policy.Network.UnixSockets, s.tempDir), "PWD="+in.Cwd)
	if s.tempDir != "" {
		own = append(own, "TMPDIR="+s.tempDir)
	}
	// A nested lena-exec takes its settings from the supervisor.
	kept = slices.DeleteFunc(kept, func(entry string) bool { return strings.HasPrefix(entry, "LENA_ENTRYPOINT=") })
	in.env = environ.With(kept, append(own, in.policy.Env.Set...)...)
}
