package inspect

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

var errUnlisted = errors.New("unlisted")

func onlyGood(_, name string) error {
	if name != "good.test" && name != "good.test:443" {
		return errUnlisted
	}
	return nil
}

// inspect feeds a stream in pieces, flushing after each as a relay would at a pause.
func inspect(in *Inspector, stream string, piece int) (passed string, err error) {
	var out []byte
	for data := range slices.Chunk([]byte(stream), piece) {
		if out, err = in.Feed(out, data); err != nil {
			break
		}
		out = append(out, in.Flush()...)
	}
	return string(out), err
}

func hello(name string) string {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: name}).Handshake() }()
	record := make([]byte, 1<<14)
	n, _ := server.Read(record)
	return string(record[:n])
}

// inRecords spreads a handshake record over many.
func inRecords(record string) (records string) {
	for part := range slices.Chunk([]byte(record[recordHeader:]), 3) {
		records += record[:3] + string([]byte{0, byte(len(part))}) + string(part)
	}
	return records
}

func h2c(authorities ...string) string {
	var stream, block bytes.Buffer
	stream.WriteString(http2.ClientPreface)
	framer, encoder := http2.NewFramer(&stream, nil), hpack.NewEncoder(&block)
	_ = framer.WriteSettings()
	for i, authority := range authorities {
		id := uint32(2*i + 1)
		block.Reset()
		_ = encoder.WriteField(hpack.HeaderField{Name: ":authority", Value: authority})
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Next(1), PadLength: 2, Priority: http2.PriorityParam{Weight: 1}})
		_ = framer.WriteContinuation(id, true, block.Bytes())
		_ = framer.WriteData(id, true, []byte("data"))
	}
	return stream.String()
}

const (
	good    = "GET / HTTP/1.1\r\nHost: good.test\r\n\r\n"
	evil    = "GET / HTTP/1.1\r\nHost: evil.test\r\n\r\n"
	post    = "POST / HTTP/1.1\r\nHost: good.test\r\n"
	upgrade = "GET / HTTP/1.1\r\nHost: good.test\r\nUpgrade: websocket\r\n\r\n"
	connect = "CONNECT good.test:443 HTTP/1.1\r\n\r\n"
	ccs     = "\x14\x03\x03\x00\x01\x01"
	sslWish = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
)

func harmlessStreams() map[string]string {
	return map[string]string{
		"requests":        good + "\r\n" + good,
		"bare LF":         "GET / HTTP/1.0\nhost:good.test\n\n",
		"no Host":         "GET / HTTP/1.0\r\n\r\n",
		"absolute":        "GET http://good.test?a HTTP/1.1\r\n\r\n",
		"request in body": post + "Content-Length: 35\r\n\r\n" + evil + good,
		"chunks":          post + "Transfer-Encoding: Chunked\r\n\r\n23;x=y\r\n" + evil + "\r\n0\r\nSum: 1\r\n\r\n" + good,
		"websocket":       upgrade + "\x81\x82abcd\n\x00",
		"tunnel":          connect + hello("good.test"),
		"TLS":             hello("good.test") + ccs + "\x17\x03\x03\x00\x02hi" + evil,
		"TLS 1.2":         hello("good.test") + ccs + "\x16\x03\x03\x00\x07\x01random",
		"TLS in records":  inRecords(hello("good.test")),
		"TLS to address":  hello("203.0.113.1"),
		"h2c":             h2c("good.test", "good.test"),
		"SSH":             "SSH-2.0-x\r\n" + evil,
		"PostgreSQL":      sslWish + hello("good.test"),
		"no line end":     "hello",
		"short":           "\x16",
		"MongoDB":         "\x16\x03\x00\x00\x07\x00\x00\x00",
		"quoted request":  "\x00\x00\x00\x30SELECT '" + evil,
	}
}

func TestHarmlessStreamsPassWholeInAnyPieces(t *testing.T) {
	for name, stream := range harmlessStreams() {
		for _, piece := range []int{1, 2, 7, len(stream)} {
			if passed, err := inspect(New(onlyGood), stream, piece); err != nil || passed != stream {
				t.Errorf("%s in pieces of %d: %v after %q", name, piece, err, passed)
			}
		}
	}
}

func TestOtherNamesNeverPass(t *testing.T) {
	for name, stream := range map[string]string{
		"request":          evil,
		"later request":    good + evil,
		"after blank":      "\r\n\r\n" + evil,
		"after body":       post + "Content-Length: 2\r\n\r\nhi" + evil,
		"after chunks":     post + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n" + evil,
		"declined upgrade": upgrade + evil,
		"second Host":      post + "HOST: evil.test\r\n\r\n",
		"trailer":          post + "Transfer-Encoding: chunked\r\n\r\n0\r\nHost: evil.test\r\n\r\n",
		"odd method":       "frob /\x00 http/1.1\r\nHost: evil.test\r\n\r\n",
		"tabs":             " GET\t/\tHTTP/1.1\r\nHost: evil.test\r\n\r\n",
		"space in name":    post + "Host : evil.test\r\n\r\n",
		"folded":           post + " evil.test\r\n\r\n",
		"lone CR":          post + "X: y\rHost: evil.test\r\n\r\n",
		"two lengths":      post + "Content-Length: 35\r\nContent-Length: 0\r\n\r\n" + evil,
		"length and chunk": post + "Content-Length: 40\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + evil,
		"signed length":    post + "Content-Length: +35\r\n\r\n" + evil,
		"long line":        "GET /" + strings.Repeat("a", 3*maxHead) + evil[5:],
		"long head":        post + strings.Repeat("X: y\r\n", maxHead/5) + "Host: evil.test\r\n\r\n",
		"absolute":         good + "GET http://evil.test/ HTTP/1.1\r\nHost: good.test\r\n\r\n",
		"user in target":   good + "GET http://good.test#@evil.test/ HTTP/1.1\r\n\r\n",
		"CONNECT":          good + "CONNECT evil.test:443 HTTP/1.1\r\n\r\n",
		"tunnel":           connect + hello("evil.test"),
		"TLS":              hello("evil.test"),
		"TLS in records":   inRecords(hello("evil.test")),
		"odd version":      "\x16\x00\x00" + hello("evil.test")[3:],
		"alert first":      "\x15\x03\x01\x00\x02\x01\x5a" + hello("evil.test"),
		"empty record":     "\x16\x03\x01\x00\x00" + hello("evil.test"),
		"second hello":     hello("good.test") + ccs + hello("evil.test"),
		"second, split":    hello("good.test") + inRecords(hello("evil.test")),
		"h2c":              h2c("good.test", "evil.test"),
		"PostgreSQL":       sslWish + hello("evil.test"),
	} {
		for _, piece := range []int{1, 2, 7, len(stream)} {
			if passed, err := inspect(New(onlyGood), stream, piece); err == nil || strings.Contains(passed, "evil") {
				t.Errorf("%s in pieces of %d: %v after %.200q", name, piece, err, passed)
			}
		}
	}
	if _, err := inspect(New(onlyGood), sslWish+hello("evil.test"), len(sslWish)); err == nil {
		t.Error("PostgreSQL's TLS went unjudged")
	}
}

func TestOnlyLikelyRequestsAreHeld(t *testing.T) {
	for start, want := range map[string]string{"GET /a": "", "ping": "ping", sslWish[:3]: sslWish[:3]} {
		if out, _ := New(onlyGood).Feed(nil, []byte(start)); string(out) != want {
			t.Errorf("%q passed %q", start, out)
		}
	}
}

func TestRequestsForAForwardProxy(t *testing.T) {
	const rewritten = "GET http://good.test/ HTTP/1.1\r\nProxy-Authorization: x\r\nHost: good.test\r\n\r\n"
	for stream, want := range map[string]string{good + "\r\n" + good: rewritten + "\r\n" + rewritten, "TRACE" + good[3:]: "", connect: "", "SSH-2.0\r\n": ""} {
		in := New(onlyGood)
		in.Through(&ForwardProxy{Origin: "http://good.test", Header: "Proxy-Authorization: x\r\n"})
		if passed, err := inspect(in, stream, 3); passed != want || (err == nil) != (want != "") {
			t.Errorf("%q became %q, %v", stream, passed, err)
		}
	}
}

// FuzzInspector has Go's HTTP server as the referee of what passed.
func FuzzInspector(f *testing.F) {
	for _, stream := range harmlessStreams() {
		f.Add(stream, uint8(5))
	}
	f.Fuzz(func(t *testing.T, stream string, piece uint8) {
		passed, _ := inspect(New(onlyGood), stream, int(piece)+1)
		if !strings.HasPrefix(stream, passed) {
			t.Fatalf("%q became %q", stream, passed)
		}
		for server := bufio.NewReader(strings.NewReader(passed)); ; {
			request, err := http.ReadRequest(server)
			if err != nil || request.ProtoMajor != 1 {
				return
			}
			if request.Host != "" && onlyGood("", request.Host) != nil {
				t.Fatalf("%q reached the host %q", stream, request.Host)
			}
			if _, err := io.Copy(io.Discard, request.Body); err != nil {
				return
			}
		}
	})
}
