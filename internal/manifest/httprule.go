package manifest

import (
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"lena-exec/internal/egress"
)

// httpRuleField is an item of network.allow that is written as a mapping. It is
// flattened to one text, as egress.Rule.Entry spells it.
var httpRuleField = &field{kind: section, doc: "A host, narrowed to some HTTP requests.", fields: []*field{
	{name: "host", kind: hostEntry, doc: "A name or *.example.com, with optional ports.", mistaken: []string{"hosts"}},
	{name: "methods", kind: text, layering: replaces, doc: "The methods allowed.", mistaken: []string{"method"}},
	{name: "paths", kind: text, layering: replaces, doc: "Globs of the paths allowed.", mistaken: []string{"path"}},
	{
		name:     "push",
		kind:     text,
		layering: replaces,
		doc:      "The git refs that may be pushed; after a colon, those that may be deleted.",
		mistaken: []string{"refs", "branches"},
	},
	{
		name:     "download_only",
		kind:     boolean,
		doc:      "Allow only GET, HEAD, git fetch and npm audit.",
		mistaken: []string{"read_only", "download-only"},
	},
}}

func takesHTTPRules(f *field) bool { return f.kind == hostEntry && (f.name == "allow" || f.same != "") }

// httpRule flattens a mapping in the list under key.
func (p *parser) httpRule(n *yaml.Node, key []string) (Value, error) {
	outer := p.settings
	p.settings = nil
	err := p.mapping(n.Content, httpRuleField, key, p.at(n))
	own := p.settings
	p.settings = outer
	if err != nil {
		return Value{}, err
	}
	var host string
	var rule egress.Rule
	for _, s := range own {
		items := append([]string{}, s.texts()...)
		if slices.ContainsFunc(items, func(item string) bool { return strings.ContainsFunc(item, unicode.IsSpace) }) {
			return Value{}, s.Origin.fault(s.Name(), " cannot hold a space; give each item apart, and write %20 in a path")
		}
		switch s.Key[len(key)] {
		case "host":
			host = s.text()
		case "methods":
			rule.Methods = items
		case "paths":
			rule.Paths = items
		case "push":
			rule.Push = items
		case "download_only":
			rule.DownloadOnly = s.text() == "true"
		}
	}
	if host == "" {
		return Value{}, p.at(n).fault("a rule in ", label(key), ` needs a host; add "host: api.example.com"`)
	}
	return Value{rule.Entry(host), p.at(n)}, nil
}
