package broker

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/seccomp"
)

// Serve answers calls until no process is left to make any.
func (b *Broker) Serve(listener *seccomp.Listener) {
	const maxWorkers = 8
	listener.HandOverOnOneCPU()
	var callers streak
	for range min(max(runtime.NumCPU(), 2), maxWorkers) - 1 {
		go b.work(listener, &callers, true)
	}
	b.work(listener, &callers, false)
}

// work serves calls on a thread of its own. The kernel wakes every waiting worker for each call,
// which is a waste while one thread makes them all. A spare worker then stands aside, though
// only for a moment: the first may be held up in a call just when a second caller comes.
func (b *Broker) work(listener *seccomp.Listener, callers *streak, isSpare bool) {
	proc.WakePromptly()
	aside := unix.NsecToTimespec(int64(time.Millisecond))
	for {
		call, err := listener.Receive()
		if err != nil {
			return
		}
		hasOneCaller := callers.add(call.TID)
		r := &request{Call: call, broker: b, refusals: append(b.commitClosedDrafts(), b.settleWrites(false)...)}
		b.endGitRuns(b.isDoomed)
		r.finish(r.dispatch())
		if isSpare && hasOneCaller {
			_ = unix.Nanosleep(&aside, nil)
		}
	}
}

// streak counts the calls that one thread has made in a row. It only guides the scheduling.
type streak struct{ thread, calls atomic.Int64 }

// add notes a call, and reports whether the streak is long.
func (s *streak) add(thread int) bool {
	const long = 8
	if s.thread.Swap(int64(thread)) != int64(thread) {
		s.calls.Store(0)
	}
	return s.calls.Add(1) > long
}
