package sockets

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// listener is a listening TCP socket of anyone in this network namespace.
type listener struct {
	ip    netip.Addr // mapped, if an IPv6 socket listens on an IPv4 address
	inode uint64
}

// listenerTable asks the kernel who listens.
type listenerTable struct {
	diag   int // a sock_diag socket
	buffer []byte
	noDiag bool
}

// on lists the listeners on a port. sock_diag takes microseconds where /proc
// takes a millisecond, but it is a module that a kernel may lack.
func (t *listenerTable) on(port uint16) ([]listener, error) {
	if !t.noDiag {
		found, err := t.ask(port)
		if err == nil {
			return found, nil
		}
		t.noDiag = true
	}
	var all []listener
	for _, path := range [...]string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, err := os.Open(path)
		if os.IsNotExist(err) && path == "/proc/net/tcp6" {
			break
		} else if err != nil {
			return nil, err
		}
		found, err := parseListeners(table, port)
		if _ = table.Close(); err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// ask uses sock_diag(7).
func (t *listenerTable) ask(port uint16) (found []listener, err error) {
	const (
		getTCPSockets = 18 // TCPDIAG_GETSOCK, the one request that covers both families
		requestSize   = 60 // struct inet_diag_req
		replySize     = 72 // struct inet_diag_msg

		atPort, atStates   = 4, 52 // offsets in the request
		atAddress, atInode = 8, 68 // offsets in a reply
	)
	if t.buffer == nil {
		t.diag, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
		if err != nil {
			return nil, err
		}
		t.buffer = make([]byte, 8<<10)
	}
	var request [unix.SizeofNlMsghdr + requestSize]byte
	binary.NativeEndian.PutUint32(request[0:], uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], getTCPSockets)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	binary.BigEndian.PutUint16(request[unix.SizeofNlMsghdr+atPort:], port)
	binary.NativeEndian.PutUint32(request[unix.SizeofNlMsghdr+atStates:], 1<<unix.BPF_TCP_LISTEN)
	if _, err := unix.Write(t.diag, request[:]); err != nil {
		return nil, err
	}
	for {
		n, err := unix.Read(t.diag, t.buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(t.buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			switch {
			case m.Header.Type == unix.NLMSG_DONE && len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) == 0:
				return found, nil
			case m.Header.Type != getTCPSockets || len(m.Data) < replySize:
				return nil, unix.EPROTO
			}
			ip := netip.AddrFrom16([16]byte(m.Data[atAddress:]))
			if m.Data[0] == unix.AF_INET {
				ip = netip.AddrFrom4([4]byte(m.Data[atAddress:]))
			}
			found = append(found, listener{ip, uint64(binary.NativeEndian.Uint32(m.Data[atInode:]))})
		}
	}
}

// parseListeners reads /proc/net/tcp or tcp6, in which listeners come first.
func parseListeners(table io.Reader, port uint16) (found []listener, err error) {
	const localField, stateField, inodeField = 1, 3, 9
	const listening = "0A"
	lines := bufio.NewScanner(table)
	lines.Scan() // the heading
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) <= inodeField || fields[stateField] != listening {
			break
		}
		ipText, portText, _ := strings.Cut(fields[localField], ":")
		if number, _ := strconv.ParseUint(portText, 16, 16); number != uint64(port) {
			continue
		}
		raw, _ := hex.DecodeString(ipText)
		// The kernel prints each 32-bit word of an address in the machine's byte order.
		for word := raw; len(word) >= 4; word = word[4:] {
			binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
		}
		ip, _ := netip.AddrFromSlice(raw)
		inode, _ := strconv.ParseUint(fields[inodeField], 10, 64)
		found = append(found, listener{ip, inode})
	}
	return found, lines.Err()
}

// receivers returns the listeners that might get a connection to ip: the kernel
// prefers those bound to that very address.
func receivers(listeners []listener, ip netip.Addr) []listener {
	var exact, sameFamily, dualStack []listener
	for _, l := range listeners {
		switch bound := l.ip.Unmap(); {
		case bound == ip:
			exact = append(exact, l)
		case !bound.IsUnspecified():
		case bound.Is4() == ip.Is4():
			sameFamily = append(sameFamily, l)
		case ip.Is4():
			dualStack = append(dualStack, l)
		}
	}
	if exact != nil {
		return exact
	}
	return append(sameFamily, dualStack...)
}
