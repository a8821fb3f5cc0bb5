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
	const typeBits = 0xf // the rest of the argument holds flags
	pair := func(kind uint64) []Condition { return []Condition{is(0, unix.AF_UNIX), {1, typeBits, kind}} }
	// options matches count options from first on; count is a power of two, and first a multiple of it.
	options := func(level uint32, first, count uint64) []Condition {
		return []Condition{is(1, level), {2, 1<<32 - count, first}}
	}
	return slices.Concat(
		[]Row{
			allow("accept accept4 shutdown getsockopt recvmmsg", "uses a socket that was judged"),
			allow("socketpair", "reaches only its other end").when(pair(unix.SOCK_STREAM)...),
			allow("socketpair", "reaches only its other end").when(pair(unix.SOCK_SEQPACKET)...),
			allow("getpeername", "bash asks at every start whether stdin is a socket").when(is(0, 0)),
			allow("setsockopt", "buffers, reuse, keepalive, linger").when(options(unix.SOL_SOCKET, 0, 16)...),
			allow("setsockopt", "credentials, timeouts").when(options(unix.SOL_SOCKET, 16, 8)...),
			allow("setsockopt", "delays, keepalive, congestion").when(options(unix.SOL_TCP, 0, 16)...),
			allow("sendto", "has no address").when(hasNone(3, unix.MSG_FASTOPEN), isNull(4)),
		},
		offDatagramFDs(allow("sendmsg", "without Fast Open, no socket of a command's heeds the address").
			when(hasNone(2, unix.MSG_FASTOPEN))),
		offDatagramFDs(allow("sendmmsg", "as sendmsg").when(hasNone(3, unix.MSG_FASTOPEN))),
		offDatagramFDs(allow("recvfrom recvmsg getsockname", "uses a socket that was judged")),
		[]Row{
			brokerSocket("socket socketpair bind listen connect setsockopt getsockname getpeername sendto "+
				"sendmsg sendmmsg recvfrom recvmsg",
				"the network policy applies"),
		},
	)
}

// offDatagramFDs repeats a row for each way in which a descriptor can lie
// outside those numbers: a filter can only test for equality.
func offDatagramFDs(row Row) (rows []Row) {
	for bit := uint64(DatagramFDCount); bit&datagramFDBits != 0; bit <<= 1 {
		rows = append(rows, row.when(hasNone(0, bit)))
	}
	return rows
}
