package mcpserver

import (
	"context"
	"encoding/json"
	"slices"

	"lena-exec/internal/pipeline"
)

const (
	// firstRepeating is the protocol version from which there is no handshake, and a server sends
	// no request of its own: it answers a call with its question, and the client repeats the call.
	firstRepeating      = "2026-07-28"
	lastWithHandshake   = "2025-11-25"
	firstWithoutBatches = "2025-06-18"

	codeUnsupportedVersion = -32022
)

func supportedVersions() []string {
	return []string{firstRepeating, lastWithHandshake, firstWithoutBatches, "2025-03-26", "2024-11-05"}
}

type clientCapabilities struct {
	Elicitation *struct{ Form, URL *struct{} }
}

// request has the parameters of every method that the server knows.
type request struct {
	Meta struct {
		Version      string              `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities *clientCapabilities `json:"io.modelcontextprotocol/clientCapabilities"`
	} `json:"_meta"`

	// Of initialize. Other requests get the capabilities that apply to them.
	ProtocolVersion string
	Capabilities    *clientCapabilities

	// Of tools/call.
	Name           string
	Arguments      json.RawMessage
	RequestState   string
	InputResponses map[string]*userReply
}

func (r *request) repeatsCalls() bool { return r.Meta.Version >= firstRepeating }

// envelope is what every result has from firstRepeating on.
type envelope struct {
	ResultType string      `json:"resultType,omitempty"`
	Meta       *resultMeta `json:"_meta,omitempty"`
}

type resultMeta struct {
	Server         implementation  `json:"io.modelcontextprotocol/serverInfo"`
	SubscriptionID json.RawMessage `json:"io.modelcontextprotocol/subscriptionId,omitempty"`
}

type implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// offer is what the server says of itself, in either kind of greeting.
type offer struct {
	Capabilities struct {
		Tools struct{} `json:"tools"`
	} `json:"capabilities"`
	Instructions string `json:"instructions"`
}

// freshness tells a client not to keep a result.
type freshness struct {
	Milliseconds int    `json:"ttlMs"`
	Scope        string `json:"cacheScope"`
}

func notKept() freshness { return freshness{Scope: "public"} }

func (s *server) envelopeFor(r *request) envelope {
	if !r.repeatsCalls() {
		return envelope{}
	}
	return envelope{ResultType: "complete", Meta: &resultMeta{Server: s.self}}
}

// accept checks a request against the protocol's state, and chooses its work.
func (s *server) accept(m *message) work {
	r := &request{}
	if len(m.Params) > 0 && json.Unmarshal(m.Params, r) != nil {
		return immediately(refusal(codeInvalidParams, "the parameters do not have the protocol's types"))
	}
	switch {
	case r.repeatsCalls() && !slices.Contains(supportedVersions(), r.Meta.Version):
		return immediately(unsupportedVersion(r.Meta.Version))
	case r.repeatsCalls() && r.Meta.Capabilities == nil:
		return immediately(refusal(codeInvalidParams, "_meta lacks the client's capabilities"))
	case r.repeatsCalls():
		r.Capabilities = r.Meta.Capabilities
	case m.Method == "initialize":
		return immediately(s.initialize(r))
	case m.Method == "ping", m.Method == "logging/setLevel":
		return immediately(success(envelope{}))
	case m.Method == "server/discover":
		return immediately(refusal(codeNoSuchMethod, "this method needs protocol version "+firstRepeating))
	case s.greeting == nil:
		return immediately(refusal(codeInvalidRequest, "send initialize first"))
	default:
		r.Capabilities = s.greeting.Capabilities
	}
	return s.workFor(m, r)
}

func (s *server) workFor(m *message, r *request) work {
	switch m.Method {
	case "tools/call":
		if len(m.Params) == 0 {
			return immediately(refusal(codeInvalidParams, "name a tool"))
		}
		// An unlisted tool goes the same way, so that the attempt is logged.
		return func(ctx context.Context) message { return success(s.callAndAsk(ctx, r)) }
	case "tools/list":
		return immediately(s.listTools(r))
	case "server/discover":
		return immediately(s.discover(r))
	case "subscriptions/listen":
		return immediately(s.listen(m.ID))
	}
	// Some clients ask for these without looking at the capabilities.
	lists := map[string]string{
		"prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates",
	}
	if key, found := lists[m.Method]; found && !r.repeatsCalls() {
		return immediately(success(map[string][]string{key: {}}))
	}
	return immediately(refusal(codeNoSuchMethod, "this server has only tools"))
}

func unsupportedVersion(requested string) message {
	response := refusal(codeUnsupportedVersion, "unsupported protocol version")
	response.Error.Data = encode(struct {
		Supported []string `json:"supported"`
		Requested string   `json:"requested"`
	}{supportedVersions(), requested})
	return response
}

func (s *server) initialize(r *request) message {
	if s.greeting != nil {
		return refusal(codeInvalidRequest, "the session is initialized already")
	}
	agreed := r.ProtocolVersion
	if agreed >= firstRepeating || !slices.Contains(supportedVersions(), agreed) {
		agreed = lastWithHandshake
	}
	s.greeting, s.client.takesBatches = r, agreed < firstWithoutBatches
	return success(struct {
		offer
		Version string         `json:"protocolVersion"`
		Server  implementation `json:"serverInfo"`
	}{offer{Instructions: instructions}, agreed, s.self})
}

func (s *server) discover(r *request) message {
	return success(struct {
		envelope
		freshness
		offer
		Versions []string `json:"supportedVersions"`
	}{s.envelopeFor(r), notKept(), offer{Instructions: instructions}, supportedVersions()})
}

func (s *server) listTools(r *request) message {
	listed := []tool{}
	for _, name := range slices.Sorted(slices.Values(pipeline.Callable(s.session.Policy))) {
		listed = append(listed, describe(s.session.Policy, name))
	}
	return success(struct {
		envelope
		freshness
		Tools []tool `json:"tools"`
	}{s.envelopeFor(r), notKept(), listed})
}

// listen grants a subscription to nothing, and ends it: the list of tools never changes.
func (s *server) listen(id json.RawMessage) message {
	meta := &resultMeta{Server: s.self, SubscriptionID: id}
	s.client.send(message{Method: "notifications/subscriptions/acknowledged", Params: encode(struct {
		envelope
		Granted struct{} `json:"notifications"`
	}{envelope: envelope{Meta: meta}})})
	return success(envelope{ResultType: "complete", Meta: meta})
}
