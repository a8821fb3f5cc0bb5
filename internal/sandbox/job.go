// Package sandbox starts a supervisor and has it run one command. The process
// that the caller started, which judges the command and then uses this package,
// is called the front. Package supervisor is the other side of that pair.
package sandbox

import (
	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/egress"
	"lena-exec/internal/gate"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/relay/terminate"
	"lena-exec/internal/sandbox/search"
	"lena-exec/internal/sandbox/usersettings"
	"lena-exec/internal/undo"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// The argv[0] by which lena-exec's own child processes know their part.
const (
	SupervisorName = "lena-exec: supervisor"
	NestedName     = "lena-exec: nested call"
)

// ControlFD is the descriptor on which either of them finds its connection.
const ControlFD = 3

// Exit statuses that are lena-exec's own, not the command's.
const (
	StatusSyntax   = 2
	StatusTimeout  = 124
	StatusFailed   = 125
	StatusRefused  = 126
	StatusNotFound = 127
)

// Program is something to execute.
type Program struct {
	Path      string
	Argv, Env []string
	// OnlyIfText marks a shell that is tried only if the program before it failed
	// with ENOEXEC, as a script without "#!" does.
	OnlyIfText bool
}

// Job is all that a supervisor knows. Descriptors come with it: the command's
// Landlock ruleset, the supervisor's own, the socket for a proc.Witness,
// the launcher's if Agent is, and then the log's, if that has no path.
type Job struct {
	// Programs are tried in turn until one starts.
	Programs []Program
	// Script, unless empty, is what the command reads from descriptor ScriptFD.
	Script   string
	ScriptFD int
	Group    int // the caller's process group; 0 if it has no number in this PID namespace
	// Search is set if the command only searches, and may be granted its files beforehand.
	Search *search.Plan
	// Unconfined says that the supervisor was started early, and has yet to enter its own ruleset.
	Unconfined bool

	Paths   workspace.Spec
	Network egress.Spec
	// Terminate holds the credentials' values, which go no further than the relay.
	Terminate terminate.Config
	Rules     rules.Config
	Limits    proc.Limits
	Undo      undo.Limits
	// Approved holds the rules about which a person has said yes to this command.
	Approved []string
	Grants   gate.Grants // with which the policy was built
	Listener string      // see gate.Question
	// Agent marks an entrypoint's agent, which other calls' commands must not reach.
	Agent bool
	// Untraceable keeps the programs that an agent starts from reading its credentials out of its memory.
	Untraceable bool
	// Held are the grants that a call must have too, to reach this command.
	Held proc.Grants

	Audit       audit.Config
	Subject     Subject
	Credentials []string // to redact
	StateDir    string
	User        usersettings.Spec
	HostEnv     []string
	// Session is the operator's policy and choices, which the supervisor hands,
	// unread, to the processes that serve nested calls.
	Session string
}

// Subject is what every record of an invocation says about it.
type Subject struct {
	RunID, ID, Entry, Workspace, Tool, Reason, PRID string
	Args                                            map[string]string
}

// Record starts a record about the invocation.
func (s *Subject) Record(event audit.Event) *audit.Record {
	return &audit.Record{
		Event:     event,
		RunID:     s.RunID,
		ID:        s.ID,
		Entry:     s.Entry,
		Workspace: s.Workspace,
		Tool:      s.Tool,
		Args:      s.Args,
		Reason:    s.Reason,
		PRID:      s.PRID,
	}
}

// End returns the invocation's last record.
func (s *Subject) End(result *audit.Result) *audit.Record {
	return &audit.Record{Event: audit.EventEnd, RunID: s.RunID, ID: s.ID, Workspace: s.Workspace, Result: result}
}

// Control is a message from the front to the supervisor, which answers a Job
// with one audit.Result. If the connection closes before Logged, the supervisor
// ends the command and writes the end record itself.
type Control struct {
	Signal unix.Signal // to pass on
	// ToGroup says that the front's whole process group got the signal, or the one that caused Cancel.
	ToGroup, FrontLeadsGroup bool

	Cancel bool // end the command and all that it started
	Logged bool // the end record is written
}

// Failure is how lena-exec tells that it could not do its job.
func Failure(cause string) string { return "lena-exec: " + audit.Printable(cause) + "\n" }
