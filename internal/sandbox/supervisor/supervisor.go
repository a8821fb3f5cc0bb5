// Package supervisor is the process that starts a command under the filter,
// serves its calls, and stays until its last descendant has gone.
package supervisor

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/broker"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/search"
	"lena-exec/internal/sandbox/usersettings"
	"lena-exec/internal/sandbox/wire"
	"lena-exec/internal/undo"
	"lena-exec/workspace"
)

type supervisor struct {
	job      sandbox.Job
	front    *wire.Conn
	launcher *sandbox.Launcher // nil but for an entrypoint
	registry *proc.Registry
	broker   *broker.Broker
	tally    audit.Tally
	reporter reporter
	listing  listing
	recorder *undo.Recorder // nil if undo is off
	search   *search.Grant  // nil if the broker serves every open

	command atomic.Int64 // its pid, while it lives
	witness atomic.Int64 // likewise
	stopped atomic.Pointer[stop]
	logged  chan bool // whether the front has written the end record

	witnessSocket int // until the witness has started; zero is none
}

// Main is the whole life of a supervisor.
func Main() {
	// Neither its memory nor its descriptors are open to the account's other processes.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	unix.CloseOnExec(sandbox.ControlFD)
	s := &supervisor{front: &wire.Conn{FD: sandbox.ControlFD}, logged: make(chan bool, 1)}
	strayErr := closeInherited()
	descriptors, err := wire.Receive(s.front, &s.job)
	if err != nil || len(descriptors) < 3 {
		return // the command was refused
	}
	s.tally.Workspace = s.job.Paths.Root
	s.witnessSocket = descriptors[2]
	logDescriptors := descriptors[3:]
	if s.job.Agent {
		s.launcher, logDescriptors = &sandbox.Launcher{Conn: wire.Conn{FD: logDescriptors[0]}}, logDescriptors[1:]
	}
	s.reporter.prepare(&s.job, &s.tally, logDescriptors)

	began := time.Now()
	s.listing.began = began
	if err = strayErr; err == nil {
		err = s.start(descriptors[0], descriptors[1])
	}
	s.closeWitnessSocket()
	detachFromCaller()
	go s.obeyFront()
	var result *audit.Result
	if err == nil {
		go s.watch()
		result = s.awaitCommand()
	} else {
		result = s.failedStart(err)
	}
	result.Duration = audit.Duration(time.Since(began))
	s.reporter.leaveStderr()
	_ = wire.Send(s.front, result)
	isLogged := <-s.logged
	s.endWitness()
	if !isLogged {
		s.end(stop{reason: audit.StoppedCallerGone})
		s.reporter.append(s.job.Subject.End(result))
	}
	s.awaitBackgroundJobs()
}

func (s *supervisor) failedStart(err error) *audit.Result {
	s.endWitness()
	s.reporter.say(sandbox.Failure(err.Error()))
	result := &audit.Result{ExitCode: failureStatus(err)}
	if result.ExitCode == sandbox.StatusFailed {
		result.Error = err.Error()
	}
	return result
}

func (s *supervisor) newBroker() *broker.Broker {
	job := &s.job
	user := usersettings.New(job.User, &job.Paths, job.HostEnv, job.Programs[0].Env)
	return broker.New(broker.Config{
		Paths:       workspace.New(job.Paths),
		StateDir:    job.Paths.State,
		Network:     job.Network,
		HostEnv:     job.HostEnv,
		Rules:       job.Rules,
		FileSize:    job.Limits.FileSize,
		Group:       job.Group,
		Registry:    s.registry,
		Tally:       &s.tally,
		Terminate:   job.Terminate,
		Requested:   s.reporter.requested,
		Refused:     s.reporter.refused,
		Approved:    s.approved,
		Operator:    s.operator,
		Edits:       editGate{s},
		Argv:        job.Programs[0].Argv,
		Nested:      s.serveNested,
		Starting:    user.Starting,
		User:        user,
		Untraceable: job.Untraceable,
		Blind: func() {
			const cause = "the broker cannot read the command's memory; " +
				"run lena-exec outside the sandbox or security module that forbids it"
			s.end(stop{status: sandbox.StatusFailed, message: sandbox.Failure(cause)})
		},
	})
}

// watch enforces the limits, after the work that need not hold up the command's start.
func (s *supervisor) watch() {
	if log, err := s.reporter.log(); err == nil {
		// The start record should not wait for the end of a long command.
		time.AfterFunc(time.Second, func() { _ = log.Sync() })
	}
	time.AfterFunc(time.Second, proc.ReleaseCode)
	debug.SetGCPercent(50) // collection was off while the command was being forked
	s.showJobsLater()
	s.enforceLimits()
}

// obeyFront follows the front's messages until it has logged the end, or has died.
func (s *supervisor) obeyFront() {
	for {
		var control sandbox.Control
		if _, err := wire.Receive(s.front, &control); err != nil {
			s.logged <- false
			s.end(stop{reason: audit.StoppedCallerGone})
			return
		}
		if control.Signal != 0 {
			s.passOn(control)
		}
		if control.Cancel {
			go s.end(stop{reason: audit.StoppedCancelled, grace: true, groupWarned: control.ToGroup})
		}
		if control.Logged {
			s.logged <- true
			return
		}
	}
}

// awaitCommand reaps until the command itself has ended, and says how.
func (s *supervisor) awaitCommand() *audit.Result {
	var status unix.WaitStatus
	for {
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		s.witness.CompareAndSwap(int64(pid), 0)
		if int64(pid) == s.command.Load() || err == unix.ECHILD {
			break
		}
	}
	s.command.Store(0)
	stopped := s.stopped.Load()
	// The front may yet ask the witness whether the whole group had the signal that the command died of.
	if stopped != nil || !status.Signaled() {
		s.endWitness()
	}
	if stopped != nil {
		reapAll()
	}
	s.broker.TakeBackTerminal()
	s.showJobsLeftBehind()
	s.broker.RestorePnpmRecords()
	misled := s.broker.Conclude()
	s.sealChanges()
	searched := s.concludeSearch()
	result := s.tally.Result()
	result.Searched = searched
	result.ExitCode = status.ExitStatus()
	if status.Signaled() {
		result.ExitCode, result.Signal = 128+int(status.Signal()), unix.SignalName(status.Signal())
	}
	if misled && result.ExitCode == 0 {
		result.ExitCode = 1 // as the program would have, had its write failed
	}
	if stopped != nil {
		result.Stopped = stopped.reason
		if stopped.message != "" {
			s.reporter.say(stopped.message)
		}
		if stopped.status == sandbox.StatusFailed {
			result.Error = stopped.message
		}
		if stopped.status != 0 {
			result.ExitCode = stopped.status
		}
	}
	s.tellOfSettings(result)
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage)
	result.CPU, result.PeakMemory = audit.Duration(usage.Utime.Nano()+usage.Stime.Nano()), usage.Maxrss<<10
	return result
}

func reapAll() {
	for {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); err == unix.ECHILD {
			return
		}
	}
}

// awaitBackgroundJobs keeps the broker serving until they too have gone.
func (s *supervisor) awaitBackgroundJobs() {
	var synced sync.WaitGroup
	synced.Go(s.reporter.sync)
	reapAll()
	if s.broker != nil {
		s.broker.Finish()
		s.registry.Leave()
		s.closeRecorder()
	}
	s.leaveListing()
	synced.Wait()
	s.reporter.sync()
}
