package relay

import (
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/internal/sandbox/relay/inspect"
)

const (
	bufferSize = 16 << 10
	pipeSize   = 1 << 20
	// maxPipes keeps well inside the user's budget for pipes, beyond which the
	// kernel would shrink the commands' own.
	maxPipes = 8
	// flushDelay is how long bytes wait that may or may not start a request.
	flushDelay = 250 * time.Millisecond
)

var errReceiverGone = errors.New("the receiver has gone")

// pump moves one direction of a connection. It holds a buffer or a pipe only while
// there is data, so an idle connection costs next to nothing.
type pump struct {
	from, to rawsock.Stream
	pipes    *pipePool
	moved    *atomic.Int64
	bulk     bool // the last read filled its buffer, so splicing will pay
}

// copyAll ends with io.EOF, errReceiverGone or the sender's error.
func (p *pump) copyAll() error {
	for {
		if _, err := p.move(math.MaxInt64); err != nil {
			return err
		}
	}
}

// copyInspected is copyAll for bytes that must pass the inspector, whose refusal ends it.
func (p *pump) copyInspected(inspector *inspect.Inspector) (err error) {
	for err == nil {
		if skippable := inspector.Skippable(); skippable >= bufferSize {
			var moved int64
			moved, err = p.move(skippable)
			inspector.Skipped(moved)
		} else {
			err = p.feed(inspector)
		}
	}
	return err
}

// feed reads once, and sends on what the inspector lets through.
func (p *pump) feed(inspector *inspect.Inspector) error {
	if inspector.CanFlush() {
		_ = p.from.SetReadDeadline(time.Now().Add(flushDelay))
		defer func() { _ = p.from.SetReadDeadline(time.Time{}) }()
	}
	err := p.read(bufferSize, func(data []byte) error {
		scratch := p.pipes.buffer()
		defer p.pipes.buffers.Put(scratch)
		cleared, refusal := inspector.Feed(scratch[:0], data)
		return cmp.Or(refusal, p.write(cleared)) // what came before a refused request is still sent
	})
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded): // the client may be waiting for an answer
		return p.write(inspector.Flush())
	case errors.Is(err, io.EOF):
		return cmp.Or(p.write(inspector.Flush()), io.EOF)
	}
	return err
}

// move passes on up to limit bytes unread.
func (p *pump) move(limit int64) (moved int64, err error) {
	if p.bulk {
		if moved, err = p.splice(limit); moved > 0 || err != nil {
			return moved, err
		}
	}
	err = p.read(int(min(limit, bufferSize)), func(data []byte) error {
		moved, p.bulk = int64(len(data)), len(data) == bufferSize
		return p.write(data)
	})
	return moved, err
}

// read lends the next bytes to use. It takes a buffer only once they have come.
func (p *pump) read(limit int, use func([]byte) error) error {
	var buffer *[bufferSize]byte
	var n int
	err := rawsock.WhenReadable(p.from, func(fd int) (err error) {
		buffer = p.pipes.buffer()
		if n, err = unix.Read(fd, buffer[:limit]); err == nil && n == 0 {
			err = io.EOF
		}
		if err != nil {
			p.pipes.buffers.Put(buffer)
			buffer = nil
		}
		return err
	})
	if err != nil {
		return err
	}
	defer p.pipes.buffers.Put(buffer)
	return use(buffer[:n])
}

func (p *pump) write(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if _, err := p.to.Write(data); err != nil {
		return errReceiverGone
	}
	p.moved.Add(int64(len(data)))
	return nil
}

// splice moves bytes inside the kernel. It moves none if no pipe is free.
func (p *pump) splice(limit int64) (moved int64, err error) {
	var through *pipe
	err = rawsock.WhenReadable(p.from, func(fd int) (err error) {
		if through = p.pipes.take(); through == nil {
			return nil
		}
		moved, err = unix.Splice(fd, nil, through[1], nil, int(min(limit, pipeSize)), unix.SPLICE_F_NONBLOCK)
		if moved <= 0 {
			p.pipes.give(through, true)
			through, moved = nil, 0
		}
		return err
	})
	if through == nil {
		return 0, err
	}
	left := moved
	if raw, err := p.to.SyscallConn(); err == nil {
		_ = raw.Write(func(fd uintptr) bool {
			for left > 0 {
				n, err := unix.Splice(through[0], nil, int(fd), nil, int(left), unix.SPLICE_F_NONBLOCK)
				if err != nil {
					return !errors.Is(err, unix.EAGAIN)
				}
				left -= n
				p.moved.Add(n)
			}
			return true
		})
	}
	p.pipes.give(through, left == 0)
	if left > 0 {
		return moved, errReceiverGone
	}
	return moved, nil
}

// pipe is a read end and a write end.
type pipe [2]int

// pipePool shares a few pipes, and buffers, among all connections.
type pipePool struct {
	buffers sync.Pool

	mu   sync.Mutex
	idle []*pipe
	open int
}

func (p *pipePool) buffer() *[bufferSize]byte {
	if buffer, ok := p.buffers.Get().(*[bufferSize]byte); ok {
		return buffer
	}
	return new([bufferSize]byte)
}

func (p *pipePool) take() *pipe {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		taken := p.idle[last]
		p.idle = p.idle[:last]
		return taken
	}
	fresh := new(pipe)
	if p.open == maxPipes || unix.Pipe2(fresh[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(fresh[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller one is only slower
	p.open++
	return fresh
}

// give takes a pipe back. One that is not empty must serve no other connection.
func (p *pipePool) give(used *pipe, empty bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if empty {
		p.idle = append(p.idle, used)
		return
	}
	unix.Close(used[0])
	unix.Close(used[1])
	p.open--
}
