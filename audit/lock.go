package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// processLock is held while a file lock is, and while a locked file is closed.
// Record locks die with their holder, do not pass to a forked child and name
// their holder, but they belong to the whole process, and any close drops them.
var processLock sync.Mutex

const (
	// patience is how long one holder, or a collector that does not read, may keep others waiting.
	patience = 10 * time.Second
	// stoppedPatience applies to a holder that Ctrl-Z or SIGSTOP has frozen.
	stoppedPatience = time.Second
)

// lock takes the write lock on fd. It polls, since a blocking wait cannot time out.
func lock(fd int) error {
	var holder int32
	var since time.Time
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 4*time.Millisecond) {
		err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.EINTR) {
			return err
		}
		pid, held := lockHolder(fd)
		if !held || pid != holder || since.IsZero() {
			holder, since = pid, time.Now()
		}
		if err := LockOverdue(holder, time.Since(since)); err != nil {
			return err
		}
		time.Sleep(pause)
	}
}

// LockOverdue says why to wait no longer for a process that has held one of lena-exec's locks so long, or is nil.
func LockOverdue(holder int32, held time.Duration) error {
	switch {
	case held > stoppedPatience && isStopped(holder):
		return fmt.Errorf("process %d was stopped while it held the lock; "+
			"resume it (fg, or kill -CONT %[1]d) or end it", holder)
	case held > patience && holder == 0:
		return fmt.Errorf("a process that cannot be seen from here has held the lock for %v; "+
			"end it in whichever container shares this file, and try again", patience)
	case held > patience:
		return fmt.Errorf("process %d has held the lock for %v; end it and try again", holder, patience)
	}
	return nil
}

func unlock(fd int) {
	_ = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
}

// lockHolder gives pid 0 for a holder in another PID namespace.
func lockHolder(fd int) (pid int32, held bool) {
	query := unix.Flock_t{Type: unix.F_WRLCK}
	err := unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &query)
	return query.Pid, err == nil && query.Type != unix.F_UNLCK
}

func isStopped(pid int32) bool {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(int(pid)) + "/status")
	return err == nil && bytes.Contains(status, []byte("\nState:\tT"))
}
