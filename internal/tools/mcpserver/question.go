package mcpserver

import (
	"context"
	"encoding/json"
	"errors"

	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/rules"
)

const (
	questionKey = "approval"
	answerField = "approve"
	alwaysField = "always"

	methodElicit = "elicitation/create"
)

type question struct {
	Method string `json:"method"`
	Params *form  `json:"params"`
}

type form struct {
	Mode            string `json:"mode"`
	Message         string `json:"message"`
	RequestedSchema schema `json:"requestedSchema"`
}

type userReply struct {
	Action  string
	Content map[string]json.RawMessage
}

func (r *userReply) isSet(field string) bool { return string(r.Content[field]) == "true" }

// canAsk reports whether a person is behind the client. Inside a sandbox the
// client may be the agent's own script, which would answer for itself.
func (s *server) canAsk(request *request) bool {
	client := request.Capabilities
	if s.session.Nested || client == nil || client.Elicitation == nil {
		return false
	}
	return client.Elicitation.Form != nil || client.Elicitation.URL == nil
}

// ask has the client put a filed question to its user and then repeat the call.
func (s *server) ask(id string) *callResult {
	ticket, err := gate.Lookup(s.session.Policy.StateDir, id)
	if err != nil {
		return failure(err)
	}
	s.asked.Store(id, struct{}{})
	return questionResult(ticket)
}

func questionResult(ticket gate.Ticket) *callResult {
	questions := map[string]question{questionKey: {methodElicit, elicitation(ticket)}}
	return &callResult{RequestState: ticket.ID, InputRequests: questions}
}

func elicitation(ticket gate.Ticket) *form {
	fields := map[string]schema{answerField: {Type: "boolean", Description: "Allow it once."}}
	if ticket.Always != nil {
		fields[alwaysField] = schema{Type: "boolean", Description: "Allow it from now on, in this workspace."}
	}
	return &form{
		Mode:    "form",
		Message: "Let the agent do this?\n\n" + ticket.Shown(),
		// A field that must be set: some unattended clients accept an empty form.
		RequestedSchema: schema{Type: "object", Required: []string{answerField}, Properties: fields},
	}
}

// elicit asks a client that takes requests. No reply, or a garbled one, is nil, which is no yes.
func (s *server) elicit(ctx context.Context, asked *form) (reply *userReply) {
	if json.Unmarshal(s.client.request(ctx, methodElicit, encode(asked)), &reply) != nil {
		return nil
	}
	return reply
}

// record logs the user's reply, which may be nil, and puts it into effect.
func (s *server) record(id string, reply *userReply) (yes bool, _ error) {
	answer := audit.Refused
	switch yes = reply != nil && reply.Action == "accept" && reply.isSet(answerField); {
	case reply == nil || reply.Action == "cancel":
		answer = audit.Unanswered
	case yes && reply.isSet(alwaysField):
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
func (s *server) takeAnswer(request *request) *callResult {
	// A client may answer only what this server has asked it.
	id := request.RequestState
	if _, asked := s.asked.LoadAndDelete(id); !asked {
		return failure(gate.ErrUnknown)
	}
	yes, err := s.record(id, request.InputResponses[questionKey])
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
