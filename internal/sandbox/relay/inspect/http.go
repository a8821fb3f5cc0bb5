package inspect

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// HTTP/1 is followed by hand, since net/http mends what it reads. The server
// gets the client's own bytes, so whatever two servers could read in two ways
// must be refused.

const (
	kindHost = "HTTP Host"

	errBadRequest = UnreadableError("a malformed HTTP request")
	errAmbiguous  = UnreadableError("an HTTP request whose length is ambiguous")
	errNotProxied = UnreadableError("a request that cannot go through the upstream proxy")
)

// request is what the head so far says.
type request struct {
	method, target, version string
	length                  int64
	hasLength, chunked      bool
	switchesProtocol        bool // Upgrade or CONNECT
}

// ForwardProxy readdresses requests to a proxy that refuses to tunnel port 80.
type ForwardProxy struct {
	Origin string // http://host
	Header string // whole lines to add, if any
}

// Through makes the Inspector accept only HTTP/1, and rewrite it for proxy.
func (in *Inspector) Through(proxy *ForwardProxy) {
	in.proxy = proxy
	in.follow(in.requestLine)
}

// textLine consumes a line. It refuses a lone CR, at which some servers would
// end the line and find a header that we did not.
func (in *Inspector) textLine() (string, error) {
	raw := in.peekLine()
	if raw == nil {
		return "", errNeedMore
	}
	in.pos += len(raw)
	line := strings.TrimSuffix(string(raw[:len(raw)-1]), "\r")
	if strings.ContainsAny(line, "\r\x00") {
		return "", errBadRequest
	}
	return line, nil
}

func (in *Inspector) requestLine() error {
	line, err := in.textLine()
	switch {
	case err != nil:
		return err
	case line == "":
		in.release()
		return nil
	case line == "PRI * HTTP/2.0" && in.proxy == nil:
		in.step = in.http2Preface
		return nil
	}
	fields := strings.Fields(line)
	if len(fields) != 3 || !isToken(fields[0]) || !strings.HasPrefix(fields[2], "HTTP/1.") {
		return errBadRequest
	}
	in.request = request{method: fields[0], target: fields[1], version: fields[2]}
	in.step = in.headerLine
	return in.judgeTarget()
}

// judgeTarget judges a target that names a host, since that overrides the Host header.
func (in *Inspector) judgeTarget() error {
	target := in.request.target
	if strings.EqualFold(in.request.method, "CONNECT") {
		in.request.switchesProtocol = true
		return in.judge(kindHost, target)
	}
	if target[0] == '/' || target == "*" {
		return nil
	}
	scheme, rest, isURL := strings.Cut(target, "://")
	if !isURL || !isToken(scheme) {
		return errBadRequest
	}
	// "#" and "@" stay in the authority, for the judge to refuse: servers disagree about them.
	authority := rest[:strings.IndexAny(rest+"/", "/?")]
	return in.judge(kindHost, authority)
}

// isToken reports whether text is a method, a field name or a scheme, which share a grammar.
func isToken(text string) bool { return httpguts.ValidHeaderFieldName(text) }

// field consumes a header or trailer. The name is empty at the blank line.
// Folded lines and "Host : x" are refused: servers disagree about them.
func (in *Inspector) field() (name, value string, err error) {
	line, err := in.textLine()
	if err != nil || line == "" {
		return "", "", err
	}
	name, value, found := strings.Cut(line, ":")
	if !found || !isToken(name) {
		return "", "", errBadRequest
	}
	name, value = strings.ToLower(name), strings.Trim(value, " \t")
	if name == "host" && value != "" {
		err = in.judge(kindHost, value)
	}
	return name, value, err
}

func (in *Inspector) headerLine() error {
	name, value, err := in.field()
	if err != nil {
		return err
	}
	switch name {
	case "content-length":
		return in.request.setLength(value)
	case "transfer-encoding":
		return in.request.setEncoding(value)
	case "upgrade":
		in.request.switchesProtocol = true
	case "":
		return in.endHead()
	}
	return nil
}

// setLength and setEncoding let a request give its length in one way only. If we
// and the server disagreed on where a body ends, another request could hide in it.
func (r *request) setLength(value string) error {
	length, err := strconv.ParseUint(value, 10, 63)
	contradicts := r.chunked || (r.hasLength && r.length != int64(length))
	if err != nil || contradicts {
		return errAmbiguous
	}
	r.length, r.hasLength = int64(length), true
	return nil
}

func (r *request) setEncoding(value string) error {
	contradicts := r.chunked || r.hasLength
	knowsChunks := r.version == "HTTP/1.1"
	if contradicts || !knowsChunks || !endsInChunked(value) {
		return errAmbiguous
	}
	r.chunked = true
	return nil
}

// endsInChunked accepts known compressions and then "chunked", which alone says where the body ends.
func endsInChunked(value string) bool {
	codings := strings.Split(strings.ToLower(value), ",")
	last := len(codings) - 1
	for _, coding := range codings[:last] {
		switch strings.Trim(coding, " \t") {
		case "gzip", "x-gzip", "deflate", "compress", "x-compress":
		default:
			return false
		}
	}
	return strings.Trim(codings[last], " \t") == "chunked"
}

func (in *Inspector) endHead() error {
	if in.proxy != nil {
		if err := in.readdress(); err != nil {
			return err
		}
	}
	in.release()
	if in.request.chunked {
		in.step = in.chunkSize
	} else {
		in.skippable = in.request.length
		in.nextRequest()
	}
	return nil
}

// readdress sends a request line for the proxy in place of the client's.
func (in *Inspector) readdress() error {
	r := in.request
	// TRACE, and Microsoft's TRACK, would echo the proxy's password to the command.
	echoes := strings.HasPrefix(strings.ToUpper(r.method), "TRAC")
	if echoes || r.target[0] != '/' {
		return errNotProxied
	}
	in.out = fmt.Appendf(in.out, "%s %s%s %s\r\n%s", r.method, in.proxy.Origin, r.target, r.version, in.proxy.Header)
	in.sent = bytes.IndexByte(in.buf, '\n') + 1
	return nil
}

// nextRequest does not trust an Upgrade or a CONNECT, which the server may
// decline: whatever follows is sniffed like a new connection.
func (in *Inspector) nextRequest() {
	if in.request.switchesProtocol && in.proxy == nil {
		in.startSniffing()
	} else {
		in.step = in.requestLine
	}
}

func (in *Inspector) chunkSize() error {
	line, err := in.textLine()
	if err != nil {
		return err
	}
	digits, _, _ := strings.Cut(line, ";")
	size, err := strconv.ParseUint(strings.TrimRight(digits, " \t"), 16, 63)
	endsInCRLF := in.pos == len(line)+len("\r\n") // some servers read on past a bare LF
	if err != nil || !endsInCRLF {
		return errAmbiguous
	}
	in.release()
	in.skippable, in.step = int64(size), in.chunkEnd
	if size == 0 {
		in.step = in.trailerLine
	}
	return nil
}

func (in *Inspector) chunkEnd() error {
	const end = "\r\n"
	if len(in.buf) < len(end) {
		return errNeedMore
	}
	if string(in.buf[:len(end)]) != end {
		return errAmbiguous
	}
	in.pos, in.step = len(end), in.chunkSize
	in.release()
	return nil
}

func (in *Inspector) trailerLine() error {
	name, _, err := in.field()
	if err == nil && name == "" {
		in.release()
		in.nextRequest()
	}
	return err
}
