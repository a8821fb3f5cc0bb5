package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK ends the session, and every call under way, at the first line that it
// cannot decode. So such a line gets JSON-RPC's error here, and never reaches it.

func forgivingTransport(in io.Reader, out io.Writer) mcp.Transport {
	replies := &sharedWriter{out: out}
	reader, writer := io.Pipe()
	go func() {
		filter := lineFilter{in: bufio.NewReader(in), server: writer, client: replies}
		writer.CloseWithError(filter.run())
	}()
	return &mcp.IOTransport{Reader: reader, Writer: replies, MaxLineLength: -1}
}

// sharedWriter keeps whole the lines of the SDK and of the filter.
type sharedWriter struct {
	sync.Mutex
	out io.Writer
}

func (w *sharedWriter) Write(line []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	return w.out.Write(line)
}

func (w *sharedWriter) Close() error { return nil }

type lineFilter struct {
	in             *bufio.Reader
	server, client io.Writer
	takesBatches   bool // the client has asked for a version of the protocol that has them
}

func (f *lineFilter) run() error {
	for {
		line, readErr := f.readLine()
		if err := f.pass(line); err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readLine keeps little more than maxMessage bytes of a line.
func (f *lineFilter) readLine() (line []byte, err error) {
	for {
		piece, err := f.in.ReadSlice('\n')
		if len(line) <= maxMessage {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (f *lineFilter) pass(line []byte) error {
	if len(line) > maxMessage {
		return f.refuse(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is longer than %d bytes", maxMessage))
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	switch {
	case len(line) == 0:
		return nil
	case !json.Valid(line):
		return f.refuse(jsonrpc.CodeParseError, "the line is not JSON")
	case !f.isMessage(line) && !f.isBatch(line):
		return f.refuse(jsonrpc.CodeInvalidRequest, "the line is not a JSON-RPC 2.0 message")
	}
	_, err := f.server.Write(append(line, '\n'))
	return err
}

func (f *lineFilter) isMessage(text []byte) bool {
	const firstWithoutBatches = "2025-06-18"
	message, err := jsonrpc.DecodeMessage(text)
	if request, ok := message.(*jsonrpc.Request); ok && request.Method == "initialize" {
		var params struct{ ProtocolVersion string }
		f.takesBatches = json.Unmarshal(request.Params, &params) == nil && params.ProtocolVersion < firstWithoutBatches
	}
	return err == nil
}

func (f *lineFilter) isBatch(text []byte) bool {
	var batch []json.RawMessage
	if !f.takesBatches || json.Unmarshal(text, &batch) != nil {
		return false
	}
	for _, message := range batch {
		if !f.isMessage(message) {
			return false
		}
	}
	return len(batch) > 0
}

func (f *lineFilter) refuse(code int, why string) error {
	_, err := fmt.Fprintf(f.client, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`+"\n", code, why)
	return err
}
