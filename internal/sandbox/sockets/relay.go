package sockets

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/rules"
	"lena-exec/seccomp"
)

const (
	// stallLimit is how long data waits for a peer that takes none of it, once
	// its sender has gone.
	stallLimit = 30 * time.Second
	// vanishCheck is how often a relay with a silent server asks whether a
	// client that has stopped sending is still there at all.
	vanishCheck = time.Minute
)

// relay carries one connection between a command and an allowed host.
type relay struct {
	call    *seccomp.Call // the connect, to which refusals are put down
	inode   uint64        // the command's socket
	dialled address       // what the command believes its peer to be
	target  target
	forward *egress.ForwardProxy

	client, upstream stream
	sent             atomic.Int64  // bytes given to upstream
	uploaded         chan struct{} // closed when there will be no more
}

func (b *Broker) startRelay(r *relay, client, upstream stream) {
	r.client, r.upstream, r.uploaded = client, upstream, make(chan struct{})
	b.relays[r.inode] = r
	b.host.Contacted(r.target.String())
	go b.upload(r)
	go func() {
		b.download(r)
		_, _ = r.client.Close(), r.upstream.Close()
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.relays[r.inode] == r {
			delete(b.relays, r.inode)
		}
	}()
}

func (b *Broker) upload(r *relay) {
	defer close(r.uploaded)
	inspector := egress.NewInspector(func(kind, untrustedName string) error {
		refusal := b.policy().Carried(untrustedName, r.target.ip, r.target.port)
		if refusal != nil {
			b.refuseCarried(r.call, r.target, kind, untrustedName, refusal)
		}
		return refusal
	})
	if r.forward != nil {
		inspector.Through(r.forward)
	}
	err := (&pump{from: r.client, to: r.upstream, pipes: &b.pipes, moved: &r.sent}).inspect(inspector)
	if unreadable, ok := errors.AsType[egress.UnreadableError](err); ok {
		b.host.Deny(r.call, "connect", r.target.String(), rules.Network, unreadable.Error()+" sent to "+r.target.String(),
			"its host name cannot be checked; send a well-formed one", false)
	}
	switch {
	case errors.Is(err, io.EOF):
		endWriting(r.upstream)
		_ = r.upstream.SetReadDeadline(time.Now().Add(vanishCheck))
	case errors.Is(err, errReceiverGone): // download passes on the server's last words
	default:
		r.reset(r.upstream)
	}
}

func (b *Broker) download(r *relay) {
	p := &pump{from: r.upstream, to: r.client, pipes: &b.pipes, moved: new(atomic.Int64)}
	err := p.copyAll()
	for errors.Is(err, os.ErrDeadlineExceeded) && isOpen(r.client) {
		_ = r.upstream.SetReadDeadline(time.Now().Add(vanishCheck))
		err = p.copyAll()
	}
	switch {
	case errors.Is(err, io.EOF):
		endWriting(r.client)
		<-r.uploaded
	case errors.Is(err, errReceiverGone):
		// What the command wrote before it went must still arrive, and the
		// server might take no more of it until its own output is read.
		go func() { _, _ = io.Copy(io.Discard, r.upstream) }()
		<-r.uploaded
		r.reset(r.upstream)
	default:
		r.reset(r.client)
	}
}

// reset breaks both connections, once survivor's peer has all that it was sent.
func (r *relay) reset(survivor stream) {
	whileMoving(func() (int64, bool) {
		left := undelivered(survivor)
		return left, left == 0
	})
	for _, s := range [...]stream{r.client, r.upstream} {
		control(s, func(fd int) { _ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) })
		_ = s.Close()
	}
}

// Drain delivers what commands wrote before they ended. It gives up on a
// server that takes nothing for 30 seconds.
func (b *Broker) Drain() {
	b.mu.Lock()
	for _, s := range b.held {
		b.release(s)
	}
	relays := slices.Collect(maps.Values(b.relays))
	b.mu.Unlock()
	whileMoving(func() (delivered int64, done bool) {
		done = b.datagramPumps.Load() == 0
		for _, r := range relays {
			select {
			case <-r.uploaded:
			default:
				done = false
			}
			left := undelivered(r.upstream)
			delivered, done = delivered+r.sent.Load()-left, done && left == 0
		}
		return delivered, done
	})
}

// whileMoving waits until look says done, or its measure has stalled.
func whileMoving(look func() (measure int64, done bool)) {
	last, since := int64(-1), time.Now()
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		measure, done := look()
		if measure != last {
			last, since = measure, time.Now()
		}
		if done || time.Since(since) > stallLimit {
			return
		}
		time.Sleep(pause)
	}
}

// undelivered counts the bytes that a live peer has yet to acknowledge.
func undelivered(s stream) (count int64) {
	control(s, func(fd int) {
		if n, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ); err == nil && tcpState(fd) != unix.BPF_TCP_CLOSE {
			count = int64(n)
		}
	})
	return count
}

func isOpen(s stream) (open bool) {
	control(s, func(fd int) { open = tcpState(fd) != unix.BPF_TCP_CLOSE })
	return open
}

func endWriting(s stream) { control(s, func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_WR) }) }
