package sockets

import (
	"encoding/binary"
	"net/netip"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/seccomp"
)

const maxAddress = 128 // sizeof(struct sockaddr_storage)

// address is the broker's own copy of a struct sockaddr.
type address struct {
	family int
	ip     netip.AddrPort // in the family's form, so IPv4 is mapped for AF_INET6
	scope  uint32
	name   string // AF_UNIX: a path, or a NUL and an abstract name
}

// inet returns ip as a socket of that family writes it.
func inet(family int, ip netip.Addr, port uint16) address {
	if ip = ip.Unmap(); family == unix.AF_INET6 {
		ip = netip.AddrFrom16(ip.As16())
	}
	return address{family: family, ip: netip.AddrPortFrom(ip, port)}
}

// destination is where a connection to a really goes, in canonical form: the
// kernel takes 0.0.0.0 for this machine.
func (a address) destination() netip.AddrPort {
	ip := egress.CanonicalAddr(a.ip.Addr())
	if ip.IsUnspecified() {
		ip = rawsock.Loopback(rawsock.FamilyOf(ip))
	}
	return netip.AddrPortFrom(ip, a.ip.Port())
}

func (a address) abstract() bool { return strings.HasPrefix(a.name, "\x00") }

func (a address) String() string {
	if a.family != unix.AF_UNIX {
		return netip.AddrPortFrom(a.ip.Addr().Unmap(), a.ip.Port()).String()
	}
	return strings.ReplaceAll(a.name, "\x00", "@")
}

// decodeAddress reads a struct sockaddr as the kernel does. The port, at offset
// 2, is in network order.
func decodeAddress(raw []byte) (address, error) {
	if len(raw) < 2 {
		return address{}, unix.EINVAL
	}
	a := address{family: int(binary.NativeEndian.Uint16(raw))}
	switch a.family {
	case unix.AF_INET:
		if len(raw) < unix.SizeofSockaddrInet4 {
			return a, unix.EINVAL
		}
		a.ip = netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), binary.BigEndian.Uint16(raw[2:]))
	case unix.AF_INET6:
		if len(raw) < 24 { // the kernel accepts one without a scope
			return a, unix.EINVAL
		}
		a.ip = netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])), binary.BigEndian.Uint16(raw[2:]))
		if len(raw) >= unix.SizeofSockaddrInet6 {
			a.scope = binary.NativeEndian.Uint32(raw[24:])
		}
	case unix.AF_UNIX:
		if len(raw) > unix.SizeofSockaddrUnix {
			return a, unix.EINVAL
		}
		if a.name = string(raw[2:]); !a.abstract() {
			a.name, _, _ = strings.Cut(a.name, "\x00")
		}
	}
	return a, nil
}

func (a address) encode() []byte {
	raw := binary.NativeEndian.AppendUint16(make([]byte, 0, unix.SizeofSockaddrInet6), uint16(a.family))
	switch a.family {
	case unix.AF_INET:
		raw = append(binary.BigEndian.AppendUint16(raw, a.ip.Port()), a.ip.Addr().AsSlice()...)
		return raw[:unix.SizeofSockaddrInet4]
	case unix.AF_INET6:
		raw = append(binary.BigEndian.AppendUint16(raw, a.ip.Port()), 0, 0, 0, 0)
		return binary.NativeEndian.AppendUint32(append(raw, a.ip.Addr().AsSlice()...), a.scope)
	}
	return append(raw, a.name...)
}

func readAddress(c *seccomp.Call, pointer uint64, length int) (address, error) {
	if length < 0 || length > maxAddress {
		return address{}, unix.EINVAL
	}
	raw := make([]byte, length)
	if err := c.Read(pointer, raw); err != nil {
		return address{}, err
	}
	return decodeAddress(raw)
}

// writeAddress stores as much of a as the caller has room for, and its length.
func writeAddress(c *seccomp.Call, a address, pointer, lengthPointer uint64) error {
	var room [4]byte
	if err := c.Read(lengthPointer, room[:]); err != nil {
		return err
	}
	raw := a.encode()
	if a.name != "" && !a.abstract() {
		raw = append(raw, 0)
	}
	if err := c.Write(pointer, raw[:min(uint32(len(raw)), binary.NativeEndian.Uint32(room[:]))]); err != nil {
		return err
	}
	return c.Write(lengthPointer, binary.NativeEndian.AppendUint32(nil, uint32(len(raw))))
}

// The next functions stand in for package unix's, which would take a path that
// starts with "@" for an abstract name.

func connectTo(fd int, a address) error { return giveAddress(unix.SYS_CONNECT, fd, a) }

func bindTo(fd int, a address) error { return giveAddress(unix.SYS_BIND, fd, a) }

func giveAddress(call uintptr, fd int, a address) error {
	raw := a.encode()
	_, _, errno := unix.Syscall(call, uintptr(fd), uintptr(unsafe.Pointer(&raw[0])), uintptr(len(raw)))
	if errno != 0 {
		return errno
	}
	return nil
}

// localName and peerName return the zero address on failure.
func localName(fd int) address { return askAddress(unix.SYS_GETSOCKNAME, fd) }

func peerName(fd int) address { return askAddress(unix.SYS_GETPEERNAME, fd) }

func askAddress(call uintptr, fd int) address {
	var raw [maxAddress]byte
	length := uint32(len(raw))
	_, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&length)))
	if errno != 0 {
		return address{}
	}
	a, _ := decodeAddress(raw[:min(length, unix.SizeofSockaddrUnix)])
	return a
}
