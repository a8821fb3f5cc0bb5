package network

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lena-exec/test/testbed"
)

// start leaves a server running after its call has returned.
func start(bed *testbed.Bed, server string) {
	bed.Works("rm -f up; " + server + " >/dev/null 2>server.log & echo $! >pid; until test -e up; do kill -0 $! || exit; sleep 0.02; done")
}

func stop(bed *testbed.Bed) {
	bed.Works("kill $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.02; done")
}

func reachable(address string) bool {
	conn, err := net.DialTimeout("tcp", address, 5*time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func TestLoopbackServers(t *testing.T) {
	w := isolate(t, "curl", "python3", "node")
	if w == nil {
		return
	}
	w.echo("stranger", "tcp", ":7000")
	w.each(func(t *testing.T, bed *testbed.Bed) {
		for _, host := range []string{"127.0.0.1", "127.0.0.2", "0.0.0.0", "::1", "::ffff:127.0.0.1", machineIP} {
			refused(t, bed, "python3 reach.py "+host+" 7000", ":7000", "`lena-exec allow ")
		}
		prints(t, bed, "curl -s localhost:7001; echo $?", "7")
		refused(t, bed, "python3 serve.py "+machineIP+" 7001", machineIP+":7001", "network.listen")
		w.never(t, "")

		for server, hosts := range map[string]string{
			"python3 serve.py 0.0.0.0 7001": "127.0.0.1 0.0.0.0 localhost " + machineIP,
			`node -e 'net.createServer(c => c.on("error", Boolean).pipe(c)).listen(7001, () => fs.writeFileSync("up", ""))'`: "127.0.0.1 ::1 localhost",
		} {
			start(bed, server)
			prints(t, bed, "for host in "+hosts+"; do python3 reach.py $host 7001 || exit; done", "")
			if !reachable("localhost:7001") || reachable(machineIP+":7001") {
				t.Errorf("%s must be reachable from this machine's browser, and not from the network", server)
			}
			refused(t, testbed.New(t, bed.User), "exec 3<>/dev/tcp/127.0.0.1/7001", "127.0.0.1:7001")
			stop(bed)
		}

		// The server's supervisor lives on while a stranger takes the port.
		start(bed, "python3 serve.py 127.0.0.1 7001 close")
		successor := w.echo("successor", "tcp", "127.0.0.1:7001")
		refused(t, bed, "python3 reach.py 127.0.0.1 7001", "127.0.0.1:7001")
		w.check(successor.Close())
		stop(bed)
		w.never(t, "")

		// With SO_REUSEPORT, a command can share a port with its own servers, but not with a stranger.
		const share = `python3 -c 'import socket; s = socket.create_server(("", 7002), reuse_port=True); open("up", "w"); __import__("time").sleep(%d)'`
		start(bed, fmt.Sprintf(share, 60))
		bed.Works(fmt.Sprintf(share, 0))
		if result := testbed.New(t, bed.User).Lena("--", fmt.Sprintf(share, 0)); !strings.Contains(result.Stderr, "already in use") {
			t.Errorf("another workspace shared the port: %+v", result)
		}
		stop(bed)

		allow(bed, `allow: ["localhost:7000"], listen: ["0.0.0.0:7001"]`)
		bed.Works("python3 reach.py localhost 7000")
		w.expect(t, "stranger")
		start(bed, "python3 serve.py 0.0.0.0 7001")
		if !reachable(machineIP + ":7001") {
			t.Error("network.listen had no effect")
		}
		stop(bed)

		allow(bed, "loopback: false")
		refused(t, bed, "python3 serve.py 127.0.0.1 7001", "listening on 127.0.0.1:7001")
	})
}

func TestUnixSockets(t *testing.T) {
	w := isolate(t, "python3")
	if w == nil {
		return
	}
	w.echo("stranger", "unix", "@stranger")
	w.each(func(t *testing.T, bed *testbed.Bed) {
		outside, engine := filepath.Join(bed.Outside, "db.sock"), filepath.Join(bed.Outside, "docker.sock")
		w.echo("stranger", "unix", outside)
		w.echo("stranger", "unix", bed.Path("inside.sock"))
		w.echo("mock engine", "unix", engine)
		w.echo("mock engine", "unix", bed.Path("podman.sock"))
		w.check(os.Symlink(engine, bed.Path("soft")))
		w.check(os.Link(engine, bed.Path("hard")))
		for _, name := range []string{outside, "inside.sock", "@stranger"} {
			refused(t, bed, "python3 reach.py "+name, name, "(network)", "network.unix_sockets")
		}
		allow(bed, `unix_sockets: ["`+bed.Outside+`/*", "`+bed.Workspace+`/*", "@stranger"]`)
		for _, name := range []string{engine, "podman.sock", "soft", "hard"} {
			bed.Write("name", name)
			refused(t, bed, `python3 reach.py "$(cat name)"`, "(docker-socket)")
		}
		w.never(t, "")
		// Under a name that nothing links to an engine, it is cut off before the first byte.
		w.check(errors.Join(os.Remove(engine), os.Remove(bed.Path("soft"))))
		refused(t, bed, "python3 reach.py hard", "(docker-socket)")
		bed.Works("python3 reach.py " + outside + " && python3 reach.py inside.sock && python3 reach.py @stranger")
		w.expect(t, "stranger")

		allow(bed, "")
		for _, name := range []string{"own.sock", "@own"} {
			start(bed, "python3 serve.py "+name)
			bed.Works("python3 reach.py " + name)
			stop(bed)
			if result := bed.Lena("--", "python3 reach.py "+name); strings.Contains(result.Stderr, "lena-exec") || !strings.Contains(result.Stderr, "ConnectionRefused") {
				t.Errorf("%s, left over: %s", name, result.Stderr)
			}
			bed.Works("rm -f own.sock")
			start(bed, "python3 serve.py "+name+" close")
			address := name
			if name[0] != '@' {
				address = bed.Path(name)
				w.check(os.Remove(address))
			}
			successor := w.echo("successor", "unix", address)
			refused(t, bed, "python3 reach.py "+name, name)
			w.check(successor.Close())
			stop(bed)
		}
		w.never(t, "successor")
	})
}
