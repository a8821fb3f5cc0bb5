package hook

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

func TestPanicAndHangAreDenied(t *testing.T) {
	silent, _ := io.Pipe()
	defer silent.Close()
	for cause, in := range map[string]io.Reader{"internal error: oops": strings.NewReader("{}"), "no verdict within": silent} {
		patience := time.Minute
		if in == silent {
			patience = time.Millisecond
		}
		var out strings.Builder
		err := Serve(Gemini, in, &out, patience, func() (Setup, error) { panic("oops") })
		if err != nil || !strings.HasPrefix(out.String(), `{"decision":"deny"`) || !strings.Contains(out.String(), cause) {
			t.Errorf("got %s, %v, want a deny for %q", &out, err, cause)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"tool_name":"Read","tool_input":{"file_path":"a"}}`))
	f.Add([]byte(`{"tool_name":"Read","tool_input":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := Claude.read(bytes.NewReader(data)); err == nil && (c.tool == "" || c.input == nil) {
			t.Errorf("accepted %+v", c)
		}
	})
}

func FuzzParsePatch(f *testing.F) {
	f.Add("*** Begin Patch\n*** Move to: a", "b", "+x")
	f.Fuzz(func(t *testing.T, before, name, after string) {
		if strings.Contains(name, "\n") || name == "" || strings.TrimFunc(name, isSpace) != name {
			return
		}
		if files := parsePatch(before + "\n*** Delete File: " + name + "\r\n" + after); !slices.Contains(files.removed, name) {
			t.Errorf("%+v lacks %q", files, name)
		}
	})
}

// A filter that leaves out a file which the glob matches would let a search read a secret.
func FuzzFilter(f *testing.F) {
	for _, glob := range []string{"*", "**/.env", "a/**/.e*", "{x,a}/b/.{env,go}", "a/*/.en?", "[a]/**", "a/b/.env/**", "**/**/.env"} {
		f.Add(glob, "a/b/.env")
	}
	f.Fuzz(func(t *testing.T, glob, file string) {
		include, err := newFilter([]string{glob})
		if err != nil || len(glob) > 40 || strings.ContainsFunc(file+glob, func(r rune) bool { return r > 126 }) || !isClean(file) {
			return
		}
		if matches, _ := doublestar.Match(glob, file); matches && !include.mayMatch("/work/"+file) {
			t.Errorf("%q became %q, which misses %q", glob, include, file)
		}
	})
}

func isClean(file string) bool {
	return !slices.ContainsFunc(strings.Split(file, "/"), func(name string) bool { return name == "" || name == "." || name == ".." })
}
