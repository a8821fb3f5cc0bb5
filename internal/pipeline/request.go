package pipeline

import (
	"cmp"
	"os"
	"slices"
	"syscall"
	"time"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline/shellargs"
	"lena-exec/parse"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Request is what an entry was asked for: a free-form command, or a call of a
// tool. The entry only describes it. All judging is the pipeline's.
type Request struct {
	Entry  string // one of audit's entries
	Reason string // the model's
	Cwd    string // empty leaves it to the pipeline
	RunID  string // the client's conversation, used where the operator named no run

	// A free-form command is a Script or an Argv, and names no Tool.
	Script string
	Argv   []string
	// Shell is set if the script came with bash's options, or not through -c.
	Shell *shellargs.Invocation
	// Trusted marks a command of the operator's or of lena-exec's own, which is confined and not judged.
	Trusted bool
	// OperatorOnly marks an Argv that is one of the subcommands that no sandbox may call.
	OperatorOnly bool
	// OnlyChecked marks a command that will not run, so that no sandbox will see what it writes.
	OnlyChecked bool

	// Tool and Args are a call of one of the manifest's tools.
	Tool string
	Args map[string]string
	// Malformed is set if the entry could make no sense of the call. It is logged as refused.
	Malformed *Mistake
	// Client is what only a hook knows.
	Client ClientCall
	// Listener is set if the entry has its own way to a person. It marks the call's questions.
	Listener string

	Stdio [3]*os.File // nil is /dev/null
	// DefaultTimeout applies if neither the manifest nor the operator set one.
	DefaultTimeout time.Duration
	// Output is called when the command has ended, for the end record.
	Output func() audit.Output

	scriptGrant  manifest.Grant    // lets bash read a script file outside the workspace
	scriptDenial *workspace.Denial // why the script file was not read
}

// Mistake says what is wrong with the form of a call, and how to put it right.
type Mistake struct {
	What, Hint string
	Rule       string // empty is rules.Tool
}

// ClientCall describes a call that an agent client carries out itself once its hook allows it.
type ClientCall struct {
	// Asks means that the client puts a question to its user itself.
	Asks bool
	// Unlogged holds arguments, such as a file's content, that are judged and
	// then go no further, unless a person must see them to approve the call.
	Unlogged map[string]string
	// OwnFile means that the path is one that the client keeps for this
	// conversation, such as its plan, and so may lie outside the workspace.
	OwnFile bool
	// Removes means that write_file's path is removed, which acts on a symlink itself.
	Removes bool
	// EditsListed means that one request of the call has, as Edits, all that the call does to protected files.
	EditsListed bool
	Edits       []workspace.Edit
	// SweptUp is a hidden file that a search would read on its way.
	SweptUp *workspace.Denial
}

// Result is what came of a request.
type Result struct {
	ID       string
	Status   int
	DieOf    syscall.Signal // if set, lena-exec is to end by this signal, as the command did
	Verdict  rules.Verdict
	Reason   string // the request's, unless it held an encoded credential
	Approval string // the id of the question that was filed or answered
	Err      error  // why the status is 125
}

// hasCommand is false for a tool that is only judged.
func (r *Request) hasCommand() bool { return r.Script != "" || len(r.Argv) > 0 || r.Shell != nil }

// command spells what is to run, as the log and a person see it.
func (r *Request) command() string {
	switch {
	case len(r.Argv) > 0:
		return parse.Quote(r.Argv...)
	case r.Shell != nil && r.Shell.Source == shellargs.Interactive:
		return parse.Quote(slices.Concat([]string{cmp.Or(r.Shell.Name, "bash")}, r.Shell.Options)...)
	}
	return r.Script
}

// commandArgs describes a free-form command as a call of run_shell.
func (r *Request) commandArgs() map[string]string {
	args := map[string]string{argCommand: r.command()}
	if r.Shell == nil {
		return args
	}
	if r.Shell.Source == shellargs.File {
		args[argFile] = r.Shell.Operand
	}
	if len(r.Shell.Params) > 0 {
		args[argParams] = parse.Quote(r.Shell.Params...)
	}
	return args
}
