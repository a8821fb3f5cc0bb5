// Package sandbox starts a supervisor and has it run one command. It is the
// front's side of that pair; package supervisor is the other.
package sandbox

import (
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/egress"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// NestedName is the argv[0] of a process that serves a nested call.
const NestedName = "lena-exec: nested call"

// ControlFD is the descriptor on which it, or a supervisor, finds its connection.
const ControlFD = 3

// Statuses of lena-exec's own.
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
	// OnlyIfText has it tried only if the one before was of no format that the kernel runs.
	OnlyIfText bool
}

// Job is all that a supervisor knows. The command's Landlock ruleset and its
// own come with it, and then the log's descriptors, if it has no path.
type Job struct {
	// Programs are tried in turn until one starts.
	Programs []Program
	// Script, unless empty, is what the command reads from descriptor ScriptFD.
	Script   string
	ScriptFD int
	Group    int // the caller's process group; 0 if it has no number in this PID namespace
	// Unconfined says that the supervisor has yet to enter its own ruleset.
	Unconfined bool

	Paths   workspace.Spec
	Network egress.Spec
	Rules   rules.Config
	Limits  Limits
	// Approved holds the rules about which a person has said yes to this command.
	Approved []string
	// Agent marks an entrypoint's agent, which other calls' commands must not reach.
	Agent bool

	Audit       audit.Config
	Subject     Subject
	Credentials []string // to redact
	StateDir    string
	HostEnv     []string
	// Pinned is handed, unread, to the processes that serve nested calls.
	Pinned string
}

// Limits bound a command's whole process tree. Zero is no limit.
type Limits struct {
	Time, CPU        time.Duration
	Memory, FileSize int64
	Processes        int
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
	Cancel bool        // end the command and all that it started
	Logged bool        // the end record is written
}

// Refusal is how lena-exec tells of anything that it stopped.
func Refusal(what, rule, hint string) string {
	text := "lena-exec: denied: " + audit.Printable(what) + " (" + audit.Printable(rule) + ")\n"
	if hint != "" {
		text += "  " + audit.Printable(hint) + "\n"
	}
	return text
}

// Failure is how lena-exec tells that it could not do its job.
func Failure(cause string) string { return "lena-exec: " + audit.Printable(cause) + "\n" }

// ApprovalHint says how to get a filed question answered.
func ApprovalHint(id string) string {
	return "a person can allow it once with `lena-exec approve " + id + "`; then run the same command again"
}
