package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"lena-exec/rules"
)

// Client names an agent client, and so a protocol.
type Client string

// The clients. OpenCode has no hook protocol: its plugin speaks Gemini's.
const (
	Claude   Client = "claude"
	Codex    Client = "codex"
	Copilot  Client = "copilot"
	Gemini   Client = "gemini"
	OpenCode Client = "opencode"
)

// Clients lists the names that ParseClient takes.
func Clients() []string {
	return []string{string(Claude), string(Codex), string(Copilot), string(Gemini), string(OpenCode)}
}

// ParseClient checks a client's name.
func ParseClient(name string) (Client, error) {
	switch c := Client(name); c {
	case Claude, Codex, Copilot, Gemini, OpenCode:
		return c, nil
	}
	return "", fmt.Errorf("unknown client %q: name one of %s", name, strings.Join(Clients(), ", "))
}

// maxInput is the size in bytes of the largest call, with the content of a file to write.
const maxInput = 16 << 20

// fields is a JSON object. A struct would match keys whatever their case, and
// so judge "FILE_PATH" while the client opens "file_path".
type fields map[string]json.RawMessage

// text returns a string field, or "" if it is absent or no string.
func (f fields) text(key string) string {
	var value string
	_ = json.Unmarshal(f[key], &value)
	return value
}

// object returns an object field, or nil.
func (f fields) object(key string) fields {
	var value fields
	_ = json.Unmarshal(f[key], &value)
	return value
}

// required returns a string field that is not empty.
func (f fields) required(key string) (string, error) {
	if value := f.text(key); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("%s is missing, empty or not a string", key)
}

// optional returns a string field that may be absent.
func (f fields) optional(key string) (value string, err error) {
	if f[key] != nil && json.Unmarshal(f[key], &value) != nil {
		return "", fmt.Errorf("%s is not a string", key)
	}
	return value, nil
}

// list returns a field that holds one string, several or none.
func (f fields) list(key string) ([]string, error) {
	raw := f[key]
	if raw == nil || string(raw) == `""` {
		return nil, nil
	}
	if one := f.text(key); one != "" {
		return []string{one}, nil
	}
	var values []string
	if json.Unmarshal(raw, &values) != nil {
		return nil, fmt.Errorf("%s is neither a string nor a list of strings", key)
	}
	return values, nil
}

// with returns a copy in which one field is replaced. Gemini drops the fields
// that a rewrite leaves out.
func (f fields) with(key, value string) fields {
	changed := maps.Clone(f)
	changed[key], _ = json.Marshal(value) // a string always encodes
	return changed
}

// call is one use of a tool.
type call struct {
	tool, session, cwd string
	input              fields // the model's
	envelope           fields // the client's
}

func (c Client) read(in io.Reader) (call, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxInput+1))
	if err != nil {
		return call{}, err
	}
	if len(data) > maxInput {
		return call{}, fmt.Errorf("the call is larger than %d MiB", maxInput>>20)
	}
	var envelope fields
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &envelope); err != nil {
		return call{}, fmt.Errorf("the hook's input is no JSON object: %w", err)
	}
	if c == Copilot {
		envelope = fromCopilot(envelope)
	}
	parsed := call{session: envelope.text("session_id"), cwd: envelope.text("cwd"), envelope: envelope}
	if parsed.tool, err = envelope.required("tool_name"); err != nil {
		return parsed, err
	}
	if parsed.input = envelope.object("tool_input"); parsed.input == nil {
		return parsed, errors.New("tool_input is no JSON object")
	}
	return parsed, nil
}

// reason is the model's description of the call.
func (c call) reason() string {
	return cmp.Or(c.input.text("description"), c.input.text("justification"), c.input.text("instruction"),
		c.input.text("reason"))
}

type reply struct {
	Decision      rules.Decision `json:"decision,omitempty"`
	Reason        string         `json:"reason,omitempty"`
	SystemMessage string         `json:"systemMessage,omitempty"`
	Specific      *specificReply `json:"hookSpecificOutput,omitempty"`

	// Copilot's.
	Permission       rules.Decision `json:"permissionDecision,omitempty"`
	PermissionReason string         `json:"permissionDecisionReason,omitempty"`
	ModifiedArgs     fields         `json:"modifiedArgs,omitempty"`
}

type specificReply struct {
	Event        string         `json:"hookEventName"`
	Decision     rules.Decision `json:"permissionDecision,omitempty"`
	Reason       string         `json:"permissionDecisionReason,omitempty"`
	UpdatedInput fields         `json:"updatedInput,omitempty"`
	ToolInput    fields         `json:"tool_input,omitempty"`
}

func (c Client) write(out io.Writer, a answer) error {
	// Saying "allow" would skip the user's own prompt. But without it Codex
	// ignores a rewrite, and runs the model's command unconfined.
	if a.decision == rules.Allow && (c != Codex || a.input == nil) {
		a.decision = ""
	}
	var r reply
	switch {
	case a.decision == "" && a.input == nil:
		return nil
	case c == Claude || c == Codex:
		r.Specific = &specificReply{Event: "PreToolUse", Decision: a.decision, Reason: a.reason, UpdatedInput: a.input}
	case c == Copilot:
		r.Permission, r.PermissionReason, r.ModifiedArgs = a.decision, a.reason, a.input
	default:
		r.Decision, r.Reason = a.decision, a.reason
		if a.decision == rules.Ask {
			r.SystemMessage = a.reason
		}
		if a.input != nil {
			r.Specific = &specificReply{Event: "BeforeTool", ToolInput: a.input}
		}
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
