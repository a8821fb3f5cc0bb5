package mcpserver

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"lena-exec/audit"
	"lena-exec/internal/gate"
)

const (
	// maxQuestions is how many one call may put to the user. Clients repeat a call only so often.
	maxQuestions = 6
	// firstRepeating is the protocol version from which a server sends no request of its
	// own, but answers a call with its question, and the client then repeats the call.
	firstRepeating = "2026-07-28"
)

// runningCall is a call whose command can raise questions on its way: about a host,
// a protected file, or a program that a script starts. It may outlive the request.
type runningCall struct {
	listener string // marks its questions
	watching io.Closer
	tickets  *gate.Tickets
	cancel   context.CancelFunc
	asked    []string
	lateYes  bool // the command had ended, or given up, before a yes

	ended  chan struct{}
	result *mcp.CallToolResult // once it has ended
}

// start runs work in the background, while the gate takes the client's user to be watching.
func (s *server) start(work func(ctx context.Context, listener string) *mcp.CallToolResult) (*runningCall, error) {
	stateDir, listener := s.session.Policy.StateDir, audit.NewID()
	watching, err := gate.Watch(stateDir, listener)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(s.serving)
	call := &runningCall{
		listener: listener, watching: watching, tickets: gate.NewTickets(stateDir),
		cancel: cancel, ended: make(chan struct{}),
	}
	s.calls.Go(func() {
		defer close(call.ended)
		defer cancel()
		call.result = work(ctx, listener)
		_ = watching.Close() // a background job has nobody to ask
	})
	return call, nil
}

// follow puts the call's questions to the user until it has ended.
func (s *server) follow(ctx context.Context, request *mcp.CallToolRequest, call *runningCall) *mcp.CallToolResult {
	defer context.AfterFunc(ctx, call.cancel)()
	for {
		select {
		case <-call.ended:
		case <-time.After(gate.PollInterval):
		}
		hadEnded := call.hasEnded()
		ticket, found := call.nextQuestion()
		switch {
		case hadEnded && (!found || ctx.Err() != nil):
			return call.finalResult()
		case !found || ctx.Err() != nil:
		case repeatsCalls(request):
			s.parked.Store(ticket.ID, call)
			time.AfterFunc(time.Until(ticket.Expires), func() { s.parked.CompareAndDelete(ticket.ID, call) })
			return questionResult(ticket)
		default:
			reply, _ := request.Session.Elicit(ctx, elicitation(ticket)) // no reply is no yes
			s.settle(call, ticket.ID, reply)
		}
	}
}

// resume takes the answer that a repeated call brings, if it is about a call that was already running.
func (s *server) resume(request *mcp.CallToolRequest) (*runningCall, bool) {
	parked, found := s.parked.LoadAndDelete(request.Params.RequestState)
	if !found {
		return nil, false
	}
	call := parked.(*runningCall)
	s.settle(call, request.Params.RequestState, replyIn(request))
	return call, true
}

func (s *server) settle(call *runningCall, id string, reply *mcp.ElicitResult) {
	ended := call.hasEnded()
	yes, _ := s.record(id, reply) // it fails if someone has answered elsewhere, and that answer stands
	call.lateYes = call.lateYes || (yes && ended)
	if len(call.asked) == maxQuestions {
		_ = call.watching.Close()
	}
}

func (c *runningCall) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *runningCall) nextQuestion() (gate.Ticket, bool) {
	waiting, _ := c.tickets.Waiting() // the command hears of that failure
	i := slices.IndexFunc(waiting, func(t gate.Ticket) bool {
		return t.Listener == c.listener && !slices.Contains(c.asked, t.ID)
	})
	if i < 0 || len(c.asked) == maxQuestions {
		return gate.Ticket{}, false
	}
	c.asked = append(c.asked, waiting[i].ID)
	return waiting[i], true
}

func (c *runningCall) finalResult() *mcp.CallToolResult {
	if c.lateYes {
		const note = "lena-exec: the user has since allowed what was denied; make the same call again"
		c.result.Content = append(c.result.Content, &mcp.TextContent{Text: note})
	}
	return c.result
}

func repeatsCalls(request *mcp.CallToolRequest) bool {
	agreed := request.Session.InitializeParams()
	return agreed == nil || agreed.ProtocolVersion >= firstRepeating
}
