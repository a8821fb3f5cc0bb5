package broker

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// errRestart is ERESTARTSYS: the kernel runs the caller's handler, and then
// either restarts the call or fails it with EINTR, as the handler asks.
const errRestart = unix.Errno(512)

// maxBlocked bounds the threads that wait in FIFO opens.
const maxBlocked = 4096

// interrupted reports whether a waiting caller has died or has a signal to
// handle. The kernel does not wake it for one, so the broker has to look.
func interrupted(c *seccomp.Call) error {
	if !c.Pending() {
		return unix.ESRCH
	}
	pending := func(tid int, key string) (signals uint64, pid int) {
		status := proc.Read(tid, "status")
		waiting, _ := proc.Field(status, key, 16)
		blocked, _ := proc.Field(status, "SigBlk", 16)
		group, _ := proc.Field(status, "Tgid", 10)
		return waiting &^ blocked, int(group)
	}
	if own, _ := pending(c.TID, "SigPnd"); own != 0 {
		return errRestart
	}
	shared, pid := pending(c.TID, "ShdPnd")
	if shared != 0 && pid != c.TID {
		// A signal for the process goes to its first thread, unless that blocks it.
		leaders, _ := pending(pid, "ShdPnd")
		shared &^= leaders
	}
	if shared != 0 {
		// One that another thread was woken for is gone by now.
		time.Sleep(2 * time.Millisecond)
		if still, _ := pending(c.TID, "ShdPnd"); still&shared != 0 {
			return errRestart
		}
	}
	return nil
}

var wakeSignal = sync.OnceValue(proc.InterruptingSignal)

// openFIFO waits for the other end on a thread of its own.
func (r *request) openFIFO(e *workspace.Entry, flags int) error {
	if r.broker.blocked.Add(1) > maxBlocked {
		r.broker.blocked.Add(-1)
		return unix.ENFILE
	}
	waiter := r.broker.fifos.add(r.Call, e, flags)
	fifo := *e
	e.FD, e.Dir = -1, -1
	go func() {
		defer r.broker.blocked.Add(-1)
		defer r.broker.fifos.remove(waiter)
		defer fifo.Close()
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var reason atomic.Pointer[error]
		done := make(chan struct{})
		go r.wakeWhenInterrupted(unix.Gettid(), &reason, waiter.look, done)
		fd, err := fifo.Open(flags)
		for errors.Is(err, unix.EINTR) && reason.Load() == nil {
			fd, err = fifo.Open(flags)
		}
		done <- struct{}{} // no signal is sent to this thread after this
		if errors.Is(err, unix.EINTR) {
			err = *reason.Load()
		}
		r.finish(r.give(fd, err, flags))
	}()
	return errAnswered
}

// wakeWhenInterrupted breaks the open in which the broker's thread waits, once the caller should stop waiting.
func (r *request) wakeWhenInterrupted(thread int, reason *atomic.Pointer[error], look, done <-chan struct{}) {
	const shortest, longest = 2 * time.Millisecond, 50 * time.Millisecond
	for pause := shortest; ; {
		select {
		case <-done:
			return
		case <-look:
		case <-time.After(pause):
		}
		if err := interrupted(r.Call); err != nil {
			reason.Store(&err)
			_ = unix.Tgkill(unix.Getpid(), thread, wakeSignal())
		}
		// The more callers wait, the less often each is looked at, or looking would take a whole processor.
		crowding := time.Duration(r.broker.blocked.Load()) * time.Millisecond / 4
		pause = min(2*pause, longest+crowding)
	}
}
