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

// ptys are the pseudo-terminals that commands have made. An O_PATH
// descriptor of each shows when its number has passed to somebody else.
type ptys struct {
	sync.Mutex
	byNumber map[uint32]int
}

func ptsPath(number uint32) string { return "/dev/pts/" + strconv.Itoa(int(number)) }

func (t *ptys) add(master int) error {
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

func (t *ptys) has(number uint32) bool {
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
			if err = r.broker.ptys.add(fd); err != nil {
				_ = unix.Close(fd)
			}
		}
		return r.give(fd, err, flags)
	case strings.HasPrefix(e.Path, "/dev/pts/") && !r.broker.ptys.has(unix.Minor(e.Stat.Rdev)):
		if r.broker.hasStreamOn(e.Stat.Rdev, unix.O_WRONLY) {
			return r.openCallersTerminal(e.Stat.Rdev, flags, e.Open)
		}
		return r.deny("read", &workspace.Denial{
			Rule: workspace.RuleWithin, Path: e.Path,
			Why: "is another program's terminal", Hint: "use the command's own streams, or make a pty",
		})
	}
	return r.reopen(e, flags)
}

// hasStreamOn reports whether the caller has handed a terminal to the command as
// one of its streams: for an open that reads, as one that can be read.
func (b *Broker) hasStreamOn(terminal uint64, flags int) bool {
	return slices.ContainsFunc(b.streams[:], func(s stream) bool {
		return s.terminal == terminal && (s.readable || !reads(flags))
	})
}

// openCallersTerminal opens a terminal that no command has made. An agent that
// runs commands on pipes has not given them its own, so to them there is none.
func (r *request) openCallersTerminal(terminal uint64, flags int, openNode func(flags int) (int, error)) error {
	if !r.broker.hasStreamOn(terminal, flags) {
		return unix.ENXIO
	}
	fd, err := r.broker.typing.open(flags, openNode)
	return r.give(fd, err, flags)
}

// openControllingTerminal opens what /dev/tty means to the calling thread, which
// is what it means to the supervisor only while they share a session.
func (r *request) openControllingTerminal(tty *workspace.Entry, flags int) error {
	caller, _ := proc.Stat(r.TID)
	own, _ := proc.Stat(unix.Getpid())
	number := unix.Minor(caller.Terminal)
	switch {
	case caller.Terminal != 0 && caller.Terminal == own.Terminal && caller.Session == own.Session:
		return r.openCallersTerminal(caller.Terminal, flags, tty.Open)
	case unix.Major(caller.Terminal) != ptsMajor:
		return unix.ENXIO
	case r.broker.ptys.has(number):
		fd, err := openPty(number, flags)
		return r.give(fd, err, flags)
	}
	return r.openCallersTerminal(caller.Terminal, flags, func(flags int) (int, error) { return openPty(number, flags) })
}

func openPty(number uint32, flags int) (int, error) {
	return unix.Open(ptsPath(number), flags&^unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
}

// openPeerTerminal answers TIOCGPTPEER.
func (r *request) openPeerTerminal(master, flags int) error {
	number, isMaster := proc.Field(proc.Read(r.TID, "fdinfo/"+strconv.Itoa(master)), "tty-index", 10)
	if !isMaster || !r.broker.ptys.has(uint32(number)) {
		return unix.ENOTTY
	}
	fd, err := openPty(uint32(number), flags&(unix.O_ACCMODE|unix.O_NONBLOCK))
	return r.give(fd, err, flags)
}
