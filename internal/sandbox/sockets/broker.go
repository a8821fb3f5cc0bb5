// Package sockets is the half of the broker that answers socket calls.
//
// The broker makes every socket that can be given an address, and keeps a copy
// until it is connected or listens. It copies each address out of the caller's
// memory, judges it, and binds or connects its own copy, so a thread that swaps
// the address or the descriptor gains nothing. No socket of a command's can
// send to an address of its choosing: datagram sockets are imitated.
//
// Whatever goes to another host is decided and carried by package relay.
package sockets

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/internal/sandbox/relay"
	"lena-exec/rules"
	"lena-exec/seccomp"
)

// Host is what the rest of the supervisor does for this package.
type Host interface {
	// Deny logs a refusal and prints it unless it is quiet. It does not reply. For
	// a refusal of what a socket carries, c is the answered call that set it up.
	Deny(c *seccomp.Call, refusal rules.Finding)
	// Contacted notes a host that was reached, for the log.
	Contacted(host string)
	// Locate opens path as the caller means it, with O_PATH, following symlinks.
	Locate(c *seccomp.Call, path string) (opathFD int, realPath string, err error)
	// CreateNode judges creating path, and runs create under the workspace's
	// lock with the caller's umask.
	CreateNode(c *seccomp.Call, path string, create func(dirFD int, name string) error) error
	// Interrupted is the error to fail with once a waiting caller has died or
	// has a signal to handle.
	Interrupted(c *seccomp.Call) error
	// StateDir is shared by the calls on this workspace, and closed to commands.
	StateDir() string
}

// Broker answers one sandbox's socket calls.
type Broker struct {
	spec    egress.Spec
	hostEnv []string
	host    Host
	relay   *relay.Relay

	ownAddrs      func() []netip.Addr
	placing       sync.Mutex   // held while a datagram socket's descriptor number is chosen
	datagramPumps atomic.Int32 // how many goroutines are forwarding datagrams

	mu             sync.Mutex         // guards the rest, and every socket; never held while waiting
	held           map[uint64]*socket // by inode, as are the next two
	listening      map[uint64]bool
	relayed        map[uint64]*relayed
	inboxes        map[string]*socket // bound datagram sockets, by address
	relayListeners map[netip.Addr]relayListener
	claims         claims
	claimed        claimedSockets
	listeners      listenerTable
	sweeper        sweeper
	unfinished     unfinished
}

// New returns a broker. It opens nothing until it is needed.
func New(spec egress.Spec, hostEnv []string, host Host) *Broker {
	return &Broker{
		spec:           spec,
		hostEnv:        hostEnv,
		host:           host,
		relay:          relay.New(spec, hostEnv, host.Contacted),
		ownAddrs:       sync.OnceValue(interfaceAddrs),
		held:           map[uint64]*socket{},
		listening:      map[uint64]bool{},
		relayed:        map[uint64]*relayed{},
		inboxes:        map[string]*socket{},
		relayListeners: map[netip.Addr]relayListener{},
		claims:         claims{dir: host.StateDir},
	}
}

// Relay returns what decides and carries the connections to other hosts.
func (b *Broker) Relay() *relay.Relay { return b.relay }

// Drain delivers what commands wrote before they ended.
func (b *Broker) Drain() {
	b.mu.Lock()
	for _, s := range b.held {
		b.release(s)
	}
	b.mu.Unlock()
	rawsock.AwaitDelivery(func() (int64, bool) {
		running := b.datagramPumps.Load()
		return int64(running), running == 0
	})
	b.relay.Drain()
}

var (
	// errLater means that another goroutine will reply.
	errLater = errors.New("answered later")
	// errHarmless lets the kernel run a call that is safe whatever its memory
	// holds and whichever socket its descriptor names by then.
	errHarmless = errors.New("left to the kernel")
)

// Handle answers c, now or from another goroutine.
func (b *Broker) Handle(c *seccomp.Call) {
	b.mu.Lock()
	result, err := b.dispatch(c)
	b.mu.Unlock()
	reply(c, result, err)
}

func reply(c *seccomp.Call, result int, err error) {
	switch {
	case err == nil:
		c.Return(result)
	case errors.Is(err, errHarmless):
		c.Continue()
	case !errors.Is(err, errLater):
		c.Fail(err)
	}
}

func (b *Broker) dispatch(c *seccomp.Call) (int, error) {
	switch c.Nr {
	case unix.SYS_SOCKET:
		return b.create(c)
	case unix.SYS_SOCKETPAIR:
		return 0, b.createPair(c)
	}
	inode, err := socketInode(c.TID, c.Int(0))
	if err != nil {
		return 0, err
	}
	s := b.held[inode] // nil if it is connected, listens, or was inherited
	switch c.Nr {
	case unix.SYS_BIND:
		return 0, b.bind(c, s)
	case unix.SYS_LISTEN:
		return 0, b.listen(c, s, inode)
	case unix.SYS_CONNECT:
		return b.connect(c, s, inode)
	case unix.SYS_IOCTL:
		return 0, askInterface(c)
	case unix.SYS_SETSOCKOPT:
		return 0, b.setOption(c, s)
	case unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME:
		return 0, b.tellName(c, s, inode)
	case unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG:
		return b.send(c, s)
	case unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return b.receive(c, s)
	}
	return 0, unix.ENOSYS
}

func (b *Broker) connect(c *seccomp.Call, s *socket, inode uint64) (int, error) {
	to, err := readAddress(c, c.Args[1], c.Int(2))
	switch {
	case err != nil:
		return 0, err
	case s == nil && to.family == unix.AF_NETLINK:
		return 0, nil // it talks to the kernel already
	case s == nil && b.unfinished.take(inode):
		return 0, nil
	case s == nil:
		return 0, unix.EISCONN // or it was inherited, and stays as it came
	case s.datagram != nil:
		return 0, b.connectDatagram(c, s, to)
	case s.family == unix.AF_UNIX:
		return b.await(c, s, unix.SO_SNDTIMEO, func() (int, error) { return 0, b.connectUnix(c, s, to) })
	}
	return b.connectTCP(c, s, to)
}

// tellName hides the relay and the imitation from getsockname and getpeername.
func (b *Broker) tellName(c *seccomp.Call, s *socket, inode uint64) error {
	var name address
	switch peer := c.Nr == unix.SYS_GETPEERNAME; {
	case peer && b.relayed[inode] != nil:
		name = b.relayed[inode].dialled
	case s == nil || s.datagram == nil:
		return errHarmless
	case !peer:
		name = s.datagram.local
	case s.datagram.route == nil:
		return unix.ENOTCONN
	default:
		name = s.datagram.peer
	}
	return writeAddress(c, name, c.Args[1], c.Args[2])
}

// await runs step, and for a blocking socket goes on doing so from another
// goroutine until it no longer has to wait. So no worker or lock is held meanwhile.
func (b *Broker) await(c *seccomp.Call, s *socket, timeoutOption int, step func() (int, error)) (int, error) {
	const firstPause, longestPause = time.Millisecond, 40 * time.Millisecond
	result, err := step()
	if !mustWait(err) || !s.blocks() {
		return result, err
	}
	limit, start := s.timeout(timeoutOption), time.Now()
	timedOut := func() bool { return limit != 0 && time.Since(start) >= limit }
	go func() {
		for pause := firstPause; mustWait(err) && !timedOut(); pause = min(2*pause, longestPause) {
			select {
			case <-s.wake:
			case <-time.After(pause):
			}
			result, err = b.retry(c, s, step)
		}
		reply(c, result, err)
	}()
	return 0, errLater
}

func mustWait(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINPROGRESS) }

// retry runs step again for a waiting caller, unless something else has ended the wait.
func (b *Broker) retry(c *seccomp.Call, s *socket, step func() (int, error)) (int, error) {
	interruption := b.host.Interrupted(c)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case s.connected:
		return 0, nil
	case interruption != nil:
		b.unfinished.add(s)
		return 0, interruption
	case s.released():
		return 0, unix.EBADF
	}
	return step()
}

// socketInode identifies the socket behind a process's descriptor.
func socketInode(pid, fd int) (uint64, error) {
	var link [32]byte
	n, err := unix.Readlink("/proc/"+strconv.Itoa(pid)+"/fd/"+strconv.Itoa(fd), link[:])
	if err != nil {
		return 0, unix.EBADF
	}
	digits, ok := strings.CutPrefix(string(link[:n]), "socket:[")
	if !ok {
		return 0, unix.ENOTSOCK
	}
	return strconv.ParseUint(strings.TrimSuffix(digits, "]"), 10, 64)
}
