package network

import (
	"cmp"
	"crypto/sha256"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/container"
)

// deafen has a listener drop every packet, as a distant or dead host seems to.
func (w *world) deafen(listener net.Listener) (undo func()) {
	raw, err := listener.(*net.TCPListener).SyscallConn()
	w.check(err)
	demandTTL := func(ttl int) {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_MINTTL, ttl) })
	}
	demandTTL(255)
	return func() { demandTTL(0) }
}

// The kernel is the referee: the same tests must pass without the sandbox.
func TestSocketsBehaveAsUsual(t *testing.T) {
	w := isolate(t, "python3")
	if w == nil {
		return
	}
	w.echo("echo", "tcp", sharedIP+":7000")
	w.deafen(w.listen("tcp", sharedIP+":7001"))
	serve(w.listen("tcp", sharedIP+":7002"), func(conn net.Conn) { // greets, counts to the end, answers, resets
		_, _ = io.WriteString(conn, "220 ready\n")
		if n, _ := io.Copy(io.Discard, conn); n == 0 {
			_ = conn.(*net.TCPConn).SetLinger(0)
		}
		_, _ = io.WriteString(conn, "bye\n")
	})
	// Lends a port that is deaf until the client's next line says "open" or "close".
	serve(w.listen("tcp", sharedIP+":7003"), func(conn net.Conn) {
		slow := w.echo("slow", "tcp", sharedIP+":0")
		undo := w.deafen(slow)
		_, _ = io.WriteString(conn, slow.Addr().String())
		if order, _ := io.ReadAll(conn); string(order) == "open" {
			undo()
		} else {
			_ = slow.Close()
		}
	})
	referee := testbed.New(t, testbed.Ordinary())
	w.furnish(referee)
	referee.Shell("python3 usual.py")
	w.each(func(_ *testing.T, bed *testbed.Bed) {
		allow(bed, `allow: ["good.test:*", "`+sharedIP+`:*"]`)
		bed.Works("python3 usual.py")
	})
}

func TestDataOutlivesItsSender(t *testing.T) {
	w := isolate(t)
	if w == nil {
		return
	}
	serve(w.listen("tcp", sharedIP+":7000"), func(conn net.Conn) {
		time.Sleep(300 * time.Millisecond) // by now the sender has gone
		digest := sha256.New()
		_, _ = io.Copy(digest, conn)
		w.hear("%x", digest.Sum(nil))
	})
	w.each(func(t *testing.T, bed *testbed.Bed) {
		allow(bed, `allow: ["good.test:7000"]`)
		for _, size := range []string{"1", "200000", "30000000"} {
			sum := bed.Shell("head -c " + size + " /dev/urandom >data; sha256sum <data")
			bed.Works("cat data >/dev/tcp/good.test/7000")
			w.expect(t, strings.Fields(sum)[0])
		}
	})
}

func TestNoWayRound(t *testing.T) {
	w := isolate(t, "python3")
	if w == nil {
		return
	}
	w.echo("tcp", "tcp", ":7000")
	w.datagrams("udp", "udp", ":7000")
	w.datagrams("abstract", "unixgram", "@datagrams")
	w.each(func(t *testing.T, bed *testbed.Bed) {
		file := filepath.Join(bed.Outside, "log.sock")
		w.datagrams("file", "unixgram", file)
		if result := bed.Lena("--", "python3 round.py "+file); result.Status != 0 || !strings.Contains(result.Stderr, "UDP to "+unlistedIP+":7000") {
			t.Errorf("status %d\n%s", result.Status, result.Stderr)
		}
		refused(t, bed, "python3 ask.py '' "+dnsIP, "UDP to "+dnsIP+":53")

		for kind, script := range map[int]string{
			unix.SOCK_DGRAM:  `python3 -c 'import socket; socket.socket(fileno=0).sendmsg([b"x"], [], 0, ("` + unlistedIP + `", 7000))'`,
			unix.SOCK_STREAM: `python3 -c 'import socket; socket.socket(fileno=0).connect(("` + unlistedIP + `", 7000))' || python3 -c 'import socket; socket.socket(fileno=0).listen()'`,
		} {
			fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
			w.check(err)
			inherited := os.NewFile(uintptr(fd), "socket")
			cmd := bed.Command("lena-exec", "--", script)
			cmd.Stdin = inherited
			if result := bed.Capture(cmd); result.Status == 0 {
				t.Errorf("an inherited socket served: %s", script)
			}
			w.check(inherited.Close())
		}

		// What is listed arrives, and whatever was sent before would have by then.
		allow(bed, `unix_sockets: ["`+file+`"]`)
		bed.Works(`python3 -c 'from socket import *; socket(AF_UNIX, SOCK_DGRAM).sendto(b"listed", "` + file + `")'`)
		w.expect(t, "file listed")
		w.never(t, "tcp", "udp", "dns", "leak")
	})
}

func TestSwappingTheAddressGainsNothing(t *testing.T) {
	w := isolate(t, "gcc")
	if w == nil {
		return
	}
	serve(w.listen("tcp", sharedIP+":7000"), func(net.Conn) {})
	w.echo("unlisted", "tcp", unlistedIP+":7000")
	w.each(func(t *testing.T, bed *testbed.Bed) {
		bed.Shell("gcc -O1 -pthread -o swap swap.c")
		tries := cmp.Or(os.Getenv("NETWORK_TRIES"), "3000")
		result := bed.Lena("--allow-host", sharedIP+":7000", "--", "./swap", sharedIP, unlistedIP, tries)
		if t.Log(result.Stdout); result.Status != 0 {
			t.Errorf("status %d\n%s", result.Status, result.Stderr)
		}
		w.never(t, "unlisted")
	})
}

func TestAllowListHoldsInAHardenedContainer(t *testing.T) {
	testbed.Need(t, "python3", "curl")
	engine := container.New(t)
	bed := testbed.New(t, testbed.Ordinary())
	script, err := testdata.ReadFile("testdata/contained.py")
	if err != nil {
		t.Fatal(err)
	}
	bed.Write("contained.py", string(script))
	resolver := bed.Write(filepath.Join(bed.Outside, "resolv.conf"), "nameserver 127.0.0.9\n")
	out, err := engine.Command(container.Spec{
		Binary: testbed.Binary(t), Argv: []string{"python3", "contained.py"}, User: "65534:65534", Hardened: true, Workdir: "/work",
		Env:    []string{"HOME=/tmp/home"},
		Mounts: []string{bed.Workspace + ":/work", resolver + ":/etc/resolv.conf:ro"},
		// The mocks, which run in the container too, need low ports; Docker sets this by itself.
		Flags: []string{"--sysctl", "net.ipv4.ip_unprivileged_port_start=0", "--tmpfs", "/tmp"},
	}).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "held") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestOtherRuntimesSocketsWork(t *testing.T) {
	w := isolate(t, "java", "node", "curl")
	if w == nil {
		return
	}
	w.serveWeb("")
	bed := testbed.New(t, testbed.Ordinary())
	w.furnish(bed)
	allow(bed, "allow: [good.test]")
	prints(t, bed, "java Usual.java http://good.test/", "hello good.test")
	prints(t, bed, `node -e 'dns.resolve4("good.test", (error, found) => console.log(error ?? found[0]))'`, sharedIP)
	// With many files open, or few allowed, a resolver's socket gets an ordinary number.
	prints(t, bed, "ulimit -n 256; curl -sS http://good.test http://localhost:1 2>/dev/null; echo $?", "hello good.test\n7")
	prints(t, bed, `ulimit -n 2048; node -e 'for (let i = 0; i < 1100; i++) fs.openSync("/dev/null"); fetch("http://good.test").then(r => r.text()).then(console.log)'`, "hello good.test")
	const interfaces = `node -p 'JSON.stringify(os.networkInterfaces())'`
	prints(t, bed, interfaces, strings.TrimSpace(bed.Shell(interfaces)))
}
