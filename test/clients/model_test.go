//go:build clients

package clients

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// object is a JSON object that the mock sends.
type object = map[string]any

// toolCall is one step of the model's script.
type toolCall struct {
	name string
	args object
	text string // in place of args, for a tool that takes free text
	// fromLastResult finds the file_path argument in what the previous call returned.
	fromLastResult *regexp.Regexp
}

// model makes its calls one after another, whatever comes back, in the
// streaming API of whichever client asks.
type model struct {
	url   string
	calls []toolCall

	mu      sync.Mutex
	results []string // what the client reported for each call
	heard   strings.Builder
}

func newModel(t *testing.T, calls []toolCall) *model {
	m := &model{calls: calls}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// request holds the parts of all four APIs that carry tool results.
type request struct {
	Tools    []json.RawMessage
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
	Input    []struct{ Output json.RawMessage }
	Contents []struct {
		Parts []struct{ FunctionResponse json.RawMessage }
	}
}

func (r request) results() (all []string) {
	add := func(result json.RawMessage) {
		if result != nil {
			all = append(all, string(result))
		}
	}
	for _, message := range r.Messages {
		var blocks []struct{ Content json.RawMessage }
		if message.Role == "tool" {
			add(message.Content)
		} else if json.Unmarshal(message.Content, &blocks) == nil {
			for _, block := range blocks {
				add(block.Content)
			}
		}
	}
	for _, item := range r.Input {
		add(item.Output)
	}
	for _, content := range r.Contents {
		for _, part := range content.Parts {
			add(part.FunctionResponse)
		}
	}
	return all
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req request
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &req) != nil {
		http.NotFound(w, r)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard.Write(body)
	var next *toolCall
	// A request without tools is a side errand, such as finding a title.
	if len(req.Tools) > 0 {
		m.results = req.results()
		if len(m.results) < len(m.calls) {
			if next = &m.calls[len(m.results)]; next.fromLastResult != nil {
				next.args["file_path"] = next.fromLastResult.FindString(m.results[len(m.results)-1])
			}
		}
	}
	id := fmt.Sprint("call", len(m.results))
	var events []object
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		events = messagesEvents(id, next)
	case strings.HasSuffix(path, "/responses"):
		events = responsesEvents(id, next)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		events = geminiEvents(next)
	case strings.HasSuffix(path, "/chat/completions"):
		events = chatEvents(id, next)
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func encode(value object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func messagesEvents(id string, call *toolCall) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "done"}, "end_turn"
	if call != nil {
		block = object{"type": "tool_use", "id": id, "name": call.name, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(call.args)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": "m" + id, "role": "assistant", "model": "mock", "content": []object{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responsesEvents(id string, call *toolCall) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "done"}}}
	if call != nil && call.text != "" {
		item = object{"type": "custom_tool_call", "call_id": id, "name": call.name, "input": call.text}
	} else if call != nil {
		item = object{"type": "function_call", "call_id": id, "name": call.name, "arguments": encode(call.args)}
	}
	return []object{
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "r" + id}},
	}
}

func geminiEvents(call *toolCall) []object {
	part := object{"text": "done"}
	if call != nil {
		part = object{"functionCall": object{"name": call.name, "args": call.args}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}

func chatEvents(id string, call *toolCall) []object {
	delta, stop := object{"content": "done"}, "stop"
	if call != nil {
		function := object{"name": call.name, "arguments": encode(call.args)}
		delta, stop = object{"tool_calls": []object{{"index": 0, "id": id, "type": "function", "function": function}}}, "tool_calls"
	}
	return []object{{"choices": []object{{"index": 0, "delta": delta, "finish_reason": stop}}}}
}
