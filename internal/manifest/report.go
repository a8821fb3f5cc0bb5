package manifest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"lena-exec/audit"
	"lena-exec/workspace"
)

// Report is the effective policy for people and scripts to read.
type Report struct {
	Name      string            `json:"name"`
	Digest    string            `json:"digest"`
	Manifest  string            `json:"manifest,omitempty"`
	Workspace string            `json:"workspace"`
	AuditLog  string            `json:"audit_log"`
	Required  string            `json:"required,omitempty"`
	Notices   []string          `json:"notices,omitempty"`
	Settings  []reportedSetting `json:"settings"`
	Derived   []derived         `json:"derived"`
}

type reportedSetting struct {
	Key    string          `json:"key"`
	Origin string          `json:"origin"`
	Values []reportedValue `json:"values"`

	Setting `json:"-"`
}

type reportedValue struct {
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

// derived is a part of the policy that no key sets.
type derived struct {
	What  string   `json:"what"`
	Paths []string `json:"paths"`
}

// Report passes each value through redact, since ${VAR} may have brought in a credential.
func (p *Policy) Report(redact func(string) string) Report {
	r := Report{Name: redact(p.Name), Digest: p.Digest, Manifest: p.File, Workspace: p.Paths.Root, AuditLog: p.Audit.Path}
	r.Required, r.Notices = p.Required.File, p.Notices
	for _, s := range p.Settings {
		reported := reportedSetting{Key: s.Name(), Origin: s.Origin.String(), Values: []reportedValue{}, Setting: s}
		for _, v := range s.Values {
			reported.Values = append(reported.Values, reportedValue{redact(v.Text), v.Origin.String()})
		}
		r.Settings = append(r.Settings, reported)
	}
	var secret, byContent, protected []string
	for _, file := range workspace.SecretFiles {
		if !file.ByContent() {
			secret = append(secret, file.Glob)
		} else if !slices.Contains(byContent, file.Glob) {
			byContent = append(byContent, file.Glob)
		}
	}
	for _, file := range workspace.ProtectedFiles {
		protected = append(protected, file.Glob)
	}
	r.Derived = []derived{
		{"readable: the manifest and flags", slices.Concat(p.Paths.Read.Within, p.Paths.Read.Granted)},
		{"writable: the manifest and flags", slices.Concat(p.Paths.Write.Within, p.Paths.Write.Granted)},
		{"readable by processes: system directories", p.Paths.System},
		{"readable by processes: toolchains found on this machine", p.Paths.Toolchains},
		{"temp directories: a command's own entries only", p.Paths.Temp},
		{"private caches", p.Paths.Private},
		{"never read or changed: secret files, built in", secret},
		{"never read or changed if they hold a key or a credential, built in", byContent},
		{"never read or changed: lena-exec's state, caches and log", p.Paths.Sealed},
		{"never changed: protected files, built in", protected},
		{"never changed: lena-exec and its manifests", p.Paths.OwnFiles},
	}
	return r
}

// JSON is the report for scripts.
func (r Report) JSON() []byte {
	text, _ := json.MarshalIndent(r, "", "  ") // these types always encode
	return append(text, '\n')
}

// YAML is the report as a manifest that needs no extends, with each value's origin in a comment.
func (r Report) YAML() ([]byte, error) {
	var out bytes.Buffer
	comment := func(text string) {
		out.WriteString("# " + audit.Printable(strings.ReplaceAll(text, "\n", `\n`)) + "\n")
	}
	comment("workspace: " + r.Workspace)
	comment("audit log: " + r.AuditLog)
	comment("digest:    " + r.Digest)
	if r.Required != "" {
		comment("required:  " + r.Required)
	}
	for _, notice := range r.Notices {
		comment("note:      " + notice)
	}
	top := &yaml.Node{Kind: yaml.MappingNode}
	if !slices.ContainsFunc(r.Settings, func(s reportedSetting) bool { return s.Key == "default" }) {
		*descend(top, []string{"default"}) = yaml.Node{Kind: yaml.ScalarNode, Value: "deny", LineComment: "implied"}
	}
	for _, s := range r.Settings {
		if s.Key == "extends" {
			comment("extends:   " + s.Values[0].Value + " (" + s.Origin + ")")
		} else {
			s.fill(descend(top, s.Setting.Key))
		}
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(top); err != nil {
		return nil, err
	}
	for _, d := range r.Derived {
		out.WriteString("\n")
		comment(d.What)
		line := " "
		for _, path := range d.Paths {
			if len(line) > 1 && len(line)+len(path) > 96 {
				comment(line)
				line = " "
			}
			if strings.Contains(path, " ") {
				path = strconv.Quote(path)
			}
			line += " " + path
		}
		if len(d.Paths) == 0 {
			line += " (nothing)"
		}
		comment(line)
	}
	return out.Bytes(), nil
}

// descend returns the node under key, and makes the mappings on the way.
func descend(n *yaml.Node, key []string) *yaml.Node {
	for _, name := range key {
		i := 0
		for i < len(n.Content) && n.Content[i].Value != name {
			i += 2
		}
		if i == len(n.Content) {
			n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, &yaml.Node{Kind: yaml.MappingNode})
		}
		n = n.Content[i+1]
	}
	return n
}

func (s reportedSetting) fill(n *yaml.Node) {
	f := s.field()
	var items []*yaml.Node
	for _, v := range s.Values {
		item := &yaml.Node{
			Kind:        yaml.ScalarNode,
			Value:       strings.ReplaceAll(v.Value, "${", "$${"),
			LineComment: audit.Printable(v.Origin),
		}
		if f.kind != boolean && f.kind != permission && f.kind != count {
			item.Tag = "!!str"
		}
		if strings.Contains(v.Value, "\n") {
			item.Style = yaml.DoubleQuotedStyle
		}
		items = append(items, item)
	}
	switch {
	case f.layering != single:
		*n = yaml.Node{Kind: yaml.SequenceNode, Content: items}
		if items == nil {
			n.Style, n.LineComment = yaml.FlowStyle, audit.Printable(s.Origin)
		}
	case items != nil:
		*n = *items[0]
	}
}
