package git

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

// git runs the referee in dir, with none of the user's configuration.
func git(t *testing.T, dir, stdin string, args ...string) (string, error) {
	t.Helper()
	testbed.Need(t, "git")
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}, strings.NewReader(stdin)
	out, err := cmd.Output()
	return string(out), err
}

var grammarSamples = []string{
	"",
	"[core]\n\thooksPath = x\n",
	"\ufeff[core]\r\n\tbare\r\n\r\n\teditor = a\\\r\nb\r\n",
	"[CORE]HooksPath=x",
	"[a][core] pager = x ; comment \\\n b = 1",
	"[a] # [core]\nb = \"x # y\" z  \n",
	"[a.B.c]\nk=\n[a \"B\\\"\\x\"]\nk\n[a.b \"C\"]\nk = \"\" x",
	"[core \"\"]\npager = x\n[core.]\npager = y\n[ \"x\"]\nk",
	"[a]\nk = x\\\n[core]\\\npager = y\n",
	"[a]\nk = \\n\\t\\b\\\\\\\" \\",
	"[a]\rk = x\r[core]\rpager = y",
	"[a]\nk = \xff\f\v",
	"[a]\nk = \\q", "[a]\nk = \"x\n", "[a]\n1k = x", "[a]\nk_ = x", "[a]\nk # c", "[]", "[a", "[a \"b\" ]", "[a \"b\nc\"]",
	"\xef\xbb[a]", "[a]\n\fk",
}

func TestGrammarIsGits(t *testing.T) {
	pieces := []string{
		"[", "]", "\"", "\\", "\n", "\n", "\r\n", "\r", " ", "\t", "=", " = ", "#", ";", ".", "-", "n", "K", "1", "é",
		"[core]", "[a \"B\"]", "\nkey = ", "\nkey = ", "\\\n", "\"x y\"",
	}
	random := rand.New(rand.NewPCG(1, 2))
	samples := slices.Clone(grammarSamples)
	for range 1000 {
		sample := []string{"[s]\n", "[s]\nk=", "[s"}[random.IntN(3)]
		for range random.IntN(8) {
			sample += pieces[random.IntN(len(pieces))]
		}
		samples = append(samples, sample)
	}
	// Before 2.45, git turned white space inside a value into plain spaces.
	flatten := strings.NewReplacer("\t", " ", "\r", " ").Replace
	dir := t.TempDir()
	for _, sample := range samples {
		want, gitErr := git(t, dir, sample, "config", "--file", "/dev/stdin", "--list", "--null")
		entries, err := ParseConfig([]byte(sample))
		if (err == nil) != (gitErr == nil) {
			t.Errorf("%q: our error is %v, git's is %v", sample, err, gitErr)
		} else if got := listing(entries); err == nil && flatten(got) != flatten(want) {
			t.Errorf("%q: got %q, git has %q", sample, got, want)
		}
	}
}

// listing is what "git config --list --null" prints.
func listing(entries []Entry) string {
	var text strings.Builder
	for _, e := range entries {
		text.WriteString(e.Name())
		if !e.NoValue {
			text.WriteString("\n" + e.Value)
		}
		text.WriteByte(0)
	}
	return text.String()
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for want, data := range map[string]string{
		"larger than 4 MiB": strings.Repeat("\n", MaxConfigSize+1),
		"NUL byte":          "[core \"\x00\"]\nk = v",
		"line 1":            "[" + strings.Repeat("a", maxHeaderSize+1) + "]",
		"line 3":            "[a]\nk = v\nk = \"v\nk = v\n",
	} {
		if _, err := ParseConfig([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for _, sample := range grammarSamples {
		f.Add([]byte(sample))
	}
	f.Add([]byte(globalConfig))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := ParseConfig(data)
		if verdict := judgeSettings(data, data); (verdict == nil) != (err == nil) {
			t.Fatalf("an unchanged file is judged %v, and parsed with %v", verdict, err)
		}
		if masked, hid := Mask(data); hid && err == nil {
			restored, unmaskErr := Unmask(data, masked)
			if again, _ := ParseConfig(restored); unmaskErr == nil && !strings.Contains(string(data), "\r\r") && !slices.Equal(again, entries) {
				t.Fatalf("%q comes back as %q", masked, restored)
			}
		}
		public := Public(data)
		again, err := ParseConfig(public)
		var want []Entry
		for _, e := range entries {
			if e, kept := publicForm(e); kept {
				want = append(want, e)
			}
		}
		if err != nil || !slices.Equal(again, want) || !bytes.Equal(Public(public), public) {
			t.Fatalf("%q reads back as %v (%v), want %v", public, again, err, want)
		}
	})
}
