package network

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func TestASecondHelloAfterEarlyDataIsJudged(t *testing.T) {
	w := isolate(t, "python3")
	if w == nil {
		return
	}
	serve(w.listen("tcp", ":443"), func(conn net.Conn) {
		buffer := make([]byte, 1<<14)
		for n, err := conn.Read(buffer); err == nil; n, err = conn.Read(buffer) {
			w.hear("%q", buffer[:n])
			_, _ = conn.Write(buffer[:n])
		}
	})
	w.each(func(t *testing.T, bed *testbed.Bed) {
		allow(bed, "allow: [good.test]")
		bed.Works("python3 retry.py good.test")
		refused(t, bed, "python3 retry.py evil.test", "TLS server name evil.test")
		w.never(t, "evil")
	})
}

func TestEarlyDataAndRetriesWork(t *testing.T) {
	w := isolate(t, "openssl")
	if w == nil {
		return
	}
	w.serveEarlyData()
	const client = "openssl s_client -connect good.test:443 -msg "
	// The server has no P-256, so it asks a client that starts with that for a second hello.
	const retry, resume = "-groups P-256:P-384 ", "-sess_in session -early_data early "
	w.each(func(t *testing.T, bed *testbed.Bed) {
		allow(bed, "allow: [good.test]")
		bed.Write("early", "sent early\n")
		for _, c := range []struct {
			options, outcome string
			hellos           int
		}{
			{retry, "Early data was not sent", 2},
			{resume, "Early data was accepted", 1},
			{resume + retry, "Early data was rejected", 2},
		} {
			bed.Works("rm -f session; timeout 30 sh -c 'until test -s session; do sleep .02; done' | " + client + "-sess_out session")
			out := bed.Works(client + c.options + "</dev/null")
			if !strings.Contains(out, c.outcome) || strings.Count(out, ", ClientHello") != c.hellos {
				t.Errorf("%s: want %q and %d hellos in\n%s", c.options, c.outcome, c.hellos, out)
			}
		}
	})
}

// serveEarlyData runs OpenSSL's server, since Go's takes no early data.
func (w *world) serveEarlyData() {
	key, err := x509.MarshalPKCS8PrivateKey(w.cert.PrivateKey)
	w.check(err)
	identity := filepath.Join(w.t.TempDir(), "identity")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), certificateText(w.cert)...)
	w.check(os.WriteFile(identity, text, 0o600))
	server := exec.Command("openssl", "s_server", "-accept", sharedIP+":443", "-cert", identity, "-early_data",
		"-groups", "X25519:P-384")
	_, err = server.StdinPipe() // it stops at the end of its input
	w.check(err)
	out, err := server.StdoutPipe()
	w.check(err)
	w.check(server.Start())
	w.t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.HasPrefix(lines.Text(), "ACCEPT"); {
	}
	go func() { _, _ = io.Copy(io.Discard, out) }()
}
