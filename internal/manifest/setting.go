package manifest

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

// Setting is one key of the manifest with its values.
type Setting struct {
	Key    []string // such as tools, read_file, allow
	Values []Value
	Origin Origin // of the key
}

// Value is one value of a setting.
type Value struct {
	Text   string
	Origin Origin
}

// Origin is a line of a manifest, or a flag or a default, which has no line.
type Origin struct {
	Source string
	Line   int
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.Source
	}
	return o.Source + ":" + strconv.Itoa(o.Line)
}

// faultAt is an error that already says where it is.
type faultAt struct {
	origin  Origin
	message string
}

func (f *faultAt) Error() string { return f.origin.String() + ": " + f.message }

func (o Origin) fault(message ...string) error { return &faultAt{o, strings.Join(message, "")} }

// Name is the key as the docs write it: tools.read_file.allow.
func (s Setting) Name() string { return strings.Join(s.Key, ".") }

func (s Setting) field() *field {
	f := root
	for _, name := range s.Key {
		if f.kind == collection {
			f = f.entry
		} else {
			f = f.child(name)
		}
	}
	return f
}

// text is the value of a key that takes one.
func (s Setting) text() string { return s.Values[0].Text }

func (s Setting) texts() []string {
	var texts []string
	for _, v := range s.Values {
		texts = append(texts, v.Text)
	}
	return texts
}

// settings are in the order in which their keys first appeared.
type settings []Setting

func (all settings) find(key ...string) *Setting {
	for i := range all {
		if slices.Equal(all[i].Key, key) {
			return &all[i]
		}
	}
	return nil
}

// under returns all with the settings of top laid over it.
func (all settings) under(top settings) settings {
	merged := slices.Clone(all)
	for _, s := range top {
		old := merged[:len(all)].find(s.Key...)
		if old == nil {
			merged = append(merged, s)
			continue
		}
		if layering := s.field().layering; layering == narrows || (layering == widens && len(s.Values) > 0) {
			s.Values = slices.Concat(old.Values, s.Values)
		}
		*old = s
	}
	// The first rule that matches decides, so the base's come after those of top.
	place := map[string]int{}
	for i, s := range top {
		if s.Key[0] == "rules" && place[s.Key[1]] == 0 {
			place[s.Key[1]] = i + 1
		}
	}
	order := func(s Setting) int {
		if s.Key[0] != "rules" {
			return 0
		}
		return cmp.Or(place[s.Key[1]], len(top)+1)
	}
	slices.SortStableFunc(merged, func(a, b Setting) int { return order(a) - order(b) })
	return merged
}

// says makes a setting that comes from no file.
func says(source, key string, texts ...string) Setting {
	s := Setting{Key: strings.Split(key, "."), Origin: Origin{Source: source}}
	for _, text := range texts {
		s.Values = append(s.Values, Value{text, s.Origin})
	}
	return s
}

// digest ignores where values came from, and the order of keys other than rules.
func (all settings) digest() string {
	var lines, ruleOrder []string
	for _, s := range all {
		if s.Key[0] == "rules" && !slices.Contains(ruleOrder, s.Key[1]) {
			ruleOrder = append(ruleOrder, s.Key[1])
		}
		if s.Key[0] != "extends" { // no key or value holds a NUL
			lines = append(lines, s.Name()+"\x00"+strconv.Itoa(len(s.Values))+"\x00"+strings.Join(s.texts(), "\x00"))
		}
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(append(lines, ruleOrder...), "\x00")))
	return "sha256:" + hex.EncodeToString(sum[:])
}
