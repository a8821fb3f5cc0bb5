package broker

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// fifoWaiters are the opens in which the broker's threads wait for a FIFO's other end.
type fifoWaiters struct {
	sync.Mutex
	waiting map[*fifoWaiter]bool
}

type fifoWaiter struct {
	call          *seccomp.Call
	device, inode uint64
	access        int
	look          chan struct{} // has its watcher look at the caller now
	gone          chan struct{} // closed once the broker holds this end no more
}

func (f *fifoWaiters) add(call *seccomp.Call, e *workspace.Entry, flags int) *fifoWaiter {
	w := &fifoWaiter{call, e.Stat.Dev, e.Stat.Ino, flags & unix.O_ACCMODE, make(chan struct{}), make(chan struct{})}
	f.Lock()
	defer f.Unlock()
	if f.waiting == nil {
		f.waiting = map[*fifoWaiter]bool{}
	}
	f.waiting[w] = true
	return w
}

func (f *fifoWaiters) remove(w *fifoWaiter) {
	f.Lock()
	defer f.Unlock()
	delete(f.waiting, w)
	close(w.gone)
}

// dismissDead ends the waits at the other end of a FIFO whose callers have died.
// A writer would take such a wait for a reader, and its message would be lost.
func (f *fifoWaiters) dismissDead(e *workspace.Entry, flags int) {
	for _, w := range f.facing(e, flags) {
		if !w.call.Pending() {
			w.dismiss()
		}
	}
}

// dismiss asks again and again, since a signal that comes before the thread has begun to wait is lost.
func (w *fifoWaiter) dismiss() {
	for {
		select {
		case <-w.gone:
			return
		case w.look <- struct{}{}:
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func (f *fifoWaiters) facing(e *workspace.Entry, flags int) (found []*fifoWaiter) {
	f.Lock()
	defer f.Unlock()
	for w := range f.waiting {
		if w.device == e.Stat.Dev && w.inode == e.Stat.Ino && w.access != flags&unix.O_ACCMODE {
			found = append(found, w)
		}
	}
	return found
}
