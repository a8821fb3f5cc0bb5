package terminate

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"net/http"
	"strings"
)

// isGRPC also knows gRPC-Web and Connect, whose streams have the same messages.
func isGRPC(header http.Header) bool {
	kind := strings.ToLower(header.Get("Content-Type"))
	return (strings.HasPrefix(kind, "application/grpc") && !strings.HasPrefix(kind, "application/grpc-web-text")) ||
		strings.HasPrefix(kind, "application/connect+")
}

// messages scrubs a gRPC stream. Each message may be compressed by itself, and
// no end of one may be held back, since the server may be waiting for an answer.
func (s scrubber) messages(response *http.Response) io.Reader {
	forgetLength(response)
	from := response.Body
	return &pieceReader{next: func() ([]byte, error) { return s.nextMessage(from) }}
}

// nextMessage returns one with its prefix of flags and length, scrubbed and not compressed.
func (s scrubber) nextMessage(from io.Reader) ([]byte, error) {
	const prefixSize, compressedBit = 5, 1
	var message bytes.Buffer
	if n, err := io.CopyN(&message, from, prefixSize); n == 0 {
		return nil, err
	} else if err != nil {
		return nil, errBadMessage
	}
	flags, size := message.Bytes()[0], int64(binary.BigEndian.Uint32(message.Bytes()[1:]))
	sent := &io.LimitedReader{R: from, N: size}
	plain := io.Reader(sent)
	if flags&compressedBit != 0 {
		var err error
		if plain, err = gzip.NewReader(sent); err != nil {
			return nil, errBadMessage
		}
	}
	size, err := io.Copy(&message, io.LimitReader(plain, maxMessage+1))
	if err != nil || size > maxMessage || sent.N > 0 {
		return nil, errBadMessage
	}
	data := message.Bytes()
	data[0] = flags &^ compressedBit
	binary.BigEndian.PutUint32(data[1:], uint32(size))
	s.bytes(data[prefixSize:])
	return data, nil
}
