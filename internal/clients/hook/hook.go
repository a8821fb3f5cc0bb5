// Package hook answers an agent client that asks, before each tool call,
// whether the call may go ahead.
//
// A hook judges names. The client opens the file afterwards, outside the
// sandbox, so a command left running can swap a path in between.
package hook

import (
	"errors"
	"fmt"
	"io"
	"time"

	"lena-exec/internal/pipeline"
	"lena-exec/rules"
)

// Patience is how long a verdict may take. A client that tires of waiting,
// after a minute at the soonest, goes ahead.
const Patience = 20 * time.Second

// Setup is the operator's side of a hook.
type Setup struct {
	Session *pipeline.Session
	// Wired says that the client's shell is lena-exec already.
	Wired bool
	// Wrap returns the argv that runs a command otherwise, but for the final -c COMMAND.
	Wrap func(runID, reason string) []string
}

// answer is the verdict on one call. Allow leaves it to the client's own permissions.
type answer struct {
	decision rules.Decision
	reason   string
	input    fields // if not nil, what the tool gets instead of the model's input
}

// Serve reads one call and writes the answer. Clients take a hook that fails
// or hangs as consent, so an error, a panic and a timeout are each a deny.
func Serve(c Client, in io.Reader, out io.Writer, patience time.Duration, setup func() (Setup, error)) error {
	answers := make(chan answer, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				answers <- failure(fmt.Errorf("internal error: %v", cause))
			}
		}()
		a, err := consider(c, in, setup)
		if err != nil {
			a = failure(err)
		}
		answers <- a
	}()
	select {
	case a := <-answers:
		return c.write(out, a)
	case <-time.After(patience):
		return c.write(out, failure(fmt.Errorf("no verdict within %v", patience)))
	}
}

func consider(c Client, in io.Reader, setup func() (Setup, error)) (answer, error) {
	call, readErr := c.read(in)
	s, err := setup()
	if err != nil {
		return answer{}, errors.Join(readErr, err)
	}
	j := judge{Setup: s, client: c, call: call}
	if readErr != nil {
		return j.refuse(readErr)
	}
	return j.decide()
}

func failure(err error) answer {
	const format = "lena-exec: denied: the call could not be judged: %v\n" +
		"ask the operator to fix this; `lena-exec doctor` may help"
	return answer{decision: rules.Deny, reason: fmt.Sprintf(format, err)}
}
