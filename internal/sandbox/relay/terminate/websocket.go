package terminate

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
)

// maxMessage bounds a message of a WebSocket or of gRPC, which is scrubbed whole.
const maxMessage = 64 << 20

var errBadMessage = errors.New("a message is malformed, or over 64 MiB")

func isWebSocket(header http.Header) bool {
	return strings.EqualFold(header.Get("Upgrade"), "websocket")
}

func (x *exchange) scrubWebSocket(response *http.Response) error {
	stream, isStream := response.Body.(io.ReadWriteCloser)
	if !isStream || !isWebSocket(response.Header) || response.Header.Get("Sec-WebSocket-Extensions") != "" {
		return unreadable("switches to something other than a plain WebSocket")
	}
	response.Status = "101 Switching Protocols" // the server's own words would be passed on
	frames := &frameReader{from: bufio.NewReader(stream), scrubber: x.scrubber}
	response.Body = struct {
		io.Reader
		io.WriteCloser
	}{&pieceReader{next: frames.next}, stream}
	return nil
}

// pieceReader makes a stream of pieces.
type pieceReader struct {
	next  func() ([]byte, error)
	piece []byte
}

func (r *pieceReader) Read(p []byte) (n int, err error) {
	if len(r.piece) == 0 {
		r.piece, err = r.next()
	}
	n = copy(p, r.piece)
	r.piece = r.piece[n:]
	return n, err
}

// The first two bytes of a frame (RFC 6455, 5.2).
const (
	finalBit, extensionBits, controlBit, opcodeBits = 0x80, 0x70, 0x08, 0x0f
	maskBit, length16, length64                     = 0x80, 126, 127
)

// frameReader reads a server's frames. It joins a message's fragments, since a value may span them.
type frameReader struct {
	from     io.Reader
	scrubber scrubber
	opcode   byte // of the message that is under way, if any
	message  bytes.Buffer
}

// next returns a scrubbed frame: a whole message, or a control frame, which may come in the middle of one.
func (f *frameReader) next() ([]byte, error) {
	for {
		first, size, err := f.readHead()
		if err != nil {
			return nil, err
		}
		opcode, payload := first&opcodeBits, &f.message
		if opcode&controlBit != 0 {
			payload = new(bytes.Buffer)
		} else if (opcode == 0) == (f.opcode == 0) { // only a continuation has no opcode
			return nil, errBadMessage
		} else {
			f.opcode |= opcode
			opcode = f.opcode
		}
		if size > uint64(maxMessage-payload.Len()) {
			return nil, errBadMessage
		}
		if _, err := io.CopyN(payload, f.from, int64(size)); err != nil {
			return nil, io.ErrUnexpectedEOF
		}
		if first&finalBit == 0 {
			continue
		}
		f.scrubber.bytes(payload.Bytes())
		frame := appendFrame(nil, finalBit|opcode, payload.Bytes())
		if payload == &f.message {
			f.opcode, f.message = 0, bytes.Buffer{}
		}
		return frame, nil
	}
}

// readHead refuses a compressed or masked frame, in which a value would not show.
func (f *frameReader) readHead() (first byte, size uint64, err error) {
	var head [2]byte
	if _, err := io.ReadFull(f.from, head[:]); err != nil {
		return 0, 0, err
	}
	var long [8]byte
	switch {
	case head[0]&extensionBits != 0 || head[1]&maskBit != 0:
		err = errBadMessage
	case head[1] == length16:
		_, err = io.ReadFull(f.from, long[6:])
	case head[1] == length64:
		_, err = io.ReadFull(f.from, long[:])
	default:
		long[7] = head[1]
	}
	return head[0], binary.BigEndian.Uint64(long[:]), err
}

func appendFrame(out []byte, first byte, payload []byte) []byte {
	switch size := len(payload); {
	case size < length16:
		out = append(out, first, byte(size))
	case size <= math.MaxUint16:
		out = binary.BigEndian.AppendUint16(append(out, first, length16), uint16(size))
	default:
		out = binary.BigEndian.AppendUint64(append(out, first, length64), uint64(size))
	}
	return append(out, payload...)
}
