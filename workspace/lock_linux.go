package workspace

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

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
		err = l.flock(unix.LOCK_EX)
	}
	if err != nil {
		l.Unlock()
		return nil, err
	}
	return func() {
		_ = l.flock(unix.LOCK_UN)
		l.Unlock()
	}, nil
}

func (l *nameLock) flock(how int) error {
	for {
		if err := unix.Flock(int(l.file.Fd()), how); err != unix.EINTR {
			return err
		}
	}
}
