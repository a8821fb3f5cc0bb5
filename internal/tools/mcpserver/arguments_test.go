package mcpserver

import (
	"encoding/json"
	"maps"
	"testing"
)

type collected struct {
	args     map[string]string
	rejected bool
}

func (c *collected) Add(name, value string) { c.args[name] = value }
func (c *collected) Reject(string, string)  { c.rejected = true }

func FuzzReadArguments(f *testing.F) {
	for _, seed := range []string{`{"a": "\u0041", "b" : "x"}`, `{"a": 1e3, "b": null, "c": [true]}`, `{"a"`, `[]`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		got := collected{args: map[string]string{}}
		readArguments(raw, &got)
		if len(raw) > 0 && !json.Valid(raw) && !got.rejected {
			t.Fatal("broken JSON was accepted")
		}
		var want map[string]string
		if json.Unmarshal(raw, &want) != nil || want == nil {
			return
		}
		// The decoder reads null as "".
		maps.DeleteFunc(got.args, func(name, _ string) bool { return want[name] == "" })
		maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
		if got.rejected || !maps.Equal(got.args, want) {
			t.Fatalf("got %+v, want %v", got, want)
		}
	})
}

func TestOnlyPortablePatternsEnterASchema(t *testing.T) {
	for pattern, want := range map[string]bool{
		`(?:v\d+\.)+[a-z]*`: true, `(?i)abc`: false, `(?P<n>a)`: false, `\pL+`: false, `a\z`: false, `[[:alpha:]]`: false, `\_`: false,
	} {
		if isPortable(pattern) != want {
			t.Errorf("%s: want %v", pattern, want)
		}
	}
}
