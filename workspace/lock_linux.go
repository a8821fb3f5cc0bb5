package workspace

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// nameLock is a mutex for this process's threads, and a file lock for other calls.
type nameLock struct {
	sync.Mutex
	file *os.File
}

// LockNames keeps every other call on this workspace from changing names, so
// that a path still means what it did when it was judged.
func (p *Policy) LockNames() (unlock func(), err error) {
	l := &p.names
	l.Lock()
	if l.file == nil {
		l.file, err = os.OpenFile(p.spec.State+"/names.lock", os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		err = Flock(l.file, unix.LOCK_EX)
	}
	if err != nil {
		l.Unlock()
		return nil, err
	}
	return func() {
		_ = Flock(l.file, unix.LOCK_UN)
		l.Unlock()
	}, nil
}

// Flock takes or releases a lock on the whole file, and waits on if a signal interrupts it.
func Flock(file *os.File, how int) error {
	for {
		if err := unix.Flock(int(file.Fd()), how); err != unix.EINTR {
			return err
		}
	}
}
