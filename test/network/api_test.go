package network

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httputil"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lena-exec/test/testbed"
)

// token is a dummy. Its core is what must never reach a command.
const (
	tokenCore = "Zq7dummyW3kR9tYb2LmN5xVc8HsJ4pGf6Da1"
	token     = "ghp_" + tokenCore
)

// The hosts of the credential tests. All but the last share an address.
const (
	apiHost      = "api.wild.test"
	gitHost      = "git.wild.test"
	otherHost    = "other.wild.test"
	impostorHost = "db.test" // has a certificate that nobody signed
)

// api is a company's servers, with certificates from its own CA.
type api struct {
	*world
	mux     *http.ServeMux
	caText  string
	config  *tls.Config
	objects sync.Map // of git-lfs, and what was posted to /store
}

func (w *world) serveAPI() *api {
	a := &api{world: w, mux: http.NewServeMux()}
	a.makeCertificates()
	a.routeEchoes()
	a.routeStreams()
	a.routePackages()
	handler := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/quiet" {
			dump, _ := httputil.DumpRequest(r, false)
			w.hear("%s %s%s %s", r.Method, r.Host, r.URL.EscapedPath(), signedIn(r))
			w.hear("head %s %s", r.Host, dump)
		}
		a.mux.ServeHTTP(out, r)
	})
	server := &http.Server{Handler: handler, TLSConfig: a.config.Clone(), ErrorLog: log.New(io.Discard, "", 0)}
	plain, secure, old := w.listen("tcp", ":80"), w.listen("tcp", ":443"), w.listen("tcp", ":8443")
	go func() { _ = http.Serve(plain, handler) }()
	go func() { _ = server.ServeTLS(secure, "", "") }()
	go func() { _ = http.Serve(tls.NewListener(old, a.config.Clone()), handler) }() // speaks no HTTP/2
	return a
}

func (a *api) makeCertificates() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.check(err)
	ca := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	ca.Subject.CommonName = "company"
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	a.check(err)
	a.caText = certificateText(tls.Certificate{Certificate: [][]byte{der}})
	ca, err = x509.ParseCertificate(der)
	a.check(err)
	leaf := &x509.Certificate{
		NotAfter: ca.NotAfter, DNSNames: []string{"*.wild.test", "far.test", "localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	leaf.Subject.CommonName = "server"
	sign := func(issuer *x509.Certificate) tls.Certificate {
		der, err := x509.CreateCertificate(rand.Reader, leaf, issuer, key.Public(), key)
		a.check(err)
		return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	}
	genuine := sign(ca)
	leaf.DNSNames = []string{impostorHost}
	a.config = &tls.Config{Certificates: []tls.Certificate{genuine, sign(leaf)}}
}

// signedIn says "signed-in" of a request that has the real token.
func signedIn(r *http.Request) string {
	user, password, _ := r.BasicAuth()
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if bearer == token || password == token || user == token || r.Header.Get("X-Api-Key") == token {
		return "signed-in"
	}
	return "anonymous"
}

func guarded(handler http.HandlerFunc) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		if signedIn(r) == "anonymous" {
			out.Header().Set("WWW-Authenticate", `Basic realm="mock"`)
			http.Error(out, "sign in", http.StatusUnauthorized)
			return
		}
		handler(out, r)
	}
}

// operator gives a bed the token, the company's CA and a manifest.
func (a *api) operator(bed *testbed.Bed, manifest string) {
	bed.Setenv("API_TOKEN", token)
	bed.Setenv("SSL_CERT_FILE", bed.Write(filepath.Join(bed.Outside, "company.pem"), a.caText))
	bed.Setenv("LENA_MANIFEST", bed.Write(filepath.Join(bed.Outside, "manifest.yaml"), "extends: dev\n"+manifest+"\n"))
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.Bytes()
}

// routeEchoes gives the Authorization header back in every way.
func (a *api) routeEchoes() {
	echo := func(pattern string, answer func(out http.ResponseWriter, r *http.Request, sent string)) {
		a.mux.HandleFunc(pattern, func(out http.ResponseWriter, r *http.Request) { answer(out, r, r.Header.Get("Authorization")) })
	}
	type writer = http.ResponseWriter
	echo("/", func(out writer, r *http.Request, _ string) {
		_, _ = io.Copy(io.Discard, r.Body) // over HTTP/2, curl takes an answer to an unread body for an error
		fmt.Fprintln(out, signedIn(r), r.Proto)
	})
	echo("/echo", func(out writer, r *http.Request, _ string) {
		dump, _ := httputil.DumpRequest(r, true)
		_, _ = out.Write(dump)
	})
	echo("/header", func(out writer, _ *http.Request, sent string) { out.Header().Set("X-Echo", sent) })
	echo("/header-name", func(out writer, _ *http.Request, sent string) { out.Header().Set(sent[len("Bearer "):], "1") })
	echo("/early", func(out writer, _ *http.Request, sent string) {
		out.Header().Set("Link", sent)
		out.WriteHeader(http.StatusEarlyHints)
		out.Header().Del("Link")
	})
	echo("/trailer", func(out writer, _ *http.Request, sent string) {
		out.Header().Set("Trailer", "X-Echo")
		fmt.Fprintln(out, "body")
		out.Header().Set("X-Echo", sent)
	})
	echo("/cookie", func(out writer, _ *http.Request, _ string) { out.Header().Set("Set-Cookie", "balancer=7") })
	echo("/redirect", func(out writer, r *http.Request, sent string) {
		http.Redirect(out, r, "https://"+otherHost+"/echo?was="+sent[len("Bearer "):], http.StatusFound)
	})
	echo("/base64", func(out writer, r *http.Request, sent string) {
		fmt.Fprintln(out, base64.StdEncoding.EncodeToString([]byte(r.URL.RawQuery+sent)))
	})
	echo("/hex", func(out writer, _ *http.Request, sent string) { fmt.Fprintf(out, "%x\n", sent) })
	echo("/encoded", func(out writer, r *http.Request, sent string) { // whether or not the client accepts it
		out.Header().Set("Content-Encoding", r.URL.RawQuery)
		_, _ = out.Write(gzipped(strings.Repeat(sent+"\n", 3)))
	})
	echo("/range", func(out writer, r *http.Request, sent string) {
		http.ServeContent(out, r, "", time.Time{}, strings.NewReader(sent))
	})
	echo("/drip", func(out writer, _ *http.Request, sent string) {
		for i := range len(sent) {
			_, _ = io.WriteString(out, sent[i:i+1])
			_ = http.NewResponseController(out).Flush()
			time.Sleep(time.Millisecond)
		}
	})
	echo("/raw", func(out writer, r *http.Request, sent string) { // what net/http would quote in an error or a log
		conn, _, _ := http.NewResponseController(out).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, map[string]string{
			"status": "HTTP/1.1 200 %s\r\nContent-Length: 0\r\n\r\n",
			"broken": "%s\r\n\r\n",
			"extra":  "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n%s",
		}[r.URL.RawQuery], sent)
	})
	echo("/store", func(out writer, r *http.Request, _ string) { // gives back what it was sent, backwards
		dump, _ := httputil.DumpRequest(r, true)
		for _, line := range strings.Split(string(dump), "\n") {
			if letters := []byte(line); !strings.HasPrefix(line, "Authorization:") {
				slices.Reverse(letters)
				fmt.Fprintf(out, "%s\n", letters)
			}
		}
	})
}

// routeStreams answers only as far as the client has, so a relay that buffers would hang.
func (a *api) routeStreams() {
	goOn := make(chan bool)
	a.mux.HandleFunc("/go-on", func(http.ResponseWriter, *http.Request) { goOn <- true })
	a.mux.HandleFunc("/events", guarded(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(out, "data: first\n\n")
		_ = http.NewResponseController(out).Flush()
		<-goOn
		fmt.Fprintf(out, "data: %s\n\n", r.Header.Get("Authorization"))
	}))
	a.mux.HandleFunc("/mock.Echo/Talk", guarded(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "application/grpc")
		out.Header().Set("Grpc-Encoding", "gzip")
		for prefix := make([]byte, 5); ; {
			if _, err := io.ReadFull(r.Body, prefix); err != nil {
				break
			}
			said, _ := io.ReadAll(io.LimitReader(r.Body, int64(binary.BigEndian.Uint32(prefix[1:]))))
			packed := gzipped(r.Header.Get("Authorization") + " " + string(said))
			_, _ = out.Write(append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(packed))), packed...))
			_ = http.NewResponseController(out).Flush()
		}
		out.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		out.Header().Set(http.TrailerPrefix+"X-Echo", r.Header.Get("Authorization"))
	}))
	a.mux.HandleFunc("/socket", guarded(func(out http.ResponseWriter, r *http.Request) {
		conn, from, _ := http.NewResponseController(out).Hijack()
		defer conn.Close()
		accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
		fmt.Fprintf(conn, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n",
			base64.StdEncoding.EncodeToString(accept[:]))
		head := make([]byte, 6) // of a short masked frame
		_, _ = io.ReadFull(from, head)
		said, _ := io.ReadAll(io.LimitReader(from, int64(head[1]&0x7f)))
		for i := range said {
			said[i] ^= head[2+i%4]
		}
		answer := r.Header.Get("Authorization") + " " + string(said)
		frame := func(first byte, text string) { _, _ = conn.Write(append([]byte{first, byte(len(text))}, text...)) }
		frame(0x01, answer[:20]) // in two fragments, with a ping between
		frame(0x89, "")
		frame(0x80, answer[20:])
		frame(0x88, "\x03\xe8")
		_, _ = io.CopyN(io.Discard, from, 6+8) // the pong and the close
	}))
}

// routePackages is the little that gh, npm, pip and go ask for.
func (a *api) routePackages() {
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for name, content := range map[string]string{
		"private.py":                     "print('private package')\n",
		"private-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: private\nVersion: 1.0\n",
		"private-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"private-1.0.dist-info/RECORD":   "",
	} {
		file, _ := archive.Create(name)
		_, _ = io.WriteString(file, content)
	}
	a.check(archive.Close())
	for pattern, answer := range map[string]string{
		"/api/v3/user":                       `{"login": "gh-user"}`,
		"/-/whoami":                          `{"username": "npm-user"}`,
		"/simple/private/":                   `<!DOCTYPE HTML><a href="/private-1.0-py3-none-any.whl">private</a>`,
		"/private-1.0-py3-none-any.whl":      wheel.String(),
		"/go/private.test/module/@v/list":    "v1.2.3\n",
		"/go/private.test/module/@v/{other}": `{"Version": "v1.2.3"}`,
	} {
		a.mux.HandleFunc(pattern, guarded(func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, answer) }))
	}
}

// routeGit serves the repositories under root through git http-backend, with git-lfs.
func (a *api) routeGit(root string) {
	git, err := exec.LookPath("git")
	a.check(err)
	backend := &cgi.Handler{Path: git, Args: []string{"-c", "safe.directory=*", "http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=mock"}}
	a.mux.HandleFunc(gitHost+"/", guarded(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // CGI takes no chunks
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		switch {
		case strings.HasSuffix(r.URL.Path, "/objects/batch"):
			answerBatch(out, body)
		case strings.Contains(r.URL.Path, "/locks"):
			http.NotFound(out, r)
		case strings.Contains(r.URL.Path, "/lfs/") && r.Method == http.MethodPut:
			a.objects.Store(path.Base(r.URL.Path), body)
		case strings.Contains(r.URL.Path, "/lfs/"):
			object, _ := a.objects.Load(path.Base(r.URL.Path))
			_, _ = out.Write(object.([]byte))
		default:
			backend.ServeHTTP(out, r)
		}
	}))
}

func answerBatch(out http.ResponseWriter, request []byte) {
	var batch struct {
		Operation string `json:"operation"`
		Objects   []struct {
			OID     string                       `json:"oid"`
			Size    int                          `json:"size"`
			Actions map[string]map[string]string `json:"actions"`
		} `json:"objects"`
	}
	_ = json.Unmarshal(request, &batch)
	for i, object := range batch.Objects {
		href := "https://" + gitHost + "/acme/lfs/" + object.OID
		batch.Objects[i].Actions = map[string]map[string]string{batch.Operation: {"href": href}}
	}
	out.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	_ = json.NewEncoder(out).Encode(batch)
}

// placeholder returns what the bed's commands find in $API_TOKEN.
func placeholder(t *testing.T, bed *testbed.Bed) string {
	t.Helper()
	return strings.TrimSpace(bed.Works("printenv API_TOKEN"))
}
