package network

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/net/dns/dnsmessage"
)

func certificate(t *testing.T) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		DNSNames: []string{"good.test", "*.wild.test", "evil.test", "far.test"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "mock"
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func certificateText(cert tls.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}))
}

func zone(name string) string {
	switch {
	case name == "inner.wild.test.", name == "db.test.", name == "short.corp.test.":
		return privateIP
	case name == "local.wild.test.":
		return "127.0.0.1"
	case name == "good.test.", name == "evil.test.", name == "xn--bcher-kva.test.", strings.HasSuffix(name, ".wild.test.") && name != "gone.wild.test.":
		return sharedIP
	}
	return ""
}

func (w *world) serveDNS() {
	conn, err := net.ListenPacket("udp", dnsIP+":53")
	w.check(err)
	w.t.Cleanup(func() { _ = conn.Close() })
	go func() {
		buffer := make([]byte, 1500)
		for n, from, err := conn.ReadFrom(buffer); err == nil; n, from, err = conn.ReadFrom(buffer) {
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) != nil || len(m.Questions) != 1 {
				w.hear("dns %q", buffer[:n])
				continue
			}
			question := m.Questions[0]
			w.hear("dns %s", question.Name)
			m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
			if ip, err := netip.ParseAddr(zone(question.Name.String())); err != nil {
				m.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
				m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: ip.As4()}}}
			}
			answer, _ := m.Pack()
			_, _ = conn.WriteTo(answer, from)
		}
	}()
}

func (w *world) tlsConfig() *tls.Config {
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		w.hear("tls %s", hello.ServerName)
		return &w.cert, nil
	}}
}

// serveWeb answers on ports 80 and 443 of every address, and serves files under /git/.
func (w *world) serveWeb(files string) {
	server := &http.Server{TLSConfig: w.tlsConfig(), ErrorLog: log.New(io.Discard, "", 0)}
	server.Handler = http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		w.hear("http %s %s %d", r.Host, r.URL.Path, size)
		if strings.HasPrefix(r.URL.Path, "/git/") {
			http.StripPrefix("/git/", http.FileServer(http.Dir(files))).ServeHTTP(out, r)
		} else {
			_, _ = fmt.Fprintln(out, "hello", r.Host)
		}
	})
	plain, secure := w.listen("tcp", ":80"), w.listen("tcp", ":443")
	go func() { _ = http.Serve(plain, server.Handler) }()
	go func() { _ = server.ServeTLS(secure, "", "") }()
}

// serveSSH serves one git repository, whatever the client asks for.
func (w *world) serveSSH(repository string) {
	signer, err := ssh.NewSignerFromKey(w.cert.PrivateKey)
	w.check(err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	serve(w.listen("tcp", ":22"), func(conn net.Conn) {
		w.hear("ssh")
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offered := range channels {
			channel, requests, err := offered.Accept()
			if err != nil {
				return
			}
			for request := range requests {
				if _ = request.Reply(request.Type == "exec", nil); request.Type == "exec" {
					w.hear("ssh %s", request.Payload[4:])
					git := exec.Command("git", "upload-pack", repository)
					git.Stdin, git.Stdout, git.WaitDelay = channel, channel, 100*time.Millisecond
					_ = git.Run()
					_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
					_ = channel.Close()
				}
			}
		}
	})
}

// servePostgres agrees to TLS, and notes who then logs in.
func (w *world) servePostgres() {
	serve(w.listen("tcp", ":5432"), func(conn net.Conn) {
		buffer := make([]byte, 512)
		_, _ = io.ReadFull(conn, buffer[:8])
		_, _ = io.WriteString(conn, "S")
		secure := tls.Server(conn, w.tlsConfig())
		if n, _ := secure.Read(buffer); n > 8 {
			w.hear("postgres %s", strings.Split(string(buffer[8:n]), "\x00")[1])
			_, _ = io.WriteString(secure, "R\x00\x00\x00\x08\x00\x00\x00\x00Z\x00\x00\x00\x05I")
			_, _ = io.Copy(io.Discard, secure)
		}
	})
}

// serveProxy is a proxy that wants a password and, as is common, tunnels no port 80.
func (w *world) serveProxy(address string) {
	listener := w.listen("tcp", address)
	handler := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.hear("proxy %s %s", r.Method, r.RequestURI)
		switch _, port, _ := net.SplitHostPort(r.Host); {
		case r.Header.Get("Proxy-Authorization") != "Basic bWU6ZHVtbXktcGFzcw==": // me:dummy-pass
			out.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			_, _ = fmt.Fprintln(out, "forwarded", r.RequestURI)
		case port == "80":
			out.WriteHeader(http.StatusForbidden)
		default:
			client, _, _ := http.NewResponseController(out).Hijack()
			defer client.Close()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			join(client, net.JoinHostPort(sharedIP, port))
		}
	})
	go func() { _ = http.Serve(listener, handler) }()
}

// serveSOCKS takes any name to port 443 of the web mock.
func (w *world) serveSOCKS(address string) {
	serve(w.listen("tcp", address), func(conn net.Conn) {
		buffer := make([]byte, 512)
		_, _ = conn.Read(buffer)
		_, _ = conn.Write([]byte{5, 0})
		if n, _ := conn.Read(buffer); n > 7 {
			w.hear("socks %s", buffer[5:n-2])
			_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
			join(conn, sharedIP+":443")
		}
	})
}

func join(client net.Conn, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
}
