package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
)

// This file is JSON-RPC 2.0, one message to a line. The official SDK is only the tests'
// client: linked in, its initialisers would slow down the start of every command.

// JSON-RPC's error codes.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
	codeNoSuchMethod   = -32601
	codeInvalidParams  = -32602
)

// message is a request, a notification (which has no id) or a response (no method).
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (m *message) hasID() bool { return len(m.ID) > 0 && string(m.ID) != "null" }

func (m *message) isValid() bool {
	hasBadID := m.hasID() && !bytes.ContainsAny(m.ID[:1], `"-0123456789`)
	isResponse := m.Error != nil || (m.hasID() && m.Result != nil)
	return m.Version == "2.0" && !hasBadID && (m.Method != "" || isResponse)
}

// encode is for this package's own types, which cannot fail.
func encode[T any](value T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes())
}

func success[T any](result T) message { return message{Result: encode(result)} }

func refusal(code int, why string) message {
	return message{Error: &rpcError{Code: code, Message: why}}
}

// work makes the response to one request. Its context ends if the client cancels or leaves.
type work func(context.Context) message

// connection is the link to one client.
type connection struct {
	// accept sees the requests one at a time, in order. What it returns may take long.
	accept       func(*message) work
	takesBatches bool // the protocol's version has them; only accept sets it

	writing sync.Mutex
	out     io.Writer

	working sync.WaitGroup
	cancels sync.Map // by id, a pointer to the CancelFunc of each request under way
	awaited sync.Map // by id, a channel for the response to each of the server's requests
	lastID  atomic.Int64
}

// serve returns when the client has left or ctx has ended, and all work with it.
func (c *connection) serve(ctx context.Context, in io.Reader) error {
	defer c.working.Wait()
	ctx, leave := context.WithCancelCause(ctx)
	lines := make(chan []byte)
	go func() {
		for reader := bufio.NewReader(in); ctx.Err() == nil; {
			line, err := readLine(reader)
			select {
			case lines <- line:
			case <-ctx.Done():
			}
			if err != nil {
				leave(err)
			}
		}
	}()
	for {
		select {
		case line := <-lines:
			c.take(ctx, line)
		case <-ctx.Done():
			if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}
	}
}

// readLine keeps little more than maxMessage bytes of a line.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for {
		piece, err := in.ReadSlice('\n')
		if len(line) <= maxMessage {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// take starts what a line asks for. A bad one gets an error, and the session goes on.
func (c *connection) take(ctx context.Context, line []byte) {
	if len(line) > maxMessage {
		c.refuseLine(codeInvalidRequest, fmt.Sprintf("the message is longer than %d bytes", maxMessage))
		return
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) == 0 {
		return
	}
	isBatch := c.takesBatches && line[0] == '['
	messages, err := decode(line, isBatch)
	if _, isNotJSON := errors.AsType[*json.SyntaxError](err); isNotJSON {
		c.refuseLine(codeParseError, "the line is not JSON")
		return
	} else if err != nil {
		c.refuseLine(codeInvalidRequest, "the line is not a JSON-RPC 2.0 message")
		return
	}
	var pending []<-chan message
	for i := range messages {
		if m := &messages[i]; m.Method != "" && m.hasID() {
			pending = append(pending, c.begin(ctx, m))
		} else {
			c.notice(m)
		}
	}
	if len(pending) > 0 {
		c.working.Go(func() { c.respond(pending, isBatch) })
	}
}

var errNoMessage = errors.New("no JSON-RPC message")

func decode(line []byte, isBatch bool) (messages []message, err error) {
	if isBatch {
		err = json.Unmarshal(line, &messages)
	} else {
		messages = make([]message, 1)
		err = json.Unmarshal(line, &messages[0])
	}
	valid := len(messages) > 0
	for i := range messages {
		valid = valid && messages[i].isValid()
	}
	if err == nil && !valid {
		err = errNoMessage
	}
	return messages, err
}

// begin starts the work for a request.
func (c *connection) begin(ctx context.Context, request *message) <-chan message {
	ctx, cancel := context.WithCancel(ctx)
	do := immediately(refusal(codeInvalidRequest, "a request with this id is under way"))
	if _, taken := c.cancels.LoadOrStore(string(request.ID), &cancel); !taken {
		do = c.accept(request)
	}
	done := make(chan message, 1)
	go func() {
		defer cancel()
		response := do(ctx)
		response.Version, response.ID = "2.0", request.ID
		c.cancels.CompareAndDelete(string(request.ID), &cancel)
		done <- response
	}()
	return done
}

func immediately(response message) work { return func(context.Context) message { return response } }

func (c *connection) respond(pending []<-chan message, isBatch bool) {
	responses := make([]message, len(pending))
	for i, done := range pending {
		responses[i] = <-done
	}
	if isBatch {
		c.write(encode(responses))
	} else {
		c.write(encode(responses[0]))
	}
}

const methodCancelled = "notifications/cancelled"

type cancellation struct {
	RequestID json.RawMessage `json:"requestId"`
}

// notice takes a message that needs no response. Of notifications, only one matters.
func (c *connection) notice(m *message) {
	var cancelled cancellation
	switch {
	case m.Method == "":
		if waiting, found := c.awaited.LoadAndDelete(string(m.ID)); found {
			waiting.(chan json.RawMessage) <- m.Result
		}
	case m.Method == methodCancelled && json.Unmarshal(m.Params, &cancelled) == nil:
		if cancel, found := c.cancels.Load(string(cancelled.RequestID)); found {
			(*cancel.(*context.CancelFunc))()
		}
	}
}

// request asks the client. The result is empty if it fails, or ctx ends first.
func (c *connection) request(ctx context.Context, method string, params json.RawMessage) json.RawMessage {
	id, result := strconv.FormatInt(c.lastID.Add(1), 10), make(chan json.RawMessage, 1)
	c.awaited.Store(id, result)
	defer c.awaited.Delete(id)
	c.send(message{ID: json.RawMessage(id), Method: method, Params: params})
	select {
	case result := <-result:
		return result
	case <-ctx.Done():
		c.send(message{Method: methodCancelled, Params: encode(cancellation{json.RawMessage(id)})})
		return nil
	}
}

func (c *connection) refuseLine(code int, why string) {
	response := refusal(code, why)
	response.ID = json.RawMessage("null")
	c.send(response)
}

func (c *connection) send(m message) {
	m.Version = "2.0"
	c.write(encode(m))
}

func (c *connection) write(text []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, _ = c.out.Write(append(text, '\n')) // a client that has gone closes the input too
}
