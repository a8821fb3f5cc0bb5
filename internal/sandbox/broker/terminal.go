package broker

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/workspace"
)

// Device numbers of /dev/tty and /dev/ptmx, and the major of /dev/pts/N.
const (
	ttyDevice  = 5 << 8
	ptmxDevice = 5<<8 | 2
	ptsMajor   = 136
)

// terminals are the pseudo-terminals that commands have made. An O_PATH
// descriptor of each shows when its number has passed to somebody else.
type terminals struct {
	sync.Mutex
	byNumber map[uint32]int
}

func ptsPath(number uint32) string { return "/dev/pts/" + strconv.Itoa(int(number)) }

func (t *terminals) add(master int) error {
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err != nil {
		return err
	}
	node, err := unix.Open(ptsPath(number), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	t.Lock()
	defer t.Unlock()
	if old, reused := t.byNumber[number]; reused {
		_ = unix.Close(old)
	} else if t.byNumber == nil {
		t.byNumber = map[uint32]int{}
	}
	t.byNumber[number] = node
	return nil
}

func (t *terminals) has(number uint32) bool {
	t.Lock()
	defer t.Unlock()
	var stat unix.Stat_t
	node, known := t.byNumber[number]
	return known && unix.Fstat(node, &stat) == nil && stat.Nlink > 0
}

// openDevice opens a character device that the path policy allows.
func (r *request) openDevice(e *workspace.Entry, flags int) error {
	switch {
	case e.Stat.Rdev == ttyDevice:
		return r.openControllingTerminal(e, flags)
	case e.Stat.Rdev == ptmxDevice:
		fd, err := e.Open(flags)
		if err == nil {
			if err = r.broker.terminals.add(fd); err != nil {
				_ = unix.Close(fd)
			}
		}
		return r.give(fd, err, flags)
	case strings.HasPrefix(e.Path, "/dev/pts/") && !r.mayUseTerminal(e.Stat.Rdev):
		return r.deny(
			"read",
			&workspace.Denial{
				Rule: workspace.RuleWithin,
				Path: e.Path,
				Why:  "is another program's terminal",
				Hint: "use /dev/tty, or make a pty",
			},
		)
	}
	return r.reopen(e, flags)
}

func (r *request) mayUseTerminal(device uint64) bool {
	caller, _ := proc.Stat(r.TID)
	return device == caller.Terminal || r.broker.terminals.has(unix.Minor(device)) ||
		slices.ContainsFunc(r.broker.streams[:], func(s stream) bool { return s.terminal == device })
}

// openControllingTerminal opens the caller's /dev/tty, which is the
// supervisor's only while they share a session.
func (r *request) openControllingTerminal(tty *workspace.Entry, flags int) error {
	caller, _ := proc.Stat(r.TID)
	own, _ := proc.Stat(unix.Getpid())
	switch {
	case caller.Terminal != 0 && caller.Terminal == own.Terminal:
		return r.reopen(tty, flags)
	case unix.Major(caller.Terminal) != ptsMajor:
		return unix.ENXIO
	}
	fd, err := unix.Open(ptsPath(unix.Minor(caller.Terminal)), flags&^unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	return r.give(fd, err, flags)
}

// openPeerTerminal answers TIOCGPTPEER.
func (r *request) openPeerTerminal(master, flags int) error {
	number, isMaster := proc.Field(proc.Read(r.TID, "fdinfo/"+strconv.Itoa(master)), "tty-index", 10)
	if !isMaster || !r.broker.terminals.has(uint32(number)) {
		return unix.ENOTTY
	}
	fd, err := unix.Open(ptsPath(uint32(number)), flags&(unix.O_ACCMODE|unix.O_NONBLOCK)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	return r.give(fd, err, flags)
}
