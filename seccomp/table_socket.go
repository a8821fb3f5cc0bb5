package seccomp

import (
	"slices"

	"golang.org/x/sys/unix"
)

// The broker imitates datagram sockets, and gives them these descriptor numbers.
// Only there does the filter trap the calls that carry a datagram's address, so
// other sockets keep their speed. No limit rests on this: under any number an
// imitation can send only to the broker.
const (
	DatagramFDs     = 960
	DatagramFDCount = 64

	datagramFDBits = 0x3c0
)

// IsDatagramFD reports whether the filter traps calls on this number.
func IsDatagramFD(fd int) bool { return fd&datagramFDBits == datagramFDBits }

func socketRows() []Row {
	const typeBits = 0xf
	pair := func(kind uint64) []Condition { return when(is(0, unix.AF_UNIX), Condition{1, typeBits, kind}) }
	options := func(level uint32, first, count uint64) []Condition {
		return when(is(1, level), Condition{2, 1<<32 - count, first})
	}
	return slices.Concat(
		[]Row{
			{Names: "accept accept4 shutdown getsockopt recvmmsg", Reason: "uses a socket that was judged"},
			{Names: "socketpair", When: pair(unix.SOCK_STREAM), Reason: "reaches only its other end"},
			{Names: "socketpair", When: pair(unix.SOCK_SEQPACKET), Reason: "reaches only its other end"},
			{Names: "getpeername", When: when(is(0, 0)), Reason: "bash asks at every start whether stdin is a socket"},
			{Names: "setsockopt", When: options(unix.SOL_SOCKET, 0, 16), Reason: "buffers, reuse, keepalive, linger"},
			{Names: "setsockopt", When: options(unix.SOL_SOCKET, 16, 8), Reason: "credentials, timeouts"},
			{Names: "setsockopt", When: options(unix.SOL_TCP, 0, 16), Reason: "delays, keepalive, congestion"},
			{Names: "sendto", When: when(hasNone(3, unix.MSG_FASTOPEN), isNull(4)), Reason: "has no address"},
		},
		offDatagramFDs(Row{Names: "sendmsg", When: when(hasNone(2, unix.MSG_FASTOPEN)), Reason: "without Fast Open, no socket of a command's heeds the address"}),
		offDatagramFDs(Row{Names: "sendmmsg", When: when(hasNone(3, unix.MSG_FASTOPEN)), Reason: "as sendmsg"}),
		offDatagramFDs(Row{Names: "recvfrom recvmsg getsockname", Reason: "uses a socket that was judged"}),
		[]Row{{
			Names:  "socket socketpair bind listen connect setsockopt getsockname getpeername sendto sendmsg sendmmsg recvfrom recvmsg",
			Action: Broker, Reason: "the network policy applies",
		}},
	)
}

// offDatagramFDs repeats a row for each way in which a descriptor can lie
// outside those numbers: a filter can only test for equality.
func offDatagramFDs(row Row) (rows []Row) {
	for bit := uint64(DatagramFDCount); bit&datagramFDBits != 0; bit <<= 1 {
		next := row
		next.When = append(when(hasNone(0, bit)), row.When...)
		rows = append(rows, next)
	}
	return rows
}
