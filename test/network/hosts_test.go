package network

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

// roleVar makes the test's executable a Go client: it holds the URL to fetch.
const roleVar = "NETWORK_TEST_FETCH"

func play(url string) int {
	response, err := http.Get(url)
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(os.Stdout, response.Body)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (w *world) repository() string {
	dir := w.t.TempDir()
	git := exec.Command("sh", "-ec", "git init -q; git -c user.name=a -c user.email=a@example.com commit -qm first --allow-empty; git update-server-info")
	git.Dir = dir
	w.check(git.Run())
	return dir + "/.git"
}

// psql is the program itself: Debian's wrapper looks into the machine's own clusters.
const psql = "$(ls /usr/lib/postgresql/*/bin/psql 2>/dev/null | grep -m1 . || echo psql)"

const sshCommand = "GIT_SSH_COMMAND='ssh -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null' "

func TestProgramsReachOnlyListedHosts(t *testing.T) {
	w := isolate(t, "curl", "git", "ssh", "node", "python3", "musl-gcc", "psql")
	if w == nil {
		return
	}
	repository := w.repository()
	w.serveWeb(repository)
	w.serveSSH(repository)
	w.servePostgres()
	w.each(func(t *testing.T, bed *testbed.Bed) {
		allow(bed, `allow: ["*.wild.test:22,80,443,5432"]`)
		bed.Install("/proc/self/exe", "fetch")
		bed.Shell("musl-gcc -static -o musl get.c")
		for script, heard := range map[string]string{
			"curl -sS http://HOST/curl":                        "http HOST /curl 0",
			"curl -sS --cacert ca.txt -T ca.txt https://HOST/": "tls HOST",
			"./musl HOST":                       "http HOST /c 0",
			roleVar + "=http://HOST/go ./fetch": "http HOST /go 0",
			`node -e 'fetch("http://HOST/node").then(r => r.text())'`:                               "http HOST /node 0",
			`python3 -c 'import urllib.request as u; u.urlopen("http://HOST/python")'`:              "http HOST /python 0",
			"GIT_SSL_CAINFO=ca.txt git clone -q https://HOST/git/ by-https":                         "http HOST /git/HEAD 0",
			sshCommand + "git clone -q git@HOST:r by-ssh":                                           "ssh git-upload-pack 'r'",
			psql + ` 'host=HOST user=reader sslmode=require gssencmode=disable' -X -c '\echo done'`: "postgres reader",
		} {
			bed.Works(strings.ReplaceAll(script, "HOST", "a.wild.test"))
			w.expect(t, strings.ReplaceAll(heard, "HOST", "a.wild.test"))
			if end := bed.Log().Last().Where("event", "end").String(); !strings.Contains(end, "a.wild.test:") {
				t.Errorf("%s: the end record lacks the host: %s", script, end)
			}
			w.never(t, "corp.test")
			refused(t, bed, strings.NewReplacer("HOST", "evil.test", "by-", "not-").Replace(script), "evil.test is not an allowed host (network)", "lena-exec allow evil.test")
			w.never(t, "")
		}
	})
}

func TestNamesAndAddresses(t *testing.T) {
	w := isolate(t, "curl", "python3")
	if w == nil {
		return
	}
	w.serveWeb("")
	w.echo("other port", "tcp", ":8080")
	w.each(func(t *testing.T, bed *testbed.Bed) {
		refused(t, bed, "curl -sS http://good.test", "good.test")
		refused(t, bed, "curl -sS http://"+sharedIP, sharedIP+":80 is not", "`lena-exec allow "+sharedIP+"`")
		w.never(t, "")
		if got := bed.Works("curl -sS http://good.test", "--allow-host", "Good.Test."); got != "hello good.test\n" {
			t.Errorf("--allow-host: %q", got)
		}

		allow(bed, `allow: [good.test, "*.wild.test", db.test, short, pinned.test, bücher.test, 203.0.113.128/25], deny: [no.wild.test, 203.0.113.200]`)
		for _, host := range []string{"GOOD.test.", "db.test", "short", "pinned.test", "xn--bcher-kva.test", "203.0.113.129", "[::ffff:cb00:7181]"} {
			if got := bed.Works("curl -sS http://" + host); !strings.HasPrefix(got, "hello ") {
				t.Errorf("%s: %q", host, got)
			}
		}
		prints(t, bed, "curl -s http://gone.wild.test; echo $?", "6")
		w.never(t, "GOOD.test.corp", "gone.wild.test.corp", "dns GOOD")

		refused(t, bed, "curl -sS http://no.wild.test", "network.deny")
		refused(t, bed, "getent hosts data.evil.test", "data.evil.test")
		refused(t, bed, "getent hosts wild.test", "wild.test")
		refused(t, bed, `python3 ask.py 'evil\x00.wild.test'`, `evil\x00`)
		refused(t, bed, "python3 ask.py data.evil.test "+dnsIP, "data.evil.test")
		bed.Works("python3 -c 'import socket; socket.getfqdn(\"" + unlistedIP + "\")'")
		w.never(t, "")
		refused(t, bed, "curl -sS http://good.test:8080", "good.test:8080", "`lena-exec allow good.test:8080`")
		refused(t, bed, "curl -sS http://inner.wild.test", "inner.wild.test:80", "private address")
		refused(t, bed, "curl -sS http://local.wild.test", "local.wild.test:80", "private address")
		refused(t, bed, "curl -sS http://203.0.113.200", "network.deny")
		refused(t, bed, "curl -sS http://[::ffff:203.0.113.200]", "network.deny")
		refused(t, bed, "curl -sS http://"+unlistedIP, unlistedIP+":80")
		w.never(t, "http", "other port")
	})
}

func TestANameLeadsOnlyToThatName(t *testing.T) {
	w := isolate(t, "curl", "python3", "psql")
	if w == nil {
		return
	}
	w.serveWeb("")
	w.servePostgres()
	w.each(func(t *testing.T, bed *testbed.Bed) {
		allow(bed, `allow: ["good.test:80,443,5432", 203.0.113.9]`)
		refused(t, bed, "curl -sS -H 'Host: evil.test' http://good.test", "HTTP Host evil.test", "good.test:80")
		refused(t, bed, "curl -sS -H 'Host: evil.test' http://203.0.113.9", "HTTP Host evil.test")
		refused(t, bed, "curl -sSk --connect-to ::good.test: https://evil.test", "TLS server name evil.test")
		refused(t, bed, "curl -sS -x good.test:80 https://evil.test", "evil.test")
		refused(t, bed, "getent hosts good.test; "+psql+" 'host=evil.test hostaddr="+sharedIP+" sslmode=require gssencmode=disable' -Xl", "TLS server name evil.test")
		for _, way := range []string{"dribbled-tls", "dribbled-http", "kept-alive"} {
			bed.Works("python3 carry.py " + way + " good.test")
			refused(t, bed, "python3 carry.py "+way+" evil.test", "evil.test")
		}
		bed.Works("head -c 3000000 /dev/zero >big; curl -sS -T big http://good.test/sized -T - http://good.test/chunked <big")
		w.expect(t, "http good.test /sized 3000000")
		w.expect(t, "http good.test /chunked 3000000")
		w.never(t, "evil")
	})
}

func TestUpstreamProxy(t *testing.T) {
	w := isolate(t, "curl", "git", "ssh")
	if w == nil {
		return
	}
	w.serveWeb("")
	w.serveSSH(w.repository())
	w.serveProxy(privateIP + ":3128")
	w.serveSOCKS(privateIP + ":1080")
	w.each(func(t *testing.T, bed *testbed.Bed) {
		// Only the proxy knows far.test.
		allow(bed, `allow: ["far.test:22,80,443", good.test, "*.wild.test"]`)
		const proxy = "http://me:dummy-pass@" + privateIP + ":3128"
		bed.Env = append(bed.Env, "HTTPS_PROXY="+proxy, "http_proxy="+proxy, "NO_PROXY=good.test")
		prints(t, bed, "curl -sS --cacert ca.txt https://far.test", "hello far.test")
		w.expect(t, "proxy CONNECT far.test:443")
		prints(t, bed, "curl -sS http://far.test/a http://far.test/b", "forwarded http://far.test/a\nforwarded http://far.test/b")
		bed.Works(sshCommand + "git ls-remote git@far.test:r")
		w.expect(t, "proxy CONNECT far.test:22")
		w.never(t, "dns")
		prints(t, bed, "curl -sS http://good.test", "hello good.test")
		refused(t, bed, "curl -sS https://evil.test", "evil.test")
		refused(t, bed, "curl -sS -x "+privateIP+":3128 https://evil.test", privateIP+":3128")
		refused(t, bed, "curl -sS https://inner.wild.test", "private address")
		w.never(t, "proxy")
		refused(t, bed, "curl -sS -X TRACE http://far.test", "upstream proxy")
		refused(t, bed, "curl -sSk --connect-to ::far.test: https://evil.test", "evil.test")
		w.never(t, "TRACE", "evil")
		if seen := bed.Lena("--", "env; cat /proc/$PPID/e*n").Stdout + bed.Read(bed.LogPath()); strings.Contains(seen, "dummy-pass") {
			t.Errorf("the proxy's password shows in %s", seen)
		}

		bed.Setenv("HTTPS_PROXY", "http://me:wrong@"+privateIP+":3128")
		refused(t, bed, "curl -sS https://far.test", "status 407")
		bed.Setenv("HTTPS_PROXY", "socks5h://"+privateIP)
		prints(t, bed, "curl -sS --cacert ca.txt https://far.test", "hello far.test")
		w.expect(t, "socks far.test")
	})
}
