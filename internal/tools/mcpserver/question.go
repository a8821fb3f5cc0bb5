package mcpserver

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/rules"
)

const (
	questionKey = "approval"
	answerField = "approve"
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
	return &mcp.CallToolResult{
		RequestState: id,
		InputRequests: mcp.InputRequestMap{questionKey: &mcp.ElicitParams{
			Mode:    "form",
			Message: "Let the agent run this, once?\n\n" + ticket.Text(),
			// A field that must be set: some unattended clients accept an empty form.
			RequestedSchema: schema{Type: "object", Required: []string{answerField}, Properties: map[string]schema{
				answerField: {Type: "boolean", Description: "Run it once."},
			}},
		}},
	}
}

// takeAnswer records the answer that comes with a repeated call. It returns nil
// if the call goes on, which the approval then covers only if it is the same call.
func (s *server) takeAnswer(request *mcp.CallToolRequest) *mcp.CallToolResult {
	// A client may answer only what this server has asked it.
	id := request.Params.RequestState
	if _, asked := s.asked.LoadAndDelete(id); !asked {
		return failure(gate.ErrUnknown)
	}
	answer := audit.Unanswered
	if reply, ok := request.Params.InputResponses[questionKey].(*mcp.ElicitResult); ok && reply.Action != "cancel" {
		answer = audit.Refused
		if reply.Action == "accept" && reply.Content[answerField] == true {
			answer = audit.Approved
		}
	}
	log, err := s.session.Log()
	if err == nil {
		err = gate.Answer(s.session.Policy.StateDir, log, id, answer, "mcp")
	}
	if err != nil {
		return failure(err)
	}
	if answer != audit.Approved {
		const message = "lena-exec: denied: the user did not approve this call\n  carry on without it"
		return report{Decision: rules.Deny, Message: message}.result(true)
	}
	return nil
}
