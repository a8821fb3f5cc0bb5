package audit

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// tornUnknown says that the record before this one may be missing or cut short.
	tornUnknown = "unknown"
	// writing, as a bookmark's size, marks a head whose record is not yet out.
	writing = -1
	// pipeAtom is how much a pipe that polls writable takes without blocking.
	pipeAtom = 4096
)

// streamSink writes to an inherited descriptor. Unrelated lena-exec processes
// share nothing but that descriptor, so each begins a chain of its own, which
// its supervisor and its nested calls continue from a head in memory.
type streamSink struct {
	stream, head     *os.File
	streamFD, headFD int
	chain            string
	kind             uint32 // the stream's S_IFMT bits
}

func openStream(number string) (*streamSink, error) {
	fd, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return nil, errors.New("expected a descriptor's number, as in fd:3")
	}
	// A descriptor that is closed on exec was not inherited: it is one of
	// this process's own files, which took the free number.
	private, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	mode, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || private&unix.FD_CLOEXEC != 0 || mode&unix.O_ACCMODE == unix.O_RDONLY {
		return nil, fmt.Errorf("descriptor %d is not open for writing; start lena-exec with it, as in %[1]d>>FILE", fd)
	}
	stream, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	if fd > 2 {
		unix.CloseOnExec(int(fd)) // the command must not inherit it
	}
	head, err := unix.MemfdCreate("audit-head", unix.MFD_CLOEXEC)
	if err == nil {
		_, err = unix.Pwrite(head, []byte(NewID()), bookmarkLen)
	}
	if err != nil {
		unix.Close(stream)
		unix.Close(head)
		return nil, err
	}
	return adoptStream([]*os.File{os.NewFile(uintptr(stream), "audit-log"), os.NewFile(uintptr(head), "audit-head")})
}

func adoptStream(files []*os.File) (*streamSink, error) {
	if len(files) != 2 {
		return nil, fmt.Errorf("got %d descriptors for a stream and its head", len(files))
	}
	s := &streamSink{stream: files[0], head: files[1], streamFD: int(files[0].Fd()), headFD: int(files[1].Fd())}
	unix.CloseOnExec(s.streamFD)
	unix.CloseOnExec(s.headFD)
	var stat unix.Stat_t
	if err := unix.Fstat(s.streamFD, &stat); err != nil {
		return nil, err
	}
	var chain [64]byte
	n, err := unix.Pread(s.headFD, chain[:], bookmarkLen)
	if err != nil {
		return nil, err
	}
	s.kind, s.chain = stat.Mode&unix.S_IFMT, string(chain[:n])
	return s, nil
}

func (s *streamSink) append(render renderer, _ bool) error {
	if err := lock(s.headFD); err != nil {
		return err
	}
	defer unlock(s.headFD)
	// Keeps other chains' records out of the middle of a long one. Where the
	// lock is not to be had, a record that may be interleaved beats none.
	if lock(s.streamFD) == nil {
		defer unlock(s.streamFD)
	}
	mark, _ := readBookmark(s.headFD)
	link := mark.link()
	link.Chain = s.chain
	var end ending
	if mark.size == writing {
		link.Torn, end.unterminated = tornUnknown, true
	}
	line := render(end.separator(), link)
	next := mark.next(line)
	if err := (bookmark{next, writing}).write(s.headFD); err != nil {
		return err
	}
	written, err := s.write(line)
	switch {
	case err == nil:
		mark = bookmark{Head: next}
	case written > 0:
		return err
	}
	return errors.Join(err, mark.write(s.headFD))
}

// write gives up on a collector that has stopped reading.
func (s *streamSink) write(line []byte) (written int, err error) {
	for deadline := time.Now().Add(patience); written < len(line); {
		wait := time.Until(deadline)
		if wait <= 0 {
			return written, fmt.Errorf("nothing has read it for %v; check the log collector", patience)
		}
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(s.streamFD), Events: unix.POLLOUT}}, int(wait.Milliseconds())+1)
		n := 0
		if rest := line[written:]; ready > 0 {
			switch s.kind {
			case unix.S_IFIFO:
				n, err = unix.Write(s.streamFD, rest[:min(len(rest), pipeAtom)])
			case unix.S_IFSOCK:
				n, err = unix.SendmsgN(s.streamFD, rest, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
			default:
				n, err = unix.Write(s.streamFD, rest)
			}
		}
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			return written, err
		}
		if n > 0 {
			written, deadline = written+n, time.Now().Add(patience)
		}
	}
	return written, nil
}

func (s *streamSink) sync() error {
	if s.kind != unix.S_IFREG {
		return nil
	}
	return s.stream.Sync()
}

func (s *streamSink) files() []*os.File { return []*os.File{s.stream, s.head} }

func (s *streamSink) close() error {
	s.streamFD, s.headFD = -1, -1
	return errors.Join(s.stream.Close(), s.head.Close())
}
