package proc

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file does two things that os/signal cannot: it tells who sent a signal,
// and it lets one interrupt a system call.

// action is the kernel's struct sigaction, on amd64 and arm64 alike.
type action struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

const (
	ignored     = 1          // SIG_IGN
	restartFlag = 0x10000000 // SA_RESTART
	sentByTTY   = 0x80       // SI_KERNEL
	infoSize    = 12         // si_signo, si_errno and si_code, as the handler writes them
)

func changeAction(signal unix.Signal, change func(*action)) {
	var current action
	sigaction(signal, nil, &current)
	change(&current)
	sigaction(signal, &current, nil)
}

func sigaction(signal unix.Signal, set, old *action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(signal), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), maskSize, 0, 0)
}

// IgnoreSignal has the kernel drop a signal. Children inherit that.
func IgnoreSignal(signal unix.Signal) { changeAction(signal, func(a *action) { a.handler = ignored }) }

// InterruptingSignal returns a signal that does nothing but fail a blocked call with EINTR.
func InterruptingSignal() unix.Signal {
	const spare = 50 // a real-time signal, which Go's handler ignores
	changeAction(spare, func(a *action) { a.flags &^= restartFlag })
	return spare
}

// CaughtSignal is a signal that this process received.
type CaughtSignal struct {
	Signal unix.Signal
	// FromTerminal means that the whole foreground process group has it already.
	FromTerminal bool
}

var caughtSignals = []unix.Signal{
	unix.SIGHUP,
	unix.SIGINT,
	unix.SIGQUIT,
	unix.SIGABRT,
	unix.SIGUSR1,
	unix.SIGUSR2,
	unix.SIGALRM,
	unix.SIGTERM,
	unix.SIGWINCH,
	unix.SIGPWR,
}

// IsCaught reports whether CatchSignals takes over a signal.
func IsCaught(signal unix.Signal) bool { return slices.Contains(caughtSignals, signal) }

// noticeFD is where the handler writes.
var noticeFD uintptr //nolint:unused // the assembly reads it

// handlerAddress returns the handler, which is assembly: it runs outside Go's runtime.
func handlerAddress() uintptr

func notice() //nolint:unused // the assembly takes its address

// CatchSignals takes over the signals that a caller would send to a command,
// except those that this process was started ignoring. It returns a descriptor
// that is readable whenever one waits.
var CatchSignals = sync.OnceValues(func() (int, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return -1, err
	}
	noticeFD = uintptr(pipe[1])
	for _, signal := range caughtSignals {
		changeAction(signal, func(a *action) {
			if a.handler != ignored {
				a.handler = handlerAddress()
			}
		})
	}
	return pipe[0], nil
})

// nextSignal returns a caught signal, if one waits on the descriptor from CatchSignals.
func nextSignal(fd int) (CaughtSignal, bool) {
	var info [infoSize]byte
	if n, _ := unix.Read(fd, info[:]); n != infoSize {
		return CaughtSignal{}, false
	}
	signal := unix.Signal(binary.NativeEndian.Uint32(info[:]))
	keyboard := signal == unix.SIGINT || signal == unix.SIGQUIT || signal == unix.SIGWINCH
	return CaughtSignal{signal, keyboard && binary.NativeEndian.Uint32(info[8:]) == sentByTTY}, true
}

// AwaitReadable waits until fd can be read, and meanwhile hands on each signal.
// Once the wait has proved long, it calls ReleaseCode.
func AwaitReadable(fd int, forward func(CaughtSignal)) error {
	const longWait, forever = 100, -1 // milliseconds
	notices, err := CatchSignals()
	if err != nil {
		return err
	}
	for timeout := longWait; ; {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}, {Fd: int32(notices), Events: unix.POLLIN}}
		ready, err := unix.Poll(fds, timeout)
		switch {
		case fds[0].Revents != 0:
			return nil
		case err != nil && !errors.Is(err, unix.EINTR):
			return err
		case ready == 0:
			timeout = forever
			ReleaseCode()
		}
		if signal, found := nextSignal(notices); found {
			forward(signal)
		}
	}
}
