package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

// MaxMessage bounds one message, well above the largest script that is judged.
const MaxMessage = 32 << 20

const maxDescriptors = 8

// Conn is one end of a unix stream socket. It blocks in the kernel, since
// setting up Go's poller would cost more than the few messages that it carries.
type Conn struct {
	FD      int
	sending sync.Mutex
}

// Pair returns a connection and the descriptor of its other end.
func Pair() (*Conn, int, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	return &Conn{FD: fds[0]}, fds[1], err
}

// Close closes this end.
func (c *Conn) Close() { _ = unix.Close(c.FD) }

// Send writes one message, and copies of some descriptors with it.
func Send[T any](c *Conn, message *T, descriptors ...int) error {
	body := Encode(message)
	if len(body) > MaxMessage {
		return fmt.Errorf("the request is larger than %d MiB", MaxMessage>>20)
	}
	data := append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
	var rights []byte
	if len(descriptors) > 0 {
		rights = unix.UnixRights(descriptors...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	for len(data) > 0 {
		n, err := unix.SendmsgN(c.FD, data, rights, nil, unix.MSG_NOSIGNAL)
		if err == nil {
			data, rights = data[n:], nil
		} else if err != unix.EINTR {
			return err
		}
	}
	return nil
}

// Receive reads one message, and returns the descriptors that came with it.
func Receive[T any](c *Conn, message *T) (descriptors []int, err error) {
	var header [4]byte
	if err := c.fill(header[:], &descriptors); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(header[:])
	if size > MaxMessage {
		return nil, errMalformed
	}
	body := make([]byte, size)
	if err := c.fill(body, &descriptors); err != nil {
		return nil, err
	}
	return descriptors, Decode(body, message)
}

// fill reads until buf is full, and collects the descriptors that arrive meanwhile.
func (c *Conn) fill(buf []byte, descriptors *[]int) error {
	control := make([]byte, unix.CmsgSpace(4*maxDescriptors))
	for len(buf) > 0 {
		n, controlSize, _, _, err := unix.Recvmsg(c.FD, buf, control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case err == unix.EINTR:
			continue
		case err != nil:
			return err
		case n == 0:
			return io.EOF
		}
		messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
		for _, message := range messages {
			fds, _ := unix.ParseUnixRights(&message)
			*descriptors = append(*descriptors, fds...)
		}
		buf = buf[n:]
	}
	return nil
}
