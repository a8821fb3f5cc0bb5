package egress

import (
	"bytes"
	"errors"
	"math"
	"slices"
)

const (
	// maxHead bounds a ClientHello, a request's head and a line of a chunked body.
	maxHead = 128 << 10
	// maxFirstLine is longer than any server's request line. A stream that
	// goes on so long without a line end is not HTTP.
	maxFirstLine = 2 << 20
)

// UnreadableError is a stream that starts as TLS or HTTP and then cannot be
// followed. It is refused, since the server might find a name in it that we did not.
type UnreadableError string

func (e UnreadableError) Error() string { return string(e) }

const errTooLong = UnreadableError("a request head or TLS hello over 128 KiB")

var errNeedMore = errors.New("incomplete")

// Inspector follows what a client sends, and passes a TLS hello or an HTTP
// request on only after the names in it have been judged. Other protocols pass
// untouched. It never waits for the client to speak first.
type Inspector struct {
	judge func(kind, untrustedAuthority string) error
	step  func() error // consumes from buf, or returns errNeedMore

	buf      []byte // what has come and is not yet released
	pos      int    // buf[:pos] is parsed
	searched int    // buf[pos:searched] has no line end
	sent     int    // buf[:sent] went out before its protocol was known
	unseen   int64  // this many bytes may now pass unread
	out      []byte

	undecided bool
	lineStart int // bytes of an overlong first line that are no longer in buf
	tls       tlsState
	http      httpState
	http2     *http2State
	proxy     *ForwardProxy
}

// NewInspector returns an Inspector that asks judge about each name.
func NewInspector(judge func(kind, untrustedAuthority string) error) *Inspector {
	in := &Inspector{judge: judge}
	in.startOver()
	return in
}

// Feed takes the client's next bytes and appends to out those that may go on.
// After an error they still may, but nothing that follows.
func (in *Inspector) Feed(out, data []byte) ([]byte, error) {
	borrowed := len(in.buf) == 0
	if in.out = out; borrowed {
		in.buf = data
	} else {
		in.buf = append(in.buf, data...)
	}
	var err error
	for err == nil && len(in.buf) > 0 {
		if in.unseen > 0 {
			in.pos = int(min(in.unseen, int64(len(in.buf))))
			in.Passed(int64(in.pos))
			in.release()
		} else if err = in.step(); err == nil && in.pos > maxHead {
			err = errTooLong
		}
	}
	if errors.Is(err, errNeedMore) {
		if err = nil; len(in.buf) > maxHead {
			err = errTooLong
		}
	}
	if len(in.buf) == 0 {
		in.buf = nil
	} else if borrowed {
		in.buf = slices.Clone(in.buf)
	}
	out, in.out = in.out, nil
	return out, err
}

// Unseen says how many of the next bytes need not be fed: a body, or all that
// remains. Report those sent that way to Passed.
func (in *Inspector) Unseen() int64 { return in.unseen }

// Passed notes that n of the Unseen bytes have gone by.
func (in *Inspector) Passed(n int64) { in.unseen -= n }

// Hesitates reports that bytes are held only because they might be the start
// of TLS or HTTP. If the client pauses or ends there, Flush them.
func (in *Inspector) Hesitates() bool { return in.undecided && in.sent < len(in.buf) }

// Flush returns the bytes held in hesitation. They are still judged with what
// follows, and no server acts on them alone.
func (in *Inspector) Flush() []byte {
	if !in.Hesitates() {
		return nil
	}
	held := in.buf[in.sent:]
	in.sent = len(in.buf)
	return held
}

// release lets the parsed bytes go on.
func (in *Inspector) release() {
	if in.sent < in.pos {
		in.out = append(in.out, in.buf[in.sent:in.pos]...)
	}
	in.buf, in.sent, in.pos, in.searched = in.buf[in.pos:], max(in.sent-in.pos, 0), 0, 0
}

// peekLine returns the next line with its end, or nil if that has not come.
func (in *Inspector) peekLine() []byte {
	from := max(in.pos, in.searched)
	end := bytes.IndexByte(in.buf[from:], '\n')
	if end < 0 {
		in.searched = len(in.buf)
		return nil
	}
	return in.buf[in.pos : from+end+1]
}

func (in *Inspector) startOver() { in.step, in.undecided, in.lineStart = in.sniff, true, 0 }

func (in *Inspector) decide(step func() error) error {
	in.step, in.undecided = step, false
	return nil
}

func (in *Inspector) passRest() error {
	in.unseen, in.undecided = math.MaxInt64, false
	return nil
}

// sniff tells the protocol from the first bytes.
func (in *Inspector) sniff() error {
	// PostgreSQL's requests for TLS and for GSSAPI, which a hello follows.
	const postgres = "\x00\x00\x00\x08\x04\xd2\x16"
	switch is, known := startsTLS(in.buf); {
	case !known:
		return errNeedMore
	case is:
		in.tls = tlsState{}
		return in.decide(in.tlsRecord)
	case len(in.buf) > len(postgres) && string(in.buf[:len(postgres)]) == postgres:
		in.pos = len(postgres) + 1
		in.release()
	default:
		in.step = in.firstLine
	}
	return nil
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
	switch {
	case in.lineStart == 0 && startsBinary(line):
		return in.passRest()
	case (complete || len(line) > maxHead) && resemblesRequest(line):
		if in.lineStart > 0 {
			return errTooLong
		}
		return in.decide(in.requestLine)
	case complete && len(bytes.TrimSpace(line)) == 0: // servers skip empty lines before a request
		in.pos = len(line)
		in.release()
		return nil
	case complete, in.lineStart > maxFirstLine:
		return in.passRest()
	case len(line) > maxHead:
		in.pos = len(line) - len(" HTTP/")
		in.lineStart += in.pos
		in.release()
	}
	if !startsCommonMethod(in.buf) {
		in.out = append(in.out, in.Flush()...)
	}
	return errNeedMore
}
