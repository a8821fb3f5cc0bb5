package shellargs

import (
	"slices"
	"strings"
	"testing"
)

// If -c reached bash among the options, it would run a word that was never judged.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-lc x", "-c -l x a b", "-eo pipefail -c x", "--rcfile -c f", "-s -- a", "+c x", "-norc -oc x y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		in, err := Parse("bash", args, false)
		if err != nil {
			return
		}
		if !slices.Equal(in.Params, args[len(args)-len(in.Params):]) {
			t.Errorf("parameters %q are not the last arguments", in.Params)
		}
		if len(in.Options) == 1 && (in.Options[0] == "--version" || in.Options[0] == "--help") {
			return
		}
		again, err := Parse("bash", append(slices.Clone(in.Options), "--", "file"), false)
		if err != nil || again.Source != File || again.Operand != "file" {
			t.Errorf("the options %q change what runs: %+v, %v", in.Options, again, err)
		}
	})
}
