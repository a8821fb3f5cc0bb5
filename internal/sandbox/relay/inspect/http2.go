package inspect

import (
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/net/http2/hpack"
)

// From RFC 9113.
const (
	frameHeader = 9 // length (3), type, flags, stream (4)

	frameHeaders      = 1
	framePushPromise  = 5
	frameContinuation = 9

	flagEndHeaders = 0x04
	flagPadded     = 0x08
	flagPriority   = 0x20

	initialTableSize = 4096
)

const errBadFrame = UnreadableError("a malformed HTTP/2 frame")

// http2State follows HTTP/2 without TLS, as gRPC uses it inside clusters.
type http2State struct {
	decoder *hpack.Decoder
	refusal error // the judge's, since the decoder's callback cannot fail
}

// http2Preface consumes what follows the "PRI" line.
func (in *Inspector) http2Preface() error {
	const preface = "\r\nSM\r\n\r\n"
	rest := in.buf[in.pos:]
	if len(rest) < len(preface) {
		return errNeedMore
	}
	if string(rest[:len(preface)]) != preface {
		return errBadFrame
	}
	state := &http2State{}
	state.decoder = hpack.NewDecoder(initialTableSize, func(field hpack.HeaderField) {
		namesHost := field.Name == ":authority" || strings.EqualFold(field.Name, "host")
		if namesHost && state.refusal == nil {
			state.refusal = in.judge(kindHost, field.Value)
		}
	})
	state.decoder.SetAllowedMaxDynamicTableSize(maxHead)
	state.decoder.SetMaxStringLength(maxHead)
	in.http2, in.step = state, in.http2Frame
	in.pos += len(preface)
	in.release()
	return nil
}

// http2Frame holds the frames of a header block until its last has been judged,
// and passes all other frames unread.
func (in *Inspector) http2Frame() error {
	const streamID = 4
	var length uint32
	var kind, flags uint8
	frame := cryptobyte.String(in.buf[in.pos:])
	hasHeader := frame.ReadUint24(&length) && frame.ReadUint8(&kind) && frame.ReadUint8(&flags) && frame.Skip(streamID)
	switch insideBlock := in.pos > 0; {
	case !hasHeader:
		return errNeedMore
	case insideBlock != (kind == frameContinuation):
		return errBadFrame
	case kind == framePushPromise: // no client may send one, and its headers would go unjudged
		return errBadFrame
	case !insideBlock && kind != frameHeaders:
		in.skippable = frameHeader + int64(length)
		return nil
	case len(frame) < int(length):
		return errNeedMore
	}
	in.pos += frameHeader + int(length)
	fragment, wellFormed := frame[:length], true
	if kind == frameHeaders {
		fragment, wellFormed = headerFragment(fragment, flags)
	}
	if !wellFormed {
		return errBadFrame
	}
	return in.decodeHeaders(fragment, flags&flagEndHeaders != 0)
}

// headerFragment takes the padding and the priority off a HEADERS frame.
func headerFragment(payload cryptobyte.String, flags uint8) (fragment cryptobyte.String, wellFormed bool) {
	const priority = 5
	var padding uint8
	if flags&flagPadded != 0 && !payload.ReadUint8(&padding) {
		return nil, false
	}
	if flags&flagPriority != 0 && !payload.Skip(priority) {
		return nil, false
	}
	if int(padding) > len(payload) {
		return nil, false
	}
	return payload[:len(payload)-int(padding)], true
}

func (in *Inspector) decodeHeaders(fragment []byte, last bool) error {
	_, err := in.http2.decoder.Write(fragment)
	if err == nil && last {
		err = in.http2.decoder.Close()
	}
	switch {
	case in.http2.refusal != nil:
		return in.http2.refusal
	case err != nil:
		return errBadFrame
	case last:
		in.release()
	}
	return nil
}
