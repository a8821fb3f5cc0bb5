package egress

import (
	"strings"

	"golang.org/x/net/http2/hpack"
)

const (
	frameHeader       = 9
	frameHeaders      = 1
	framePushPromise  = 5
	frameContinuation = 9
	flagEndHeaders    = 0x04
	flagPadded        = 0x08
	flagPriority      = 0x20

	errBadFrame = UnreadableError("a malformed HTTP/2 frame")
)

// http2State follows HTTP/2 without TLS, as gRPC uses it inside clusters.
type http2State struct {
	decoder *hpack.Decoder
	refusal error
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
	state.decoder = hpack.NewDecoder(4096, func(field hpack.HeaderField) {
		if state.refusal == nil && (field.Name == ":authority" || strings.EqualFold(field.Name, "host")) {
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

func (in *Inspector) http2Frame() error {
	frame := cursor{data: in.buf[in.pos:]}
	length, kind, flags, _ := frame.number(3), frame.number(1), frame.number(1), frame.take(4)
	switch inBlock := in.pos > 0; {
	case frame.short:
		return errNeedMore
	case inBlock != (kind == frameContinuation) || kind == framePushPromise:
		return errBadFrame
	case !inBlock && kind != frameHeaders:
		in.unseen = int64(frameHeader + length)
		return nil
	case len(frame.data) < length:
		return errNeedMore
	}
	in.pos += frameHeader + length
	block, padding := cursor{data: frame.take(length)}, 0
	if kind == frameHeaders && flags&flagPadded != 0 {
		padding = block.number(1)
	}
	if kind == frameHeaders && flags&flagPriority != 0 {
		block.take(5)
	}
	if block.short || padding > len(block.data) {
		return errBadFrame
	}
	_, err := in.http2.decoder.Write(block.data[:len(block.data)-padding])
	switch last := flags&flagEndHeaders != 0; {
	case in.http2.refusal != nil:
		return in.http2.refusal
	case err != nil || (last && in.http2.decoder.Close() != nil):
		return errBadFrame
	case last:
		in.release()
	}
	return nil
}
