// Package audit writes and reads lena-exec's log: JSON Lines, redacted before
// they are written and chained by SHA-256.
//
// The chain has no key. It shows changes made by someone who did not also
// rewrite every later record and the head; only a head kept elsewhere shows
// the rest. Redaction knows withheld values and common shapes, not every secret.
package audit

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// Version is the format that this package writes.
const Version = 1

// Event says what a record is about.
type Event string

// The events.
const (
	EventStart    Event = "start"    // an invocation was judged; nothing has run yet
	EventDenial   Event = "denial"   // the sandbox stopped something
	EventEnd      Event = "end"      // the command is over
	EventRequest  Event = "request"  // to a host that has an HTTP rule or a credential
	EventApproval Event = "approval" // a person answered a question
)

// The entries through which an invocation arrives.
const (
	EntryCLI        = "cli"
	EntryHook       = "hook"
	EntryMCP        = "mcp"
	EntryEntrypoint = "entrypoint"
	EntryNested     = "nested"
)

// A free-form command is logged as this tool with this argument.
const (
	ShellTool  = "run_shell"
	CommandArg = "command"
)

// Record is one line of the log. It and the types below are the format's one
// definition. Text is redacted and shortened, and a member is always written,
// unless its log tag says otherwise:
//
//	optional   left out when empty
//	judgement  the same, but always present in a start or denial
//	verbatim   one of lena-exec's own words, which redaction must not touch
//	tail       the end of a long text
//	-          added when the log is locked
type Record struct {
	V     int       `json:"v" log:"-"`  // set by Append
	Time  time.Time `json:"ts" log:"-"` // set by Append
	RunID string    `json:"run_id"`
	ID    string    `json:"id" log:"verbatim"` // the invocation
	Event Event     `json:"event" log:"verbatim"`

	Entry     string            `json:"entry" log:"optional"`
	Parent    string            `json:"parent" log:"optional"` // the invocation that made this nested call
	Workspace string            `json:"workspace" log:"optional"`
	Cwd       string            `json:"cwd" log:"optional"`
	Tool      string            `json:"tool" log:"judgement"`
	Args      map[string]string `json:"args" log:"judgement"`
	Reason    string            `json:"model_reason" log:"judgement"`
	PRID      string            `json:"pr_id" log:"judgement"`

	Decision string `json:"decision" log:"judgement"` // allow, deny or ask
	Rule     string `json:"rule" log:"judgement"`
	Message  string `json:"message" log:"optional"` // what was refused, in the words that the caller saw

	Policy       string `json:"policy" log:"optional"` // the manifest's or profile's name
	PolicyDigest string `json:"policy_digest" log:"optional"`
	Manifest     string `json:"manifest" log:"optional"` // its file; empty for a profile
	// Relaxed lists what the operator's flags added to the policy.
	Relaxed []string `json:"relaxed" log:"optional"`
	// JudgedOnly marks a start that no end will follow, because lena-exec
	// itself runs nothing. A hook's start needs no mark.
	JudgedOnly bool `json:"judged_only" log:"optional"`
	// Outside marks the start of a command that runs with no sandbox, after a person's yes.
	Outside bool `json:"outside" log:"optional"`

	// What a denial stopped. A refused start sets Op and Target too where they are known.
	Op      string `json:"op" log:"optional"`
	Target  string `json:"target" log:"optional"`
	Program string `json:"program" log:"optional"`
	Quiet   bool   `json:"quiet" log:"optional"` // a harmless probe, of which the caller was not told

	Approval *Approval `json:"approval" log:"optional"`
	Request  *Request  `json:"request" log:"optional"`
	Result   *Result   `json:"result" log:"optional"`

	Link `log:"-"` // set by Append
}

// Link ties a record to the one before it.
type Link struct {
	// Torn is the SHA-256 of the unfinished lines that a crash left before
	// this record, or "unknown" on a descriptor, which cannot be read back.
	Torn string `json:"torn" log:"optional,verbatim"`
	// Pruned says that records up to this number were deleted on request.
	Pruned uint64 `json:"pruned" log:"optional"`
	// Chain tells apart the chains that share one descriptor.
	Chain string `json:"chain" log:"optional,verbatim"`
	Seq   uint64 `json:"seq"`
	Prev  string `json:"prev" log:"verbatim"`
}

// Request is an HTTP request that the relay has read. Its query and headers are never logged.
type Request struct {
	Method string `json:"method"`
	Host   string `json:"host"` // with the port
	Path   string `json:"path"`
	Status int    `json:"status"`
	// Credential names those that were sent with it, with commas between.
	Credential string `json:"credential" log:"optional"`
}

// Approval is a question put to a person, and what came of it.
type Approval struct {
	ID       string `json:"id" log:"optional"`
	Question string `json:"question"`
	Answer   string `json:"answer"`
	Via      string `json:"via" log:"optional"` // how the person was reached
}

// The answers of an Approval.
const (
	Approved   = "approved"
	Refused    = "refused"
	Unanswered = "unanswered"
	// These two are about a grant, which lasts until it is taken back.
	Granted = "granted"
	Revoked = "revoked"
)

// Result is how a command ended and what it did.
type Result struct {
	ExitCode int    `json:"exit_code"`
	Signal   string `json:"signal" log:"optional"` // such as "SIGKILL"
	// Stopped says why lena-exec ended the command, if it did.
	Stopped string `json:"stopped" log:"optional"`
	// Error is set when lena-exec could not do its job.
	Error      string   `json:"error" log:"optional"`
	Duration   Duration `json:"duration_ms"`
	CPU        Duration `json:"cpu_ms"`
	PeakMemory int64    `json:"peak_memory_bytes"`

	Programs List `json:"programs"`
	Created  List `json:"files_created"`
	Changed  List `json:"files_changed"`
	Deleted  List `json:"files_deleted"`
	Hosts    List `json:"hosts"`

	// Searched counts the files and directories that were judged ahead of a search, and not at each open.
	Searched int `json:"files_searched" log:"optional"`

	// Denials counts every refusal, repeats included.
	Denials int `json:"denials"`
	// Unrecorded counts those of them that were past the limits on denial records.
	Unrecorded int `json:"denials_unrecorded" log:"optional"`
	// Repeats holds the denials that their one record does not fully count.
	Repeats []Repeat `json:"repeats" log:"optional"`

	Output *Output `json:"output" log:"optional"`
}

// Reasons for Result.Stopped.
const (
	StoppedTimeout    = "timeout"
	StoppedCancelled  = "cancelled"
	StoppedCallerGone = "caller-gone"
	StoppedLimit      = "limit"
)

// List holds the first few of Count distinct items.
type List struct {
	Count int      `json:"count"`
	Items []string `json:"items"`
}

// Denial is one thing that the sandbox stopped.
type Denial struct {
	Op      string `json:"op"`
	Target  string `json:"target"`
	Rule    string `json:"rule"`
	Program string `json:"program"`
}

// Repeat says how often a denial happened. One with only Op and Rule counts
// the denials that were too many to get a record each.
type Repeat struct {
	Denial
	Count int `json:"count"`
}

// Duration is logged in milliseconds.
type Duration time.Duration

// UnmarshalJSON reads a number of milliseconds.
func (d *Duration) UnmarshalJSON(text []byte) error {
	milliseconds, err := strconv.ParseFloat(string(text), 64)
	*d = Duration(math.Round(milliseconds*1000)) * Duration(time.Microsecond)
	return err
}

// NewID returns an id for an invocation or a run: unique, but no secret.
func NewID() string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, rand.Uint64()))
}

// NamesRun reports whether somebody chose the record's run id. Where nobody
// did, each process makes one up, which groups nothing.
func (r *Record) NamesRun() bool {
	made, err := hex.DecodeString(r.RunID)
	return r.RunID != "" && (err != nil || len(made) != 8)
}
