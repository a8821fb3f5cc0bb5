package parse

import (
	"fmt"
	"strings"
	"testing"
)

func TestALongScriptHasTheSameModel(t *testing.T) {
	describe := func(script string) (text string) {
		model, err := Script(Context{Dir: "/"}, script)
		if err != nil {
			return err.Error()
		}
		for _, c := range model.Commands {
			text += fmt.Sprintln(c.Name, c.Args, c.Input)
		}
		return text
	}
	padding := "#" + strings.Repeat("x", maxWholeTree) + "\n"
	for _, script := range []string{
		"a=1; f() { echo $a; }\nf\neval 'f; g'\nlast",
		"bash <<E; one; two\nhidden\nE\nafter",
		"bash <<E; \\\n one; two\nhidden\nE\nafter",
		"bash <<E; echo 'a\n'; two\nhidden\nE\nafter",
		"bash <<E\nunclosed",
		"one\nif; then",
	} {
		if got, want := describe(padding+script), describe(script); got != want {
			t.Errorf("%q: got\n%swant\n%s", script, got, want)
		}
	}
}
