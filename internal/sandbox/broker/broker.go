// Package broker answers the system calls that the filter traps. It copies a
// call's arguments, resolves them to descriptors, judges those objects and acts
// on them itself, so nothing that a command changes meanwhile can mislead it.
package broker

import (
	"sync"
	"sync/atomic"

	"lena-exec/audit"
	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/relay"
	"lena-exec/internal/sandbox/relay/terminate"
	"lena-exec/internal/sandbox/sockets"
	"lena-exec/internal/sandbox/usersettings"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Config is a sandbox's policy, and what the supervisor does for the broker.
type Config struct {
	Paths    *workspace.Policy
	StateDir string // shared by the calls on this workspace
	Network  egress.Spec
	HostEnv  []string // the operator's environment, for an upstream proxy
	Rules    rules.Config
	FileSize int64 // zero is no limit
	Group    int   // the process group of the caller, in which the command starts
	Registry *proc.Registry
	Tally    *audit.Tally
	// Untraceable refuses debuggers.
	Untraceable bool
	User        *usersettings.Server

	Terminate terminate.Config // for the hosts that have an HTTP rule or a credential

	// Watch, if set, is told of each change to a file.
	Watch Watcher
	// Refused is told of each thing that the broker stops.
	Refused func(rules.Finding)
	// Requested is told of each HTTP request that the relay reads.
	Requested func(audit.Request)
	// Approved reports whether a person has allowed what a rule asks about.
	// If not, it may put the way to get that into the finding's hint.
	Approved func(finding *rules.Finding, argv []string, cwd string) bool
	// Operator returns who may change the hosts while commands run. Either may be nil.
	Operator func() relay.Operator
	// Edits decides on the changes to protected files that are not harmless.
	Edits EditGate
	// Argv is that of the command, which the supervisor starts itself.
	Argv []string
	// Starting is called before each program starts.
	Starting func(program string)
	// Nested returns a connection for a lena-exec inside the sandbox.
	Nested func(caller int, asShell bool) (int, error)
	// Blind is called if the kernel lets the broker read no command's memory.
	Blind func()
}

// Broker serves one sandbox.
type Broker struct {
	Config
	streams [3]stream

	launch        atomic.Pointer[func(pid int) error]
	sighted       atomic.Bool  // a caller's memory has been read
	accountReader atomic.Int64 // the thread that last read /etc/passwd
	claims        atomic.Int64 // how many claims on files this call has made
	network       func() *sockets.Broker
	networked     atomic.Bool // network has been called

	status  proc.StatusReader
	ptys    ptys
	typing  typing
	drafts  drafts
	writes  ownWrites
	held    heldEdits
	asking  sync.Mutex // held while a question about those is filed
	gitRuns gitRuns
	ipc     sync.Mutex // held from the making of a System V object until it is claimed
	fifos   fifoWaiters
	blocked atomic.Int32 // callers that wait in the open of a FIFO
}

// New returns a broker for a command that gets this process's stdio.
func New(config Config) *Broker {
	b := &Broker{Config: config}
	if b.User == nil {
		b.User = usersettings.New(usersettings.Spec{}, &workspace.Spec{}, nil, nil)
	}
	b.Paths.AllowRemotes(b.allowsRemote)
	b.Paths.WatchWrites(b.writes.isBeingWritten)
	b.AddWatcher(b.forgetOwn)
	b.AddWatcher(b.watchGit)
	for fd := range b.streams {
		b.streams[fd] = streamAt(fd)
	}
	b.network = sync.OnceValue(func() *sockets.Broker {
		b.networked.Store(true)
		network := sockets.New(b.Network, b.HostEnv, socketHost{b})
		var operator relay.Operator
		if b.Operator != nil {
			operator = b.Operator()
		}
		network.Relay().Obey(operator, b.Paths.Widening())
		network.Relay().KnowRegistries(b.User.MayBeRegistry)
		network.Relay().Terminate(terminate.New(b.Terminate, b.Requested))
		return network
	})
	return b
}

// ExpectLaunch says that the next exec is the supervisor's own start of the
// command, which has been judged. Prepare runs while that exec waits.
func (b *Broker) ExpectLaunch(prepare func(pid int) error) { b.launch.Store(&prepare) }

// Finish completes what commands left under way. Call it when all have gone.
func (b *Broker) Finish() {
	b.Conclude()
	b.RestorePnpmRecords()
	if b.networked.Load() {
		b.network().Drain()
	}
	if made := b.claims.Load(); made > 0 {
		b.Paths.ForgetLostClaims(int(made))
	}
}
