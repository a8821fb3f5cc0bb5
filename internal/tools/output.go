package tools

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/audit/redact"
)

const (
	// MaxOutput is how much of each of a tool's two streams is kept, in bytes.
	MaxOutput = 16 << 20
	// margin is kept beyond that and dropped after redaction, which would not
	// recognise a secret that the limit has cut in two.
	margin = 16 << 10
	// pipeCapacity is the most that an unprivileged command can make a pipe hold.
	pipeCapacity = 1 << 20
)

// Text is one of a tool's streams, redacted.
type Text struct {
	Content string
	Cut     bool // Content says where, and how much is missing
}

// Within shortens the text to about limit bytes. It keeps both ends, since
// programs tend to sum up last.
func (t Text) Within(limit int) Text {
	if len(t.Content) <= limit {
		return t
	}
	head, tail := t.Content[:limit/2], t.Content[len(t.Content)-limit/2:]
	return Text{
		strings.ToValidUTF8(head, "") + cutNote(int64(len(t.Content)-len(head)-len(tail))) + strings.ToValidUTF8(tail, ""),
		true,
	}
}

func cutNote(missing int64) string {
	return fmt.Sprintf("\n[lena-exec: %d bytes left out]\n", missing)
}

// capture collects one stream. It never waits for the pipe's end, which a
// background job may hold open long after the command has ended.
type capture struct {
	input    *os.File // the command's end
	pipe     syscall.RawConn
	recorder *audit.OutputRecorder

	mu    sync.Mutex
	kept  []byte
	size  int64
	done  bool
	chunk [32 << 10]byte
}

func newCapture(recorder *audit.OutputRecorder) (*capture, error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	// Only this end: programs do not expect their stdout to be non-blocking.
	blockErr := unix.SetNonblock(fds[0], true)
	output, input := os.NewFile(uintptr(fds[0]), "output"), os.NewFile(uintptr(fds[1]), "output")
	pipe, err := output.SyscallConn()
	if err := errors.Join(blockErr, err); err != nil {
		return nil, errors.Join(err, output.Close(), input.Close())
	}
	c := &capture{input: input, pipe: pipe, recorder: recorder}
	go func() {
		defer output.Close()
		_ = pipe.Read(func(fd uintptr) bool {
			for {
				if err := c.drain(fd); err != nil {
					return !errors.Is(err, unix.EAGAIN)
				}
			}
		})
	}()
	return c, nil
}

// drain takes in what the pipe holds now. A nil error means that there may be more.
func (c *capture) drain(fd uintptr) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for taken := 0; taken < pipeCapacity; {
		n, err := unix.Read(int(fd), c.chunk[:])
		if err != nil {
			return err
		} else if n == 0 {
			return os.ErrClosed
		}
		if taken += n; !c.done {
			_, _ = c.recorder.Write(c.chunk[:n])
			c.kept = append(c.kept, c.chunk[:min(n, MaxOutput+margin-len(c.kept))]...)
			c.size += int64(n)
		}
	}
	return nil
}

func (c *capture) flush() {
	_ = c.pipe.Control(func(fd uintptr) { _ = c.drain(fd) })
}

// finish returns what was written. Whatever comes later is discarded.
func (c *capture) finish(redactor *redact.Redactor) Text {
	c.flush()
	_ = c.input.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	text, missing := redactor.Text(string(c.kept)), c.size-int64(len(c.kept))
	c.kept, c.done = nil, true
	if missing == 0 {
		return Text{Content: text}
	}
	return Text{text[:max(0, len(text)-margin)] + cutNote(missing+margin), true}
}
