package sockets

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"strconv"
	"time"
)

// The filter does not trap close, yet the copy of a socket that a command has
// closed would keep its port bound and its epoll registration alive. So the
// broker looks, soon after each use and then less and less often.
const (
	firstSweep      = 500 * time.Microsecond
	connectingSweep = 10 * time.Millisecond
	idleSweep       = 200 * time.Millisecond
	// sweepRest is how many times longer the sweeper rests than it works.
	sweepRest = 10
	// transitTime is how long a missing socket is kept while some process has
	// descriptors waiting to be received, one of which might be it.
	transitTime = 10 * time.Second
)

type sweeper struct {
	timer     *time.Timer
	pause     time.Duration
	due       time.Time // zero while nothing is held
	notBefore time.Time
}

func (b *Broker) sweepSoon() {
	b.sweeper.pause = firstSweep
	b.scheduleSweep()
}

func (b *Broker) scheduleSweep() {
	w := &b.sweeper
	wait := max(w.pause, time.Until(w.notBefore))
	due := time.Now().Add(wait)
	switch {
	case w.timer == nil:
		w.timer = time.AfterFunc(wait, b.sweepAndRest)
	case w.due.IsZero() || due.Before(w.due):
		w.timer.Reset(wait)
	default:
		return
	}
	w.due = due
}

func (b *Broker) sweepAndRest() {
	b.mu.Lock()
	defer b.mu.Unlock()
	start, longest := time.Now(), idleSweep
	for _, s := range b.held {
		if s.attempt != nil && !b.handOver(s) {
			longest = connectingSweep
		}
	}
	b.sweep()
	w := &b.sweeper
	w.due, w.pause = time.Time{}, min(2*w.pause, longest)
	w.notBefore = time.Now().Add(min(sweepRest*time.Since(start), idleSweep))
	if len(b.held) > 0 {
		b.scheduleSweep()
	}
}

// sweep releases the sockets that no command has any more.
func (b *Broker) sweep() {
	missing := maps.Clone(b.held)
	maps.DeleteFunc(missing, func(_ uint64, s *socket) bool { return s.inPlace() })
	// Twice, because a descriptor that is being renumbered can slip past once.
	if len(missing) == 0 || !findHolders(missing) || !findHolders(missing) {
		return
	}
	for _, s := range missing {
		b.release(s)
	}
}

func (s *socket) inPlace() bool {
	inode, _ := socketInode(s.holder.pid, s.holder.number)
	return inode == s.inode
}

// findHolders takes out of missing the sockets that were duplicated, inherited
// or passed on. It reports whether any are left that are surely closed.
func findHolders(missing map[uint64]*socket) bool {
	inTransit := false
	for _, pid := range numberedEntries("/proc") {
		// Landlock shows the supervisor only its own commands' links.
		if _, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)); err != nil || pid == os.Getpid() {
			continue
		}
		for _, number := range numberedEntries(fmt.Sprintf("/proc/%d/fd", pid)) {
			inode, err := socketInode(pid, number)
			if s := missing[inode]; s != nil {
				s.holder, s.lostSince = descriptor{pid, number}, time.Time{}
				if delete(missing, inode); len(missing) == 0 {
					return false
				}
			} else if err == nil && !inTransit {
				info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", pid, number))
				_, count, isUnix := bytes.Cut(info, []byte("scm_fds: "))
				inTransit = isUnix && !bytes.HasPrefix(count, []byte("0"))
			}
		}
	}
	for inode, s := range missing {
		if s.lostSince.IsZero() {
			s.lostSince = time.Now()
		}
		if inTransit && time.Since(s.lostSince) < transitTime {
			delete(missing, inode)
		}
	}
	return len(missing) > 0
}

func numberedEntries(path string) (numbers []int) {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
