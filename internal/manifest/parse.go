package manifest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Limits on one manifest. Aliases count each time that they are used.
const (
	maxFileSize = 1 << 20
	maxValues   = 50_000
	maxSettings = 2_000
	maxExpanded = 4 << 20
)

const emptyManifest = `the manifest is empty; start with "extends: dev" or "default: deny"`

// parser checks a YAML tree against the schema and flattens it.
type parser struct {
	source       string
	settings     settings
	nodes, bytes int
}

// parse checks the shape of a manifest. What its values mean is checked later,
// once their variables have been replaced.
func parse(source string, data []byte) (settings, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	p := parser{source: source}
	for seen := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(source, data, err)
		}
		top := document.Content[0]
		if isNull(top) {
			continue
		}
		if seen {
			return nil, p.at(top).fault("a second YAML document starts here; remove the --- above it")
		}
		seen = true
		if err := p.walk(top, root, nil, p.at(top)); err != nil {
			return nil, err
		}
	}
	// A file that was cut short must not pass for the default profile.
	if !slices.ContainsFunc(p.settings, func(s Setting) bool { return s.Key[0] != "agent" }) {
		return nil, Origin{source, 1}.fault(emptyManifest)
	}
	return p.settings, nil
}

func (p *parser) at(n *yaml.Node) Origin { return Origin{p.source, n.Line} }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// enter follows an alias and keeps count, so that aliases of aliases cannot blow up.
func (p *parser) enter(n *yaml.Node) (*yaml.Node, error) {
	origin := p.at(n)
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	p.nodes++
	p.bytes += len(n.Value)
	switch {
	case p.nodes > maxValues || p.bytes > maxExpanded || len(p.settings) > maxSettings:
		return nil, origin.fault("the manifest is too large; the limits are ", strconv.Itoa(maxSettings),
			" keys and ", strconv.Itoa(maxValues), " values")
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		return nil, origin.fault("YAML reads ", strconv.Quote(n.Tag), " as a tag; put the value in quotes")
	}
	return n, nil
}

// walk takes the node under key, which stands at origin.
func (p *parser) walk(n *yaml.Node, f *field, key []string, origin Origin) error {
	n, err := p.enter(n)
	switch {
	case err != nil:
		return err
	case f.kind != section && f.kind != collection:
		return p.leaf(n, f, key, origin)
	case isNull(n) || n.Kind == yaml.MappingNode:
		return p.mapping(n.Content, f, key, origin)
	case f.entry == ruleField && n.Kind == yaml.SequenceNode:
		return p.ruleList(n, f, key)
	case f.short != "" && (n.Kind == yaml.SequenceNode) == (f.child(f.short).layering != single):
		return p.leaf(n, f.child(f.short), append(key, f.short), origin)
	}
	return p.at(n).fault(label(key), " must be a mapping, not ", describe(n), "; write ", example(f))
}

func (p *parser) mapping(pairs []*yaml.Node, f *field, key []string, origin Origin) error {
	// These say something by being there: an empty tools allows none.
	isNamedEntry := f == toolField || f == argumentField || f == ruleField || f == credentialsField.entry
	if f.entry == toolField || isNamedEntry {
		p.settings = append(p.settings, Setting{Key: slices.Clone(key), Origin: origin})
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		name, origin := pair[0].Value, p.at(pair[0])
		if pair[0].Kind != yaml.ScalarNode {
			return origin.fault("a key in ", label(key), " must be a word, not ", describe(pair[0]), "; put the value in quotes")
		}
		if first, repeated := seen[name]; repeated {
			return origin.fault("repeated key ", strconv.Quote(name), " in ", label(key),
				"; merge it with the one on line ", strconv.Itoa(first))
		}
		seen[name] = origin.Line
		child := f.entry
		if f.kind == section {
			if child = f.child(name); child == nil {
				return origin.fault("unknown key ", strconv.Quote(name), " in ", label(key), "; ", keyAdvice(name, f))
			}
		} else if !isName(name) {
			return origin.fault(strconv.Quote(name), " cannot be a name in ", label(key),
				"; use up to 128 letters, digits, _, - and .")
		}
		childKey := append(slices.Clip(key), name)
		if child.same != "" {
			childKey = slices.Concat(key, strings.Split(child.same, "."))
		}
		if err := p.walk(pair[1], child, childKey, origin); err != nil {
			return err
		}
	}
	return nil
}

// ruleList takes rules that are written as a list, each with a name key.
func (p *parser) ruleList(list *yaml.Node, f *field, key []string) error {
	var pairs []*yaml.Node
	for _, item := range list.Content {
		item, err := p.enter(item)
		if err != nil {
			return err
		}
		var name *yaml.Node
		rest := &yaml.Node{Kind: yaml.MappingNode, Line: item.Line}
		if item.Kind == yaml.MappingNode {
			for pair := range slices.Chunk(item.Content, 2) {
				if pair[0].Value == "name" && name == nil {
					name = pair[1]
				} else {
					rest.Content = append(rest.Content, pair...)
				}
			}
		}
		if name == nil {
			return p.at(item).fault(`a rule in a list needs a name; add "name: my-rule"`)
		}
		pairs = append(pairs, name, rest)
	}
	return p.mapping(pairs, f, key, p.at(list))
}

func (p *parser) leaf(n *yaml.Node, f *field, key []string, origin Origin) error {
	s := Setting{Key: slices.Clone(key), Origin: origin}
	if first := p.settings.find(key...); first != nil {
		return origin.fault("repeated key ", s.Name(), ", in another spelling; merge it with the one on line ",
			strconv.Itoa(first.Origin.Line))
	}
	items := []*yaml.Node{n}
	switch {
	case f.layering != single && (n.Kind == yaml.SequenceNode || isNull(n)):
		items = n.Content
	case f.layering != single && f.kind != path:
		return p.at(n).fault(s.Name(), " must be a list, not ", describe(n), "; write ", example(f))
	}
	for _, item := range items {
		item, err := p.enter(item)
		if err != nil {
			return err
		}
		if item.Kind == yaml.MappingNode && takesHTTPRules(f) {
			rule, err := p.httpRule(item, key)
			if err != nil {
				return err
			}
			s.Values = append(s.Values, rule)
			continue
		}
		text, ok := scalar(item, f)
		if !ok {
			return p.at(item).fault(s.Name(), " cannot hold ", describe(item), "; ", valueAdvice(item, f))
		}
		if isPasted(text, f) {
			return p.at(item).fault(s.Name(), ": ", strconv.QuoteToASCII(text),
				" would match nothing; remove the curly quotes or the space around it")
		}
		s.Values = append(s.Values, Value{text, p.at(item)})
	}
	p.settings = append(p.settings, s)
	return nil
}

// scalar returns the value as it was written, so that 007 and 1.10 stay what they are.
func scalar(n *yaml.Node, f *field) (string, bool) {
	if n.Kind != yaml.ScalarNode || strings.Contains(n.Value, "\x00") {
		return "", false
	}
	isBool, lower := n.Tag == "!!bool", strings.ToLower(n.Value)
	switch f.kind {
	case boolean:
		return lower, isBool
	case permission:
		return lower, isBool || lower == "ask"
	case choice:
		return lower, slices.Contains(f.choices, lower)
	case path:
		return n.Value, n.Tag == "!!str" || n.Value == "~"
	case hostEntry, variable, glob:
		return n.Value, !isBool && !isNull(n)
	default:
		return n.Value, !isNull(n)
	}
}

// isPasted finds what a word processor does to a deny list: YAML takes curly
// quotes and no-break spaces for part of the value.
func isPasted(value string, f *field) bool {
	isPattern := f.kind == glob || f.kind == variable || f == ruleField.child("program") || f == ruleField.child("args")
	return isPattern && strings.Trim(value, " \u00a0\u200b“”‘’") != value
}

func isName(name string) bool {
	return name != "" && len(name) <= 128 && !strings.ContainsFunc(name, func(r rune) bool {
		return !isWordCharacter(r) && r != '-' && r != '.'
	})
}

func isWordCharacter(r rune) bool {
	return r < utf8.RuneSelf && (r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r))
}
