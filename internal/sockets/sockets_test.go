package sockets

import (
	"bytes"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
)

func TestParseListeners(t *testing.T) {
	const table = `  sl  local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode
   0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 11 1 0 100 0 0 10 0
   1: 00000000:0016 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 12 1 0 100 0 0 10 0
   2: 0000000000000000FFFF00000100007F:1F90 00000000000000000000000000000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 13 1
   3: 0100007F:1F90 0100007F:9999 01 00000000:00000000 00:00000000 00000000 0 0 14 1 0 100 0 0 10 0
`
	want := []listener{{netip.MustParseAddr("127.0.0.1"), 11}, {netip.MustParseAddr("::ffff:127.0.0.1"), 13}}
	if got, err := parseListeners(strings.NewReader(table), 8080); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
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

func TestEnvironmentLosesOnlyProxies(t *testing.T) {
	env := []string{"HTTPS_PROXY=http://u:p@proxy.test", "http_proxy=proxy.test", "npm_config_proxy=x", "GOPROXY=off", "NO_PROXY=a"}
	if got := Environment(egress.Spec{}, env); !slices.Equal(got, env[3:]) {
		t.Errorf("got %q", got)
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

func FuzzProxyAnswer(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\n\r\nSSH-2.0")
	f.Add("HTTP/1.0 407 No\n\n")
	f.Fuzz(func(t *testing.T, answer string) {
		unread := bytes.NewBufferString(answer)
		err := tunnel(struct {
			io.Reader
			io.Writer
		}{unread, io.Discard}, target{name: "a.test", port: 22}, "")
		if _, greeting, _ := strings.Cut(answer, "\r\n\r\n"); err == nil && !strings.HasSuffix(unread.String(), greeting) {
			t.Errorf("%q: the server's greeting was swallowed", answer)
		}
	})
}
