package wiring

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"lena-exec/internal/clients/hook"
)

const indent = "  "

// settings is a JSON file that keeps its order, layout and comments.
type settings struct{ root hujson.Value }

// editSettings plans to change a JSON file.
func (j *job) editSettings(path string, change func(*settings) error) error {
	return j.edit(path, func(before []byte) ([]byte, error) {
		blank := len(bytes.TrimSpace(before)) == 0
		if blank && j.undo {
			return before, nil
		} else if blank {
			before = []byte("{}\n")
		}
		root, err := hujson.Parse(before)
		if err != nil {
			return nil, fmt.Errorf("not valid JSON: %w", err)
		}
		if _, ok := root.Value.(*hujson.Object); !ok {
			return nil, errors.New("not a JSON object")
		}
		if !root.IsStandard() && j.Client != hook.Gemini {
			j.Notes = append(j.Notes, "The client ignores "+path+" while it has comments or trailing commas. "+
				"Until they are gone, only a client that `lena-exec start` starts is guarded.")
		}
		s := &settings{root}
		err = change(s)
		return s.root.Pack(), err
	})
}

// member returns the index of an object's last member of that name, which is
// the one that a client heeds, or -1.
func member(object *hujson.Object, name string) int {
	for i, m := range slices.Backward(object.Members) {
		if m.Name.Value.(hujson.Literal).String() == name {
			return i
		}
	}
	return -1
}

// find returns the value at a path of keys, or nil.
func (s *settings) find(keys ...string) *hujson.Value {
	value := &s.root
	for _, key := range keys {
		object, ok := value.Value.(*hujson.Object)
		if !ok || member(object, key) < 0 {
			return nil
		}
		value = &object.Members[member(object, key)].Value
	}
	return value
}

// literal returns a string's content or another literal's spelling, or "".
func (s *settings) literal(keys ...string) string {
	if value := s.find(keys...); value != nil {
		if literal, ok := value.Value.(hujson.Literal); ok {
			return literal.String()
		}
	}
	return ""
}

// encode spells a value as it should look so many levels deep.
func encode[T string | hookGroup](value T, depth int) hujson.ValueTrimmed {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(strings.Repeat(indent, depth), indent)
	_ = encoder.Encode(value) // these types always encode, and to JSON that parses
	parsed, _ := hujson.Parse(text.Bytes())
	return parsed.Value
}

func newline(depth int) hujson.Extra { return hujson.Extra("\n" + strings.Repeat(indent, depth)) }

// ensure returns the value at keys, first making it and the objects above it if need be.
func (s *settings) ensure(initial hujson.ValueTrimmed, keys ...string) (*hujson.Value, error) {
	if value := s.find(keys...); value != nil {
		return value, nil
	}
	above := keys[:len(keys)-1]
	parent, err := s.ensure(&hujson.Object{AfterExtra: newline(len(above))}, above...)
	if err != nil {
		return nil, err
	}
	object, ok := parent.Value.(*hujson.Object)
	if !ok {
		return nil, fmt.Errorf("%s is not an object", strings.Join(above, "."))
	}
	if len(object.Members) == 0 && len(object.AfterExtra) == 0 {
		object.AfterExtra = newline(len(above))
	}
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: newline(len(keys)), Value: hujson.String(keys[len(above)])},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: initial},
	})
	return s.find(keys...), nil
}

func (s *settings) set(text string, keys ...string) error {
	value, err := s.ensure(encode(text, 0), keys...)
	if err == nil {
		value.Value = encode(text, 0)
	}
	return err
}

// remove deletes the value at keys, and each object above that is then empty.
func (s *settings) remove(keys ...string) {
	above := keys[:len(keys)-1]
	object := s.find(above...).Value.(*hujson.Object)
	i := member(object, keys[len(above)])
	object.Members = slices.Delete(object.Members, i, i+1)
	if i == len(object.Members) && i > 0 {
		object.Members[i-1].Value.AfterExtra = nil // or it would gain a trailing comma
	}
	if len(object.Members) == 0 && len(bytes.TrimSpace(object.AfterExtra)) == 0 {
		if object.AfterExtra = nil; len(above) > 0 {
			s.remove(above...)
		}
	}
}

// hookGroup is an entry of a client's list of hooks for one event.
type hookGroup struct {
	Matcher string        `json:"matcher"`
	Hooks   []hookHandler `json:"hooks"`
}

type hookHandler struct {
	Name    string   `json:"name,omitempty"`
	Type    string   `json:"type"`
	Command string   `json:"command"`
	Args    []string `json:"args,omitempty"`
}

// putHook replaces our group for an event, or adds it, or when undoing removes
// it. It returns the group's place in the list, or -1 if there was none to remove.
func (j *job) putHook(s *settings, event string, group hookGroup) (int, error) {
	if j.undo && s.find("hooks", event) == nil {
		return -1, nil
	}
	value, err := s.ensure(&hujson.Array{AfterExtra: newline(2)}, "hooks", event)
	if err != nil {
		return -1, err
	}
	list, ok := value.Value.(*hujson.Array)
	if !ok {
		return -1, fmt.Errorf("hooks.%s is not a list", event)
	}
	i := slices.IndexFunc(list.Elements, func(v hujson.Value) bool { return bytes.Contains(v.Pack(), []byte(hookFailed)) })
	if i >= 0 && list.Elements[i].Find("/hooks/1") != nil {
		return -1, fmt.Errorf("another hook shares lena-exec's entry in hooks.%s; give it an entry of its own", event)
	}
	switch {
	case j.undo && i < 0:
	case j.undo && len(list.Elements) == 1:
		s.remove("hooks", event)
	case j.undo && i == len(list.Elements)-1:
		list.Elements = list.Elements[:i]
		list.Elements[i-1].AfterExtra = nil
	case j.undo:
		// Codex trusts a hook by its place in the list, so later ones must not move up.
		list.Elements[i].Value = encode(hookGroup{Hooks: []hookHandler{}}, 3)
	case i < 0:
		i = len(list.Elements)
		list.Elements = append(list.Elements, hujson.Value{BeforeExtra: newline(3), Value: encode(group, 3)})
	default:
		list.Elements[i].Value = encode(group, 3)
	}
	return i, nil
}
