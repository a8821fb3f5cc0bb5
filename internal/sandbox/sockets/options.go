package sockets

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/seccomp"
)

// setOption decides the options that the filter does not allow by itself.
func (b *Broker) setOption(c *seccomp.Call, s *socket) error {
	level, name := c.Int(1), c.Int(2)
	switch isImitated := s != nil && s.datagram != nil; {
	case isImitated && level == unix.SOL_IPV6 && name == unix.IPV6_V6ONLY:
		var value [4]byte
		err := c.Read(c.Args[3], value[:])
		s.datagram.onlyIPv6 = value != [4]byte{}
		return err
	case isImitated:
		return nil // no packet that it could shape is ever sent
	case harmlessOption(level, name):
		return errHarmless
	}
	return b.refuseOption(c, level, name)
}

// harmlessOption leaves out source routes and devices, which would take a
// loopback connection's packets elsewhere, and what defers or replaces TCP's handshake.
func harmlessOption(level, name int) bool {
	switch level {
	case unix.SOL_SOCKET:
		return name != unix.SO_BINDTODEVICE && name != unix.SO_BINDTOIFINDEX
	case unix.SOL_TCP:
		return name != unix.TCP_FASTOPEN_CONNECT && name != unix.TCP_ULP
	case unix.SOL_IP:
		return harmlessIPOption(name)
	case unix.SOL_IPV6:
		return harmlessIPv6Option(name)
	}
	return level == unix.SOL_NETLINK
}

func harmlessIPOption(name int) bool {
	switch name {
	case unix.IP_TOS, unix.IP_TTL, unix.IP_MINTTL, unix.IP_MTU_DISCOVER,
		unix.IP_PKTINFO, unix.IP_RECVERR, unix.IP_RECVTOS, unix.IP_RECVTTL,
		unix.IP_FREEBIND, unix.IP_BIND_ADDRESS_NO_PORT, unix.IP_LOCAL_PORT_RANGE, unix.IP_MULTICAST_ALL:
		return true
	}
	return false
}

func harmlessIPv6Option(name int) bool {
	switch name {
	case unix.IPV6_TCLASS, unix.IPV6_UNICAST_HOPS, unix.IPV6_MINHOPCOUNT, unix.IPV6_MTU, unix.IPV6_MTU_DISCOVER,
		unix.IPV6_RECVPKTINFO, unix.IPV6_RECVERR, unix.IPV6_RECVTCLASS, unix.IPV6_RECVHOPLIMIT,
		unix.IPV6_V6ONLY, unix.IPV6_FREEBIND, unix.IPV6_ADDR_PREFERENCES, unix.IPV6_MULTICAST_ALL:
		return true
	}
	return false
}

// askInterface answers the ioctls that read an interface's IPv4 address, which
// programs such as Java ask of a UDP socket, and an imitation does not know.
func askInterface(c *seccomp.Call) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|typeFlags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var request unix.Ifreq
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&request)), unsafe.Sizeof(request))
	if err := c.Read(c.Args[2], raw); err != nil {
		return err
	}
	if err := unix.IoctlIfreq(fd, uint(uint32(c.Args[1])), &request); err != nil {
		return err
	}
	return c.Write(c.Args[2], raw)
}
