package relay

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/internal/sandbox/relay/inspect"
)

// clientCheck is how often a connection with a silent server asks whether a
// client that has stopped sending is still there at all.
const clientCheck = time.Minute

var errNameRefused = errors.New("a name in the connection was refused")

// Serve takes over client, the relay's end of the command's connection, and
// returns at once. It calls done when both connections have been closed.
func (c *Conn) Serve(client rawsock.Stream, done func()) {
	r := c.relay
	if c.target.isNameserver {
		go func() {
			r.answerStream(client, c.report)
			_ = client.Close()
			done()
		}()
		return
	}
	c.client, c.uploaded = client, make(chan struct{})
	r.mu.Lock()
	r.serving[c] = true
	r.mu.Unlock()
	r.contacted(c.target.String())
	go func() {
		c.carry()
		_, _ = c.client.Close(), c.upstream.Close()
		r.mu.Lock()
		delete(r.serving, c)
		r.mu.Unlock()
		done()
	}()
}

// passThrough copies both directions until they end. Each side sees the other's
// end as it was: a half-close as a half-close, a reset as a reset.
func (c *Conn) passThrough() {
	// At an address that hosts share, the target may be watched while the client means another.
	c.unread.Store(!c.isWatched(c.target.name, c.target.port))
	go c.upload()
	c.download()
}

func (c *Conn) upload() {
	defer close(c.uploaded)
	inspector := inspect.New(c.judgeName)
	if c.forward != nil {
		inspector.Through(c.forward)
	}
	p := &pump{from: c.client, to: c.upstream, pipes: &c.relay.pipes, moved: &c.sent}
	cleared, err := inspector.Feed(nil, c.opening)
	if err = cmp.Or(err, p.write(cleared)); err == nil {
		err = p.copyInspected(inspector)
	}
	if unreadable, ok := errors.AsType[inspect.UnreadableError](err); ok {
		c.report(*refusedUnreadable(c.target, unreadable))
	}
	switch {
	case errors.Is(err, io.EOF):
		endWriting(c.upstream)
		_ = c.upstream.SetReadDeadline(time.Now().Add(clientCheck))
	case errors.Is(err, errReceiverGone): // download still passes on what the server sent last
	default:
		c.reset(c.upstream)
	}
}

func (c *Conn) judgeName(kind, untrustedName string) error {
	refusal := c.decideOrAsk(kind, untrustedName)
	if refusal == nil {
		refusal = c.refuseWatched(kind, untrustedName)
	}
	if refusal != nil {
		c.report(*refusal)
		return errNameRefused
	}
	return nil
}

func (c *Conn) download() {
	p := &pump{from: c.upstream, to: c.client, pipes: &c.relay.pipes, moved: new(atomic.Int64)}
	err := p.copyAll()
	for errors.Is(err, os.ErrDeadlineExceeded) && isOpen(c.client) {
		_ = c.upstream.SetReadDeadline(time.Now().Add(clientCheck))
		err = p.copyAll()
	}
	switch {
	case errors.Is(err, io.EOF):
		endWriting(c.client)
		<-c.uploaded
	case errors.Is(err, errReceiverGone):
		// What the command wrote before it went must still arrive, and the
		// server might take no more of it until its own output is read.
		go func() { _, _ = io.Copy(io.Discard, c.upstream) }()
		<-c.uploaded
		c.reset(c.upstream)
	default:
		c.reset(c.client)
	}
}

// reset breaks both connections, once survivor's peer has all that it was sent.
func (c *Conn) reset(survivor rawsock.Stream) {
	rawsock.AwaitDelivery(func() (int64, bool) {
		left := undelivered(survivor)
		return left, left == 0
	})
	resetOnClose := &unix.Linger{Onoff: 1}
	for _, s := range [...]rawsock.Stream{c.client, c.upstream} {
		rawsock.Control(s, func(fd int) { _ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, resetOnClose) })
		_ = s.Close()
	}
}

// Drain delivers what commands wrote before they ended, as the kernel would
// have. It gives up on a server that takes nothing for 30 seconds.
func (r *Relay) Drain() {
	r.mu.Lock()
	conns := slices.Collect(maps.Keys(r.serving))
	r.mu.Unlock()
	rawsock.AwaitDelivery(func() (delivered int64, done bool) {
		done = true
		for _, c := range conns {
			// In this order: once the upload has ended, no more can be queued.
			ended := c.uploadEnded()
			left := undelivered(c.upstream)
			delivered += c.sent.Load() - left
			done = done && ended && left == 0
		}
		return delivered, done
	})
}

func (c *Conn) uploadEnded() bool {
	select {
	case <-c.uploaded:
		return true
	default:
		return false
	}
}

// undelivered counts the bytes that a live peer has yet to acknowledge.
func undelivered(s rawsock.Stream) (count int64) {
	rawsock.Control(s, func(fd int) {
		if n, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ); err == nil && rawsock.TCPState(fd) != unix.BPF_TCP_CLOSE {
			count = int64(n)
		}
	})
	return count
}

func isOpen(s rawsock.Stream) (open bool) {
	rawsock.Control(s, func(fd int) { open = rawsock.TCPState(fd) != unix.BPF_TCP_CLOSE })
	return open
}

func endWriting(s rawsock.Stream) {
	rawsock.Control(s, func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_WR) })
}
