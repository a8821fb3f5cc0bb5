package egress

import "encoding/binary"

const (
	recordHeader       = 5
	recordChangeCipher = 20
	recordHandshake    = 22
	typeClientHello    = 1
	extensionName      = 0

	errBadHello = UnreadableError("a malformed TLS hello")
)

type tlsState struct {
	hello  []byte // a ClientHello so far, which may span records
	judged bool
}

// startsTLS is wider than the standard, as servers are: some take any low
// record version, or let an alert come before the hello.
func startsTLS(b []byte) (is, known bool) {
	switch {
	case b[0] < recordChangeCipher || b[0] > recordHandshake || (len(b) > 1 && b[1] >= 16):
		return false, true
	case len(b) <= recordHeader:
		return false, false
	}
	return (b[1] == 3 && 1 <= b[2] && b[2] <= 4) || (b[0] == recordHandshake && b[recordHeader] == typeClientHello), true
}

// tlsRecord follows the handshake until it is encrypted, since a client that is
// asked to retry sends a second hello, which could name another server.
func (in *Inspector) tlsRecord() error {
	rest := in.buf[in.pos:]
	if len(rest) < recordHeader {
		return errNeedMore
	}
	between := in.tls.judged && in.tls.hello == nil
	if between && (rest[0] < recordChangeCipher || rest[0] > recordHandshake) {
		return in.passRest()
	}
	end := recordHeader + int(binary.BigEndian.Uint16(rest[3:]))
	if len(rest) < end {
		return errNeedMore
	}
	body := rest[recordHeader:end]
	in.pos += end
	if between && (rest[0] != recordHandshake || !startsHello(body)) {
		in.release()
		return nil
	}
	if rest[0] != recordHandshake || len(body) == 0 {
		return errBadHello
	}
	in.tls.hello = append(in.tls.hello, body...)
	message := cursor{data: in.tls.hello[1:]}
	hello := message.vector(3)
	switch {
	case in.tls.hello[0] != typeClientHello || len(message.data) > 0:
		return errBadHello
	case message.short:
		return nil
	}
	if err := in.judgeHello(hello); err != nil {
		return err
	}
	in.tls = tlsState{judged: true}
	in.release()
	return nil
}

// startsHello tells a hello from TLS 1.2's encrypted Finished, which looks
// random, by its type, its length's top byte and its version.
func startsHello(body []byte) bool {
	return len(body) > 0 && body[0] == typeClientHello && (len(body) < 5 || (body[1] == 0 && body[4] == 3))
}

// judgeHello judges every name: servers differ in which of several they use.
func (in *Inspector) judgeHello(hello cursor) error {
	hello.take(2 + 32) // version, random
	hello.vector(1)    // session
	hello.vector(2)    // cipher suites
	hello.vector(1)    // compression
	var extensions cursor
	if len(hello.data) > 0 {
		extensions = hello.vector(2)
	}
	for len(extensions.data) > 0 {
		kind, body := extensions.number(2), extensions.vector(2)
		if kind != extensionName {
			continue
		}
		for names := body.vector(2); len(names.data) > 0 || names.short; {
			names.take(1)
			name := names.vector(2)
			if names.short || len(body.data) > 0 {
				return errBadHello
			}
			if err := in.judge("TLS server name", string(name.data)); err != nil {
				return err
			}
		}
	}
	if hello.short || extensions.short || len(hello.data) > 0 {
		return errBadHello
	}
	return nil
}

// cursor reads TLS's length-prefixed fields. Reading past its end empties it.
type cursor struct {
	data  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n > len(c.data) {
		c.data, c.short = nil, true
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) number(size int) (n int) {
	for _, b := range c.take(size) {
		n = n<<8 | int(b)
	}
	return n
}

func (c *cursor) vector(lengthSize int) cursor {
	data := c.take(c.number(lengthSize))
	return cursor{data, c.short}
}
