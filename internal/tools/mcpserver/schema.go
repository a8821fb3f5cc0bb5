package mcpserver

import (
	"maps"
	"slices"
	"strings"

	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/rules"
)

// schema is the part of JSON Schema that every model's API takes.
type schema struct {
	Type                 string            `json:"type"`
	Description          string            `json:"description,omitempty"`
	Enum                 []string          `json:"enum,omitempty"`
	Pattern              string            `json:"pattern,omitempty"`
	MaxLength            int               `json:"maxLength,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
	Required             []string          `json:"required,omitempty"`
	AdditionalProperties *bool             `json:"additionalProperties,omitempty"`
}

type tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  schema          `json:"inputSchema"`
	OutputSchema schema          `json:"outputSchema"`
	Annotations  map[string]bool `json:"annotations,omitempty"`
}

// describe tells the model a tool's constraints. The schema only informs: it is
// the pipeline that enforces them, so that a bad call is logged like any other.
func describe(policy *manifest.Policy, name string) tool {
	signature := pipeline.SignatureOf(policy, name)
	input := schema{Type: "object", AdditionalProperties: new(false), Properties: map[string]schema{
		pipeline.ArgReason: {Type: "string", Description: "Why you make this call, in one sentence. It is logged."},
	}}
	for _, arg := range slices.Sorted(maps.Keys(signature.Args)) {
		input.Properties[arg] = argumentSchema(signature.Args[arg])
		if !signature.Args[arg].Optional {
			input.Required = append(input.Required, arg)
		}
	}
	description := signature.Description
	if !pipeline.Runs(policy, name) {
		description += " This call is only checked against the policy: it runs nothing."
	}
	if policy.ToolDecision(name) == rules.Ask {
		description += " A person must approve each call."
	}
	described := tool{
		Name:         name,
		Description:  strings.TrimSpace(description),
		InputSchema:  input,
		OutputSchema: resultSchema(),
	}
	if name == manifest.ReadFile {
		described.Annotations = map[string]bool{"readOnlyHint": true, "openWorldHint": false}
	}
	return described
}

func argumentSchema(c manifest.Constraint) schema {
	s := schema{Type: "string", Description: c.Description, Enum: c.OneOf, MaxLength: c.MaxLength}
	if c.HasEquals {
		s.Enum = []string{c.Equals}
	}
	if isPortable(c.Pattern) {
		s.Pattern = "^(?:" + c.Pattern + ")$"
	} else if c.Pattern != "" {
		s.Description += " Must match the RE2 expression " + c.Pattern + "."
	}
	if c.Within != nil {
		s.Description += " Must be inside " + strings.Join(c.Within, " or ") + "."
	}
	if c.DenyGlobs != nil {
		s.Description += " Must not match " + strings.Join(c.DenyGlobs, ", ") + "."
	}
	s.Description = strings.TrimSpace(s.Description)
	return s
}

// isPortable reports whether a pattern keeps clear of the syntax that
// JavaScript, whose dialect JSON Schema uses, would reject or misread.
func isPortable(pattern string) bool {
	pattern = strings.ReplaceAll(pattern, "(?:", "(")
	for _, escaped := range strings.Split(pattern, `\`)[1:] {
		if escaped == "" || !strings.Contains(`dDsSwWbBnrt^$.*+?()[]{}|/`, escaped[:1]) {
			return false
		}
	}
	return pattern != "" && !strings.Contains(pattern, "(?") && !strings.Contains(pattern, "[:")
}

func resultSchema() schema {
	return schema{Type: "object", Required: []string{"decision"}, Properties: map[string]schema{
		"id":        {Type: "string", Description: "The invocation, as the audit log names it."},
		"decision":  {Type: "string", Enum: []string{string(rules.Allow), string(rules.Deny), string(rules.Ask)}},
		"rule":      {Type: "string", Description: "The rule that refused the call."},
		"message":   {Type: "string", Description: "What lena-exec has to say."},
		"exit_code": {Type: "integer", Description: "Absent if nothing ran."},
		"stdout":    {Type: "string", Description: "Untrusted text, inside a fence."},
		"stderr":    {Type: "string", Description: "Untrusted text, inside a fence."},
		"truncated": {Type: "boolean", Description: "Part of the output was left out."},
	}}
}
