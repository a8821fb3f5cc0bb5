package sockets

import (
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/test/testbed"
)

func newSocket(t *testing.T, family, kind, protocol int) int {
	t.Helper()
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	return fd
}

func TestAStrangerDoesNotGetACommandsConnection(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	ip := netip.MustParseAddr("127.0.0.1")
	shared, err := listenOn(ip, func(int) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	stranger, command := newSocket(t, unix.AF_INET, unix.SOCK_STREAM, 0), newSocket(t, unix.AF_INET, unix.SOCK_STREAM, 0)
	to := inet(unix.AF_INET, ip, shared.port)
	if err := errors.Join(connectTo(stranger, to), connectTo(command, to)); err != nil {
		t.Fatal(err)
	}
	accepted, err := shared.acceptFrom(localName(command).destination())
	if err != nil || peerName(accepted) != localName(command) {
		t.Errorf("accepted %v, %v, want %v", peerName(accepted), err, localName(command))
	}
}

func TestOnlyStreamSocketsAreInherited(t *testing.T) {
	for name, c := range map[string]struct {
		family, kind int
		allowed      bool
	}{
		"TCP":            {unix.AF_INET, unix.SOCK_STREAM, true},
		"unix stream":    {unix.AF_UNIX, unix.SOCK_STREAM, true},
		"unix packets":   {unix.AF_UNIX, unix.SOCK_SEQPACKET, true},
		"UDP":            {unix.AF_INET, unix.SOCK_DGRAM, false},
		"unix datagrams": {unix.AF_UNIX, unix.SOCK_DGRAM, false},
		"netlink":        {unix.AF_NETLINK, unix.SOCK_RAW, false},
	} {
		if err := CheckInherited(newSocket(t, c.family, c.kind, 0)); (err == nil) != c.allowed {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOptionsThatReroutePacketsAreNotHarmless(t *testing.T) {
	for option, harmless := range map[[2]int]bool{
		{unix.SOL_SOCKET, unix.SO_REUSEADDR}:      true,
		{unix.SOL_SOCKET, unix.SO_BINDTODEVICE}:   false,
		{unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX}:  false,
		{unix.SOL_TCP, unix.TCP_NODELAY}:          true,
		{unix.SOL_TCP, unix.TCP_FASTOPEN_CONNECT}: false,
		{unix.SOL_TCP, unix.TCP_ULP}:              false,
		{unix.SOL_IP, unix.IP_TOS}:                true,
		{unix.SOL_IP, unix.IP_OPTIONS}:            false,
		{unix.SOL_IPV6, unix.IPV6_V6ONLY}:         true,
		{unix.SOL_IPV6, unix.IPV6_RTHDR}:          false,
		{unix.SOL_PACKET, 1}:                      false,
	} {
		if harmlessOption(option[0], option[1]) != harmless {
			t.Errorf("level and name %v: want harmless to be %v", option, harmless)
		}
	}
}

func TestAddressesOfTheWrongSizeAreRefused(t *testing.T) {
	for name, raw := range map[string][]byte{
		"no family":  {1},
		"short IPv4": unspecified(unix.AF_INET).encode()[:unix.SizeofSockaddrInet4-1],
		"short IPv6": unspecified(unix.AF_INET6).encode()[:23],
		"long path":  address{family: unix.AF_UNIX, name: string(make([]byte, unix.SizeofSockaddrUnix))}.encode(),
	} {
		if _, err := decodeAddress(raw); !errors.Is(err, unix.EINVAL) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheSizeOfAMessageCannotOverflow(t *testing.T) {
	if size := (message{parts: []span{{length: 1 << 63}, {length: 1 << 63}}}).size(); size != maxDatagram+1 {
		t.Errorf("got %d", size)
	}
}

func TestANameCannotForgeALineOfTheSocketTable(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	b := &Broker{claims: claims{dir: t.TempDir}}
	for name, want := range map[string]error{"\x00a\nb": unix.EINVAL, "\x00a b": nil} {
		s := &socket{fd: newSocket(t, unix.AF_UNIX, unix.SOCK_STREAM, 0)}
		if err := b.bindUnix(nil, s, address{family: unix.AF_UNIX, name: name}); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", name, err, want)
		}
	}
}

func TestASpellingMustLeadToTheJudgedDirectory(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	fd := int(dir.Fd())
	for path, want := range map[string]bool{dir.Name(): true, t.TempDir(): false, "/proc/self/fd/" + strconv.Itoa(fd): false} {
		if leadsTo(path, fd) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestWhoReceivesAConnection(t *testing.T) {
	at := func(ip string) listener { return listener{ip: netip.MustParseAddr(ip)} }
	all := []listener{at("127.0.0.1"), at("0.0.0.0"), at("::")}
	for ip, want := range map[string][]listener{"127.0.0.1": all[:1], "127.0.0.2": all[1:], "::1": all[2:]} {
		if got := receivers(all, netip.MustParseAddr(ip)); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", ip, got, want)
		}
	}
}

func TestAClaimOnASocketFileEndsWithTheFile(t *testing.T) {
	dir := t.TempDir()
	c := claims{dir: func() string { return dir }}
	claim := func(name string) {
		fd, err := unix.Open(dir+"/"+name, unix.O_CREAT|unix.O_CLOEXEC, 0o600)
		if err = errors.Join(err, c.addFile(name, fd)); err != nil {
			t.Fatal(err)
		}
	}
	claim("deleted")
	claim("kept")
	if err := os.Remove(dir + "/deleted"); err != nil {
		t.Fatal(err)
	}
	claim("later")
	if c.has("deleted") || !c.has("kept") {
		t.Errorf("claimed: %v", c.own)
	}
}
