// Package tools is the entry for calls of the manifest's tools, from `lena-exec
// call` and the MCP server. It hands each to the pipeline, and collects its output.
package tools

import (
	"context"
	"errors"
	"maps"
	"os"
	"time"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/sandbox/proc"
)

// Call is one call of a tool. Build it with Add.
type Call struct {
	Entry, Tool string
	// DefaultTimeout applies if neither the manifest nor the operator set one.
	DefaultTimeout time.Duration
	Listener       string // see pipeline.Request

	args      map[string]string
	malformed *pipeline.Mistake
}

// Add gives the call an argument, or its reason.
func (c *Call) Add(name, value string) {
	if _, repeated := c.args[name]; repeated {
		// Whether the first or the last counts differs from program to program.
		c.Reject("the argument "+pipeline.Excerpt(name)+" is given twice", "give it once")
	}
	if c.args == nil {
		c.args = map[string]string{}
	}
	c.args[name] = value
}

// Reject marks a call whose arguments make no sense. The pipeline then refuses and logs it.
func (c *Call) Reject(what, hint string) {
	if c.malformed == nil {
		c.malformed = &pipeline.Mistake{What: what, Hint: hint}
	}
}

func (c *Call) request() pipeline.Request {
	if c.Tool == "" { // to the pipeline, that would be a free-form command
		c.Tool = "unknown"
		c.Reject("the call names no tool", "give the name of one of the manifest's tools")
	}
	args := maps.Clone(c.args)
	delete(args, pipeline.ArgReason)
	return pipeline.Request{
		Entry:          c.Entry,
		Tool:           c.Tool,
		Args:           args,
		Reason:         c.args[pipeline.ArgReason],
		Malformed:      c.malformed,
		DefaultTimeout: c.DefaultTimeout,
		Listener:       c.Listener,
	}
}

// Outcome is what came of a call. A refusal's message is in Stderr.
type Outcome struct {
	pipeline.Result
	Stdout, Stderr Text
}

// Run has a call judged, logged, and run in a sandbox if it is allowed.
func Run(ctx context.Context, s *pipeline.Session, call Call) (Outcome, error) {
	request := call.request()
	if call.Tool == manifest.WriteFile {
		fd, err := proc.MemoryFile([]byte(call.args[pipeline.ArgContent]))
		if err != nil {
			return Outcome{}, err
		}
		request.Stdio[0] = os.NewFile(uintptr(fd), "content")
		defer request.Stdio[0].Close()
	}
	var recorder audit.OutputRecorder
	stdout, err := newCapture(&recorder)
	if err != nil {
		return Outcome{}, err
	}
	stderr, err := newCapture(&recorder)
	if err != nil {
		return Outcome{}, errors.Join(err, stdout.input.Close())
	}
	request.Stdio[1], request.Stdio[2] = stdout.input, stderr.input
	request.Output = func() audit.Output {
		stdout.flush()
		stderr.flush()
		return recorder.Output()
	}
	result := s.Run(ctx, request)
	return Outcome{result, stdout.finish(s.Redactor()), stderr.finish(s.Redactor())}, nil
}
