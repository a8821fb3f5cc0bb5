package settings

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// Format is how a file is written.
type Format uint8

// The formats. Those up to XML consist of keys and values.
const (
	INI        Format = iota // key=value, in sections or not
	Properties               // the same, under any names that the user likes
	Spaced                   // key value, as Yarn 1 has it
	YAML
	JSON
	TOML
	XML
	SSH
	Script       // code, which is passed whole or not at all
	Certificates // PEM
	Public       // versions, host keys and public keys
)

// An editor is given each value with the names that lead to it, and returns what is to take its place.
type editor func(key []string, value string) (edited string, keep bool)

// rewrite builds a file anew from what was parsed, so no comment or stray line is in the result.
func (f File) rewrite(edit editor) (string, error) {
	text := strings.ReplaceAll(strings.TrimPrefix(f.Text, "\ufeff"), "\r\n", "\n")
	if strings.Contains(text, "\x00") {
		return "", errors.New("it is not UTF-8 text")
	}
	switch f.Format {
	case YAML:
		return rewriteTree(text, edit, yaml.Unmarshal, yaml.Marshal, f.Tool == "bundler")
	case JSON:
		return rewriteTree(text, edit, json.Unmarshal, json.Marshal, false)
	case TOML:
		return rewriteTree(text, edit, toml.Unmarshal, toml.Marshal, false)
	case XML:
		return rewriteXML(text, edit)
	}
	return f.rewriteLines(text, edit), nil
}

func (f File) rewriteLines(text string, edit editor) string {
	separators, joiner := "=", "="
	switch {
	case f.Format == Spaced:
		separators, joiner = " \t", " "
	case f.Tool == "pip" || f.Format == Properties:
		separators = "=:"
	}
	var out strings.Builder
	section := ""
	for _, line := range f.logicalLines(text) {
		if line[0] == '[' && strings.HasSuffix(line, "]") {
			section = line[1 : len(line)-1]
			out.WriteString(line + "\n")
			continue
		}
		end := strings.IndexAny(line, separators)
		if end < 0 {
			continue
		}
		key, value := strings.TrimSpace(line[:end]), strings.TrimSpace(line[end+1:])
		if f.Tool == "npm" || f.Tool == "pnpm" {
			value, _, _ = strings.Cut(value, " ;")
			value, _, _ = strings.Cut(value, " #")
		}
		if edited, keep := edit([]string{section, strings.Trim(key, `"`)}, value); keep {
			out.WriteString(key + joiner + edited + "\n")
		}
	}
	return out.String()
}

// logicalLines drops comments and empty lines, and joins a value that goes on over several lines.
func (f File) logicalLines(text string) (lines []string) {
	if f.Format == Properties {
		text = strings.ReplaceAll(text, "\\\n", "")
	}
	lastIndent := -1 // of the setting before, in this section
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		switch {
		case trimmed == "" || strings.ContainsAny(trimmed[:1], "#;!"):
		case f.Tool == "pip" && lastIndent >= 0 && indent > lastIndent:
			lines[len(lines)-1] += " " + trimmed
		case trimmed[0] == '[':
			lines, lastIndent = append(lines, trimmed), -1
		default:
			lines, lastIndent = append(lines, trimmed), indent
		}
	}
	return lines
}

// rewriteTree with quoted writes each value in quotes on its key's line, which is all that Bundler reads.
func rewriteTree(
	text string, edit editor, decode func([]byte, any) error, encode func(any) ([]byte, error), quoted bool,
) (string, error) {
	var tree map[string]any
	if decode([]byte(text), &tree) != nil {
		return "", errors.New("it has bad syntax") // the library's message may quote a secret
	}
	editTree(nil, tree, edit)
	if len(tree) == 0 {
		tree = map[string]any{}
	}
	if !quoted {
		out, err := encode(tree)
		return string(out), err
	}
	out := "---\n"
	for _, key := range slices.Sorted(maps.Keys(tree)) {
		out += key + ": " + strconv.Quote(fmt.Sprint(tree[key])) + "\n"
	}
	return out, nil
}

func editTree(key []string, node any, edit editor) (edited any, keep bool) {
	switch node := node.(type) {
	case nil, bool:
		return node, true
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(node)) {
			if node[name], keep = editTree(append(slices.Clip(key), name), node[name], edit); !keep {
				delete(node, name)
			}
		}
		return node, true
	case []any:
		for i := range node {
			// A list with an item missing would mean something else.
			if node[i], keep = editTree(key, node[i], edit); !keep {
				return nil, false
			}
		}
		return node, true
	case string:
		return edit(key, node)
	case int, int64, uint64, float64:
		_, keep = edit(key, fmt.Sprint(node))
		return node, keep
	}
	return nil, false
}

type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []*element `xml:",any"`
}

func rewriteXML(text string, edit editor) (string, error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	// Such files often declare Latin-1 and hold ASCII. Any other byte is still an error.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var root element
	if decoder.Decode(&root) != nil {
		return "", errors.New("it has bad syntax")
	}
	root.edit(nil, edit)
	out, err := xml.MarshalIndent(root, "", "  ")
	return string(out) + "\n", err
}

// edit takes an element's <id> or key="..." into the key, since that is what tells it from its siblings.
func (e *element) edit(key []string, edit editor) (keep bool) {
	e.XMLName.Space, e.Text = "", strings.TrimSpace(e.Text)
	key = append(slices.Clip(key), e.XMLName.Local)
	e.Attributes = slices.DeleteFunc(e.Attributes, func(a xml.Attr) bool {
		return a.Name.Space != "" || a.Name.Local == "xmlns"
	})
	for i, a := range e.Attributes {
		if a.Name.Local == "key" {
			key = append(key, a.Value)
		} else if e.Attributes[i].Value, keep = edit(key, a.Value); !keep {
			return false
		}
	}
	if len(e.Children) == 0 {
		if e.Text == "" {
			return true
		}
		e.Text, keep = edit(key, e.Text)
		return keep
	}
	if i := slices.IndexFunc(e.Children, func(child *element) bool { return child.XMLName.Local == "id" }); i >= 0 {
		key = append(key, "#"+strings.TrimSpace(e.Children[i].Text))
	}
	e.Text = ""
	e.Children = slices.DeleteFunc(e.Children, func(child *element) bool { return !child.edit(key, edit) })
	return len(e.Children) > 0
}
