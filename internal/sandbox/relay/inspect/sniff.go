package inspect

import "bytes"

// What a stream is taken for must be at least as wide as what servers accept:
// a request that a server serves and we take for another protocol goes unjudged.

// maxFirstLine is longer than any server's request line. A stream that goes on
// so long without a line end is not HTTP.
const maxFirstLine = 2 << 20

// sniff tells the protocol from the first bytes.
func (in *Inspector) sniff() error {
	// One more byte completes PostgreSQL's request for TLS or for GSSAPI, which a hello follows.
	const postgres = "\x00\x00\x00\x08\x04\xd2\x16"
	switch isTLS, known := startsTLS(in.buf); {
	case !known:
		return errNeedMore
	case isTLS:
		in.tls = tlsState{}
		in.follow(in.tlsRecord)
	case !mayStartWith(in.buf, postgres):
		in.step = in.firstLine
	case len(in.buf) > len(postgres):
		in.pos = len(postgres) + 1
		in.release()
	default: // keep sniffing, or a request that is sent byte by byte would hide its hello
		in.out = append(in.out, in.Flush()...)
		return errNeedMore
	}
	return nil
}

// startsTLS is wider than the standard, as servers are: some take any low
// record version, or let another record come before the hello.
func startsTLS(b []byte) (isTLS, known bool) {
	const highestLenientMajor = 15
	switch {
	case b[0] < recordChangeCipher || b[0] > recordApplicationData:
		return false, true
	case len(b) > 1 && b[1] > highestLenientMajor:
		return false, true
	case len(b) <= recordHeader:
		return false, false
	}
	realVersion := b[1] == 3 && 1 <= b[2] && b[2] <= 4
	holdsHello := b[0] == recordHandshake && b[recordHeader] == typeClientHello
	return realVersion || holdsHello, true
}

// firstLine waits for a line end to see whether the stream is HTTP. What does
// not begin like a common request goes on meanwhile: its sender may be waiting
// for an answer.
func (in *Inspector) firstLine() error {
	line := in.peekLine()
	complete := line != nil
	if !complete {
		line = in.buf
	}
	overlong := len(line) > maxHead
	switch {
	case in.lineStart == 0 && startsBinary(line):
		in.passRest()
		return nil
	case (complete || overlong) && resemblesRequest(line):
		if in.lineStart > 0 {
			return errTooLong
		}
		in.follow(in.requestLine)
		return nil
	case complete && len(bytes.TrimSpace(line)) == 0: // servers skip empty lines before a request
		in.pos = len(line)
		in.release()
		return nil
	case complete, in.lineStart > maxFirstLine:
		in.passRest()
		return nil
	case overlong: // keep only enough to see a version that straddles two reads
		in.pos = len(line) - len(" HTTP/")
		in.lineStart += in.pos
		in.release()
	}
	if !startsCommonMethod(in.buf) {
		in.out = append(in.out, in.Flush()...)
	}
	return errNeedMore
}

// resemblesRequest is true of any line that a lenient server might accept.
func resemblesRequest(line []byte) bool {
	line = bytes.ToUpper(line)
	for before, rest, found := bytes.Cut(line, []byte("HTTP/")); found; {
		if len(before) > 0 && mayBeSpace(before[len(before)-1]) {
			return true
		}
		before, rest, found = bytes.Cut(rest, []byte("HTTP/"))
	}
	// HTTP/0.9 has no version, but can name a host.
	return bytes.HasPrefix(line, []byte("GET ")) && bytes.Contains(line, []byte("://"))
}

// mayBeSpace covers control bytes and the spaces of Latin-1 and Unicode, at
// which some servers split a request line.
func mayBeSpace(b byte) bool { return b <= ' ' || b >= 0x80 }

// startsBinary finds a NUL where a method would be, as in the length that most
// binary protocols start with. Text that they carry may well quote a request.
func startsBinary(line []byte) bool {
	const longestMethod = 16
	start := bytes.TrimLeft(line[:min(len(line), longestMethod)], " ")
	word, _, _ := bytes.Cut(start, []byte(" "))
	return bytes.IndexByte(word, 0) >= 0
}

// mayStartWith reports whether b starts with prefix, or could once more has come.
func mayStartWith(b []byte, prefix string) bool {
	n := min(len(b), len(prefix))
	return string(b[:n]) == prefix[:n]
}

func startsCommonMethod(b []byte) bool {
	for _, method := range [...]string{"GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT "} {
		if mayStartWith(b, method) {
			return true
		}
	}
	return false
}
