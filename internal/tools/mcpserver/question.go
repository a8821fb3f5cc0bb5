package mcpserver

import (
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/rules"
)

const (
	questionKey = "approval"
	answerField = "approve"
	alwaysField = "always"
)

// canAsk reports whether a person is behind the client. Inside a sandbox the
// client may be the agent's own script, which would answer for itself.
func (s *server) canAsk(request *mcp.CallToolRequest) bool {
	client := request.ClientCapabilities()
	if s.session.Nested || client == nil || client.Elicitation == nil {
		return false
	}
	return client.Elicitation.Form != nil || client.Elicitation.URL == nil
}

// ask has the client put a filed question to its user and then repeat the
// call. The SDK does that for clients of older protocol versions.
func (s *server) ask(id string) *mcp.CallToolResult {
	ticket, err := gate.Lookup(s.session.Policy.StateDir, id)
	if err != nil {
		return failure(err)
	}
	s.asked.Store(id, struct{}{})
	return questionResult(ticket)
}

func questionResult(ticket gate.Ticket) *mcp.CallToolResult {
	questions := mcp.InputRequestMap{questionKey: elicitation(ticket)}
	return &mcp.CallToolResult{RequestState: ticket.ID, InputRequests: questions}
}

func elicitation(ticket gate.Ticket) *mcp.ElicitParams {
	fields := map[string]schema{answerField: {Type: "boolean", Description: "Allow it once."}}
	if ticket.Always != nil {
		fields[alwaysField] = schema{Type: "boolean", Description: "Allow it from now on, in this workspace."}
	}
	return &mcp.ElicitParams{
		Mode:    "form",
		Message: "Let the agent do this?\n\n" + ticket.Shown(),
		// A field that must be set: some unattended clients accept an empty form.
		RequestedSchema: schema{Type: "object", Required: []string{answerField}, Properties: fields},
	}
}

func replyIn(request *mcp.CallToolRequest) *mcp.ElicitResult {
	reply, _ := request.Params.InputResponses[questionKey].(*mcp.ElicitResult)
	return reply
}

// record logs the user's reply, which may be nil, and puts it into effect.
func (s *server) record(id string, reply *mcp.ElicitResult) (yes bool, _ error) {
	answer := audit.Refused
	switch yes = reply != nil && reply.Action == "accept" && reply.Content[answerField] == true; {
	case reply == nil || reply.Action == "cancel":
		answer = audit.Unanswered
	case yes && reply.Content[alwaysField] == true:
		answer = audit.Granted
	case yes:
		answer = audit.Approved
	}
	log, err := s.session.Log()
	if err == nil {
		err = gate.Answer(s.session.Policy.StateDir, log, id, answer, "mcp")
	}
	return yes && err == nil, err
}

// takeAnswer records the answer that comes with a repeated call. It returns nil
// if the call goes on, which the approval then covers only if it is the same call.
func (s *server) takeAnswer(request *mcp.CallToolRequest) *mcp.CallToolResult {
	// A client may answer only what this server has asked it.
	id := request.Params.RequestState
	if _, asked := s.asked.LoadAndDelete(id); !asked {
		return failure(gate.ErrUnknown)
	}
	yes, err := s.record(id, replyIn(request))
	if errors.Is(err, gate.ErrUnknown) {
		return nil // it was answered elsewhere, and the gate knows how
	} else if err != nil {
		return failure(err)
	}
	if !yes {
		const message = "lena-exec: denied: the user did not approve this call\n  carry on without it"
		return report{Decision: rules.Deny, Message: message}.result(true)
	}
	return nil
}
