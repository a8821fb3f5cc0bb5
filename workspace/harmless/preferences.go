// Package harmless tells, from content alone, that a change to a protected
// file cannot make any program run. Whatever it does not know is not harmless.
package harmless

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// Settings describes a JSON file of settings: its keys that are only preferences.
type Settings struct {
	// preferences are separated by spaces. One that ends in "." stands for all keys that start so.
	preferences string
	// isGroup finds the keys whose value is an object of further settings.
	isGroup func(parent, key string) bool
}

// OnlyPreferencesDiffer reports whether two versions of the file agree in all but preferences.
func (s Settings) OnlyPreferencesDiffer(before, after []byte) bool {
	old, oldIsClear := s.otherThanPreferences(before)
	next, nextIsClear := s.otherThanPreferences(after)
	return oldIsClear && nextIsClear && slices.Equal(old, next)
}

// otherThanPreferences lists the remaining settings with their values, in order.
func (s Settings) otherThanPreferences(file []byte) (others []string, isClear bool) {
	const maxBrackets = 10_000 // the parser recurses
	text, isText := plainText(file)
	if !isText || strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return nil, false
	}
	if strings.TrimSpace(text) == "" {
		return nil, true
	}
	top, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return nil, false
	}
	top.Minimize()
	return s.othersIn("", top)
}

func (s Settings) othersIn(parent string, value hujson.Value) (others []string, isClear bool) {
	object, isObject := value.Value.(*hujson.Object)
	if !isObject {
		return nil, false
	}
	seen := map[string]bool{}
	for _, member := range object.Members {
		key, packed := member.Name.Value.(hujson.Literal).String(), member.Value.Pack()
		if seen[key] {
			return nil, false // editors differ in which one counts
		}
		seen[key] = true
		switch {
		case s.isGroup(parent, key):
			inner, isClear := s.othersIn(parent+"/"+key, member.Value)
			if !isClear {
				return nil, false
			}
			others = append(others, inner...)
		case !s.isPreference(key):
			others = append(others, parent, key, string(packed))
		}
	}
	return others, true
}

func (s Settings) isPreference(key string) bool {
	for listed := range strings.FieldsSeq(s.preferences) {
		if key == listed || (strings.HasSuffix(listed, ".") && strings.HasPrefix(key, listed)) {
			return true
		}
	}
	return false
}

// plainText drops a byte order mark and the CR of each CRLF. It refuses other control
// characters and line breaks: where a parser ends a comment at one, a setting could hide behind it.
func plainText(file []byte) (text string, isPlain bool) {
	text = strings.ReplaceAll(strings.TrimPrefix(string(file), "\ufeff"), "\r\n", "\n")
	isOdd := func(r rune) bool {
		return r != '\n' && r != '\t' && (r == '\ufeff' || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp))
	}
	return text, utf8.ValidString(text) && !strings.ContainsFunc(text, isOdd)
}
