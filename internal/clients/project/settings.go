package project

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// Settings is an object in a settings file. Unlike a struct's, its keys match in one letter case only.
type Settings map[string]json.RawMessage

// Object returns a member that is an object, or nil.
func (s Settings) Object(key string) (object Settings) {
	_ = json.Unmarshal(s[key], &object)
	return object
}

// Strings returns a member that is a string or a list of them, or nil.
func (s Settings) Strings(key string) (list []string) {
	if one := s.Text(key); one != "" {
		return []string{one}
	}
	if json.Unmarshal(s[key], &list) != nil {
		return nil
	}
	return list
}

// Text returns a member that is a string, or "".
func (s Settings) Text(key string) (text string) {
	_ = json.Unmarshal(s[key], &text)
	return text
}

// UsersSettings reads a file that the agent cannot change. One that does not load has no settings.
func UsersSettings(path string) Settings {
	content, _ := os.ReadFile(path)
	settings, _ := ParseJSON(decode(content))
	return settings
}

// ParseJSON also takes comments, and a text that is empty.
func ParseJSON(text string) (settings Settings, err error) {
	if strings.TrimSpace(text) == "" {
		return Settings{}, nil
	}
	plain, err := hujson.Standardize([]byte(text))
	if err == nil {
		err = json.Unmarshal(plain, &settings)
	}
	return settings, err
}

func parseTOML(text string) (Settings, error) {
	var table map[string]any // the library's only type for a table of unknown keys
	if err := toml.Unmarshal([]byte(text), &table); err != nil {
		return nil, err
	}
	asJSON, err := json.Marshal(table)
	if err != nil {
		return nil, err
	}
	return ParseJSON(string(asJSON))
}

// Harmless lists the settings that are kept, by their keys joined with dots, each with a test of its value.
type Harmless map[string]func(value json.RawMessage) bool

// Settings returns the harmless part of one of the workspace's settings files,
// by keys joined with dots. LeftOut names the rest.
func (p *Project) Settings(name string, harmless Harmless) Settings {
	path, kept := filepath.Join(p.Paths.Root(), name), Settings{}
	text, _ := p.read(path)
	parse := ParseJSON
	if filepath.Ext(name) == ".toml" {
		parse = parseTOML
	}
	all, err := parse(text)
	if err != nil {
		p.leaveOut(path, fmt.Errorf("it does not parse: %w", err))
	} else if dropped := harmless.sift("", all, kept); len(dropped) > 0 {
		p.leaveOut(path, fmt.Errorf("the settings %s", strings.Join(dropped, ", ")))
	}
	return kept
}

func (h Harmless) sift(prefix string, all, kept Settings) (dropped []string) {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		name := prefix + key
		isBelow := func(listed string) bool { return strings.HasPrefix(listed, name+".") }
		switch isHarmless := h[name]; {
		case key == "$schema":
		case isHarmless != nil && isHarmless(all[key]):
			kept[name] = all[key]
		case all.Object(key) != nil && slices.ContainsFunc(slices.Collect(maps.Keys(h)), isBelow):
			dropped = append(dropped, h.sift(name+".", all.Object(key), kept)...)
		default:
			dropped = append(dropped, name)
		}
	}
	return dropped
}

// IsSwitch is true of true and false.
func IsSwitch(value json.RawMessage) bool { return string(value) == "true" || string(value) == "false" }

// IsText is true of any string.
func IsText(value json.RawMessage) bool { return value[0] == '"' }

// IsList is true of a list of strings.
func IsList(value json.RawMessage) bool {
	var list []string
	return value[0] == '[' && json.Unmarshal(value, &list) == nil
}

// IsName is true of a string such as a model's name. It holds nothing that a client expands, as in {file:.env}.
func IsName(value json.RawMessage) bool {
	const maxName = 200
	name := Settings{"": value}.Text("")
	isOdd := func(r rune) bool { return r < ' ' || strings.ContainsRune("{}$`\\\"'", r) }
	return name != "" && len(name) <= maxName && name[0] != '-' && !strings.ContainsFunc(name, isOdd)
}

// OneOf makes a test for one of these strings.
func OneOf(choices ...string) func(json.RawMessage) bool {
	return func(value json.RawMessage) bool { return slices.Contains(choices, Settings{"": value}.Text("")) }
}
