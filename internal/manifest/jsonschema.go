package manifest

import (
	"encoding/json"
)

// jsonSchema is the part of JSON Schema (draft 7) that the manifest needs.
type jsonSchema struct {
	Schema      string                 `json:"$schema,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        []string               `json:"type,omitempty"`
	Enum        []json.RawMessage      `json:"enum,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Required    []string               `json:"required,omitempty"`
	Additional  json.RawMessage        `json:"additionalProperties,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	AnyOf       []*jsonSchema          `json:"anyOf,omitempty"`
}

// JSONSchema describes the manifest's shape, for editors.
func JSONSchema() []byte {
	schema := root.schema()
	schema.Schema, schema.Title = "http://json-schema.org/draft-07/schema#", "lena-exec manifest"
	text, _ := json.MarshalIndent(schema, "", "  ") // these types always encode
	return append(text, '\n')
}

func (f *field) schema() *jsonSchema {
	schema := f.plainSchema()
	switch {
	case f.short != "":
		schema = &jsonSchema{AnyOf: []*jsonSchema{schema, f.child(f.short).schema()}}
	case f.entry == ruleField:
		named := ruleField.plainSchema()
		named.Properties["name"], named.Required = &jsonSchema{Type: []string{"string"}}, []string{"name"}
		schema = &jsonSchema{AnyOf: []*jsonSchema{schema, {Type: []string{"array"}, Items: named}}}
	case f.layering != single:
		if takesHTTPRules(f) {
			rule := httpRuleField.schema()
			rule.Required = []string{"host"}
			schema = &jsonSchema{AnyOf: []*jsonSchema{schema, rule}}
		}
		schema = &jsonSchema{Type: []string{"array", "null"}, Items: schema}
		if f.kind == path {
			schema.Type = append(schema.Type, "string")
		}
	}
	schema.Description = f.doc
	return schema
}

func (f *field) plainSchema() *jsonSchema {
	of := func(types ...string) *jsonSchema { return &jsonSchema{Type: types} }
	switch f.kind {
	case section:
		schema := of("object", "null")
		schema.Properties, schema.Additional = map[string]*jsonSchema{}, json.RawMessage("false")
		for _, child := range f.fields {
			schema.Properties[child.name] = child.schema()
		}
		return schema
	case collection:
		schema := of("object", "null")
		schema.Additional, _ = json.Marshal(f.entry.schema()) // these types always encode
		return schema
	case choice:
		schema := &jsonSchema{}
		for _, choice := range f.choices {
			schema.Enum = append(schema.Enum, json.RawMessage(`"`+choice+`"`))
		}
		return schema
	case permission:
		return &jsonSchema{Enum: []json.RawMessage{[]byte("true"), []byte("false"), []byte(`"ask"`)}}
	case boolean:
		return of("boolean")
	case count:
		return of("integer", "string")
	case size, duration:
		return of("number", "string")
	case text, pattern:
		return of("string", "number", "boolean")
	}
	return of("string")
}
