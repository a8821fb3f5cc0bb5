package sockets

import (
	"errors"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestBothSourcesListTheSameListeners(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	var want []listener
	for _, at := range []string{"127.0.0.1:7000", "[::ffff:127.0.0.2]:7000", "[::1]:7000", "127.0.0.1:7001"} {
		a := address{family: unix.AF_INET, ip: netip.MustParseAddrPort(at)}
		if a.ip.Addr().Is6() {
			a.family = unix.AF_INET6
		}
		var stat unix.Stat_t
		fd, err := unix.Socket(a.family, unix.SOCK_STREAM, 0)
		if err = errors.Join(err, bindTo(fd, a), unix.Listen(fd, 1), unix.Fstat(fd, &stat)); err != nil {
			t.Fatal(err)
		}
		if a.ip.Port() == 7000 {
			want = append(want, listener{a.ip.Addr(), stat.Ino})
		}
	}
	for _, table := range []listenerTable{{}, {noDiag: true}} {
		got, err := table.on(7000)
		if err != nil || len(got) != len(want) || slices.ContainsFunc(want, func(l listener) bool { return !slices.Contains(got, l) }) {
			t.Errorf("without sock_diag %v: got %v, %v, want %v", table.noDiag, got, err, want)
		}
	}
}

func TestClaimsEndWithTheirSupervisor(t *testing.T) {
	dir := t.TempDir()
	first, second := claims{dir: func() string { return dir }}, claims{dir: func() string { return dir }}
	if err := first.add("a"); err != nil {
		t.Fatal(err)
	}
	if !second.has("a") || second.has("b") {
		t.Error("another call does not see exactly what was claimed")
	}
	if _ = first.file.Close(); second.has("a") {
		t.Error("a claim outlived its supervisor")
	}
}

func TestListedSocketIsNotReachedThroughAPlantedLink(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Symlink("/", dir+"/db.sock"); err != nil {
		t.Fatal(err)
	}
	b := &Broker{spec: egress.Spec{UnixSockets: []string{dir + "/db.sock", "/var/run/example/*.sock", "@bus"}}}
	for name, want := range map[string]bool{"/": false, dir + "/db.sock": true, "/run/example/a.sock": true, "@bus": true, "@bus2": false} {
		if b.listsSocket(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestOptionalServices(t *testing.T) {
	for path, want := range map[string]bool{"/var/run/nscd/socket": true, "/dev/log": true, "/run/systemd/userdb/x": true, "/run/postgresql/x": false, "nscd/socket": false} {
		if isOptionalService(path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func FuzzAddress(f *testing.F) {
	f.Add(unspecified(unix.AF_INET).encode())
	f.Add(unspecified(unix.AF_INET6).encode())
	f.Add(address{family: unix.AF_UNIX, name: "\x00a\x00"}.encode())
	f.Fuzz(func(t *testing.T, raw []byte) {
		judged, err := decodeAddress(raw)
		if used, _ := decodeAddress(judged.encode()); err == nil && used != judged {
			t.Errorf("judged %+v, used %+v", judged, used)
		}
	})
}
