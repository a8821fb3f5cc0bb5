package egress

import (
	"bytes"
	"strconv"
	"strings"
)

const (
	kindHost = "HTTP Host"

	errBadRequest = UnreadableError("a malformed HTTP request")
	errAmbiguous  = UnreadableError("an HTTP request whose length is ambiguous")
	errNotProxied = UnreadableError("a request that cannot go through the upstream proxy")
)

// httpState is what the head so far says about the request.
type httpState struct {
	method, target, version string
	length                  int64
	hasLength, chunked      bool
	switches                bool // another protocol may follow
}

// ForwardProxy readdresses requests to a proxy that refuses to tunnel port 80.
type ForwardProxy struct {
	Origin string // http://host
	Header string // whole lines to add, if any
}

// Through makes the Inspector accept only HTTP/1, and rewrite it for proxy.
func (in *Inspector) Through(proxy *ForwardProxy) {
	in.proxy = proxy
	_ = in.decide(in.requestLine)
}

// resemblesRequest is true of any line that a lenient server might accept.
func resemblesRequest(line []byte) bool {
	line = bytes.ToUpper(line)
	for rest, found := line, true; found; {
		var before []byte
		before, rest, found = bytes.Cut(rest, []byte("HTTP/"))
		if found && len(before) > 0 && (before[len(before)-1] <= ' ' || before[len(before)-1] >= 0x80) {
			return true
		}
	}
	// HTTP/0.9 has no version, but can name a host.
	return bytes.HasPrefix(line, []byte("GET ")) && bytes.Contains(line, []byte("://"))
}

// startsBinary finds a NUL where a method would be, as in the length that most
// binary protocols start with. Text that they carry may well quote a request.
func startsBinary(line []byte) bool {
	word, _, _ := bytes.Cut(bytes.TrimLeft(line[:min(len(line), 16)], " "), []byte(" "))
	return bytes.IndexByte(word, 0) >= 0
}

func startsCommonMethod(b []byte) bool {
	for _, method := range [...]string{"GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT "} {
		if n := min(len(b), len(method)); string(b[:n]) == method[:n] {
			return true
		}
	}
	return false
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
	in.http = httpState{method: fields[0], target: fields[1], version: fields[2]}
	in.step = in.headerLine
	// A target that names a host overrides the Host header.
	switch target := fields[1]; {
	case strings.EqualFold(fields[0], "CONNECT"):
		in.http.switches = true
		return in.judge(kindHost, target)
	case target[0] == '/' || target == "*":
		return nil
	default:
		scheme, rest, ok := strings.Cut(target, "://")
		if !ok || !isToken(scheme) {
			return errBadRequest
		}
		return in.judge(kindHost, rest[:strings.IndexAny(rest+"/", "/?")])
	}
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// field consumes a header or trailer. The name is empty at the blank line.
// Folded lines and "Host : x" are refused: servers disagree about them.
func (in *Inspector) field() (name, value string, err error) {
	line, err := in.textLine()
	if err != nil || line == "" {
		return "", "", err
	}
	name, value, ok := strings.Cut(line, ":")
	if !ok || !isToken(name) {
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
	// If we and the server disagreed on where a body ends, a request could hide in it.
	switch request := &in.http; name {
	case "content-length":
		length, err := strconv.ParseUint(value, 10, 63)
		if err != nil || request.chunked || (request.hasLength && request.length != int64(length)) {
			return errAmbiguous
		}
		request.length, request.hasLength = int64(length), true
	case "transfer-encoding":
		if !strings.EqualFold(value, "chunked") || request.chunked || request.hasLength || request.version != "HTTP/1.1" {
			return errAmbiguous
		}
		request.chunked = true
	case "upgrade":
		request.switches = true
	case "":
		return in.endHead()
	}
	return nil
}

func (in *Inspector) endHead() error {
	if in.proxy != nil {
		// TRACE would echo the proxy's password to the command.
		if in.http.target[0] != '/' || strings.HasPrefix(strings.ToUpper(in.http.method), "TRAC") {
			return errNotProxied
		}
		in.out = append(
			in.out,
			in.http.method+" "+in.proxy.Origin+in.http.target+" "+in.http.version+"\r\n"+in.proxy.Header...)
		in.sent = bytes.IndexByte(in.buf, '\n') + 1
	}
	in.release()
	if in.http.chunked {
		in.step = in.chunkSize
	} else {
		in.unseen = in.http.length
		in.nextRequest()
	}
	return nil
}

// nextRequest does not trust an Upgrade or a CONNECT, which the server may
// decline: whatever follows is sniffed like a new connection.
func (in *Inspector) nextRequest() {
	if in.step = in.requestLine; in.http.switches && in.proxy == nil {
		in.startOver()
	}
}

func (in *Inspector) chunkSize() error {
	line, err := in.textLine()
	if err != nil {
		return err
	}
	digits, _, _ := strings.Cut(line, ";")
	size, err := strconv.ParseUint(strings.TrimRight(digits, " \t"), 16, 63)
	if err != nil || in.pos != len(line)+len("\r\n") {
		return errAmbiguous
	}
	in.release()
	if in.unseen, in.step = int64(size), in.chunkEnd; size == 0 {
		in.step = in.trailerLine
	}
	return nil
}

func (in *Inspector) chunkEnd() error {
	if len(in.buf) < 2 {
		return errNeedMore
	}
	if string(in.buf[:2]) != "\r\n" {
		return errAmbiguous
	}
	in.pos, in.step = 2, in.chunkSize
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
