package broker

import (
	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// fileID tells one file from all others that exist at the moment.
type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{stat.Dev, stat.Ino} }

// stream is one of the caller's descriptors 0 to 2, which /dev/stdout and its
// like open anew wherever they lead, though for no more than they allow.
type stream struct {
	id                 fileID
	readable, writable bool
	flags              int
	// multiplexed marks /dev/tty and /dev/ptmx, which lead elsewhere when they are opened anew.
	multiplexed bool
	terminal    uint64 // its device number, if it is one that a person may be typing on
}

func streamAt(fd int) stream {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_PATH != 0 || unix.Fstat(fd, &stat) != nil {
		return stream{}
	}
	s := stream{id: idOf(&stat), readable: reads(flags), writable: writes(flags), flags: flags}
	s.multiplexed = stat.Rdev == ttyDevice || stat.Rdev == ptmxDevice
	if stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev != ptmxDevice {
		s.terminal = terminalBehind(fd)
	}
	return s
}

// terminalBehind returns the device number of the terminal that fd leads to, or zero.
func terminalBehind(fd int) uint64 {
	device, err := unix.IoctlGetUint32(fd, unix.TIOCGDEV)
	if err != nil {
		return 0
	}
	return uint64(device)
}

func (s *stream) allows(flags int) bool {
	return (s.readable || !reads(flags)) && (s.writable || !writes(flags))
}

// streamOf returns the stream that leads to e, or nil. If several do, it allows what any of them does.
func (b *Broker) streamOf(e *workspace.Entry) (found *stream) {
	for _, s := range b.streams {
		if s.id == idOf(&e.Stat) && !s.multiplexed {
			if found != nil {
				s.readable, s.writable = s.readable || found.readable, s.writable || found.writable
			}
			match := s
			found = &match
		}
	}
	return found
}
