package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/wire"
)

// Signals says which of the front's signals are meant for its command.
type Signals uint8

const (
	// NoSignals is for a tool's caller, which ends the call through its context.
	NoSignals Signals = iota
	// AllSignals is for a front that stands in for bash.
	AllSignals
	// RelayedSignals is for the server of a nested call. It relays each signal that its
	// client gets, and would count twice one that went to a group that both are in.
	RelayedSignals
)

// signalForwarder passes the front's signals to the supervisor.
type signalForwarder struct {
	which      Signals
	supervisor *wire.Conn
	witness    proc.Witness
	received   map[unix.Signal]bool
}

// newSignalForwarder also returns the socket on which the supervisor is to start the witness.
func newSignalForwarder(which Signals, supervisor *wire.Conn) (f *signalForwarder, witnessEnd int, err error) {
	if which != NoSignals {
		if _, err := proc.CatchSignals(); err != nil {
			return nil, 0, fmt.Errorf("cannot catch signals: %w", err)
		}
	}
	witness, witnessEnd, err := wire.Pair()
	if err != nil {
		return nil, 0, fmt.Errorf("cannot catch signals: %w", err)
	}
	return &signalForwarder{which, supervisor, proc.Witness{Socket: witness.FD}, map[unix.Signal]bool{}}, witnessEnd, nil
}

func (f *signalForwarder) forward(caught proc.CaughtSignal) {
	f.received[caught.Signal] = true
	if f.which == RelayedSignals && caught.Sender != os.Getpid() {
		return
	}
	control := Control{Signal: caught.Signal, ToGroup: f.witness.Had(caught.Signal) || caught.FromTerminal}
	if control.ToGroup {
		// The witness has merged those that came in a burst, as a command would have.
		proc.DropWaiting(caught.Signal)
		control.FrontLeadsGroup = unix.Getpgrp() == os.Getpid()
	}
	_ = wire.Send(f.supervisor, &control)
}

// cancelWhenDone has the command ended when ctx is done, until stop has returned.
func (f *signalForwarder) cancelWhenDone(ctx context.Context) (stop func()) {
	sent := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(sent)
		// A server that a signal to its group ends must not send its commands a second one.
		ending := []unix.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP}
		toGroup := f.which == NoSignals && slices.ContainsFunc(ending, f.witness.Had)
		_ = wire.Send(f.supervisor, &Control{Cancel: true, ToGroup: toGroup})
	})
	return func() {
		if !prevent() {
			<-sent
		}
	}
}

// SharedDeath returns the signal of which the front should die as its command
// did, or zero. A shell goes on with a loop after Ctrl-C unless its child died of
// that, and whoever sends a signal expects to see it as the cause of death.
// It must come before Logged, which ends the witness.
func (s *Sandbox) SharedDeath(result *audit.Result) unix.Signal {
	if result.Signal == "" || result.Stopped != "" || s.signals == nil {
		return 0
	}
	signal := unix.SignalNum(result.Signal)
	if signal == unix.SIGINT || s.signals.wasSent(signal) {
		return signal
	}
	return 0
}

// wasSent reports whether anyone has sent the front a signal. The command can die of
// a group's signal before the front's handler has run, and then only the witness knows.
func (f *signalForwarder) wasSent(signal unix.Signal) bool {
	if f.which == NoSignals {
		return false // a tool's caller catches its own
	}
	return f.received[signal] || proc.DropWaiting(signal) || f.witness.Had(signal)
}
