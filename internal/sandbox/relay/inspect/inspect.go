// Package inspect finds the host names in what a client sends: TLS server names
// and HTTP hosts. Many sites share an address, so without it a connection to an
// allowed site would also lead to the attacker's site on the same CDN.
//
// It is pure: bytes go in and bytes come out. It cannot see inside TLS, so a
// request's Host there goes unjudged.
package inspect

import (
	"bytes"
	"errors"
	"math"
	"slices"
)

// maxHead bounds a ClientHello, a request's head and a line of a chunked body.
const maxHead = 128 << 10

// UnreadableError is a stream that starts as TLS or HTTP and then cannot be
// followed. It is refused, since the server might find a name in it that we did not.
type UnreadableError string

func (e UnreadableError) Error() string { return string(e) }

const errTooLong = UnreadableError("a request head or TLS hello over 128 KiB")

var errNeedMore = errors.New("incomplete")

// Judge refuses a name by returning an error. Kind says where the name stood,
// in words for a message.
type Judge func(kind, untrustedAuthority string) error

// Inspector follows what a client sends, and passes a TLS hello or an HTTP
// request on only after the names in it have been judged. Other protocols pass
// untouched. It never waits for the client to speak first.
//
// It is a state machine. Each step parses one piece of buf, such as a line or a
// record, releases what is safe to send, and chooses the next step.
type Inspector struct {
	judge Judge
	step  func() error // consumes from buf, or returns errNeedMore

	buf       []byte // what has come and is not yet released
	pos       int    // buf[:pos] is parsed
	searched  int    // buf[pos:searched] has no line end
	sent      int    // buf[:sent] went out early, and is kept only to be parsed
	skippable int64  // this many bytes may now pass unread
	out       []byte // what the current call of Feed returns

	sniffing  bool // the protocol is not known yet
	lineStart int  // bytes of an overlong first line that are no longer in buf
	tls       tlsState
	request   request
	http2     *http2State
	proxy     *ForwardProxy
}

// New returns an Inspector that asks judge about each name.
func New(judge Judge) *Inspector {
	in := &Inspector{judge: judge}
	in.startSniffing()
	return in
}

// Feed takes the client's next bytes and appends to out those that may go on.
// After an error they still may, but nothing that follows.
func (in *Inspector) Feed(out, data []byte) ([]byte, error) {
	// Data is parsed in place, and copied only if some of it must wait.
	borrowed := len(in.buf) == 0
	if borrowed {
		in.buf = data
	} else {
		in.buf = append(in.buf, data...)
	}
	in.out = out
	err := in.parse()
	if len(in.buf) == 0 {
		in.buf = nil
	} else if borrowed {
		in.buf = slices.Clone(in.buf)
	}
	out, in.out = in.out, nil
	return out, err
}

// parse takes steps until buf is used up, or holds only an incomplete piece.
func (in *Inspector) parse() error {
	for len(in.buf) > 0 {
		if in.skippable > 0 {
			in.pos = int(min(in.skippable, int64(len(in.buf))))
			in.Skipped(int64(in.pos))
			in.release()
			continue
		}
		switch err := in.step(); {
		case errors.Is(err, errNeedMore) && len(in.buf) > maxHead:
			return errTooLong
		case errors.Is(err, errNeedMore):
			return nil
		case err != nil:
			return err
		case in.pos > maxHead:
			return errTooLong
		}
	}
	return nil
}

// Skippable says how many of the next bytes need not be fed: a body, or all that
// remains. Report those sent that way to Skipped.
func (in *Inspector) Skippable() int64 { return in.skippable }

// Skipped notes that n of the Skippable bytes have gone by.
func (in *Inspector) Skipped(n int64) { in.skippable -= n }

// CanFlush reports that bytes are held only because they might be the start of
// TLS or HTTP. If the client pauses or ends there, Flush them.
func (in *Inspector) CanFlush() bool { return in.sniffing && in.sent < len(in.buf) }

// Flush returns the bytes that are held until the protocol is known. They are
// still judged with what follows, and no server acts on them alone.
func (in *Inspector) Flush() []byte {
	if !in.CanFlush() {
		return nil
	}
	return in.takeUnsent()
}

// takeUnsent returns what is held, for sending before it has been parsed.
func (in *Inspector) takeUnsent() []byte {
	unsent := in.buf[in.sent:]
	in.sent = len(in.buf)
	return unsent
}

// release lets the parsed bytes go on.
func (in *Inspector) release() {
	if in.sent < in.pos {
		in.out = append(in.out, in.buf[in.sent:in.pos]...)
	}
	in.buf = in.buf[in.pos:]
	in.sent = max(in.sent-in.pos, 0)
	in.pos, in.searched = 0, 0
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

func (in *Inspector) startSniffing() { in.step, in.sniffing, in.lineStart = in.sniff, true, 0 }

// follow ends the sniffing, and goes on with a protocol's first step.
func (in *Inspector) follow(step func() error) { in.step, in.sniffing = step, false }

// passRest ends the sniffing of a protocol in which we know of no names.
func (in *Inspector) passRest() { in.skippable, in.sniffing = math.MaxInt64, false }
