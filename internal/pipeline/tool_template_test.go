package pipeline

import (
	"slices"
	"strings"
	"testing"

	"lena-exec/internal/manifest"
)

func toolRunning(run string) manifest.Tool {
	return manifest.Tool{Run: strings.Fields(run), Args: map[string]manifest.Constraint{
		"a": {}, "b": {Optional: true}, "fixed": {OneOf: []string{"-v"}},
	}}
}

func TestExpand(t *testing.T) {
	type args = map[string]string
	for _, c := range []struct {
		name, run string
		args      args
		want      []string // nil is a refusal
	}{
		{"spaces stay inside", "p {a}", args{"a": "x y"}, []string{"p", "x y"}},
		{"an empty value stays a word", "p {a} z", args{"a": ""}, []string{"p", "", "z"}},
		{"a value is not expanded again", "p {a}{b}", args{"a": "{b}", "b": "{a}"}, []string{"p", "{b}{a}"}},
		{"other braces are text", "p {} {{a}} {c} {a", args{"a": "x"}, []string{"p", "{}", "{x}", "{c}", "{a"}},
		{"an absent argument drops its word", "p --b={b} {a}", args{"a": "x"}, []string{"p", "x"}},
		{"an option", "p {a}", args{"a": "-rf"}, nil},
		{"standard input", "p {a}", args{"a": "-"}, nil},
		{"a file of options", "p {a}", args{"a": "@x"}, nil},
		{"an option behind an empty value", "p {a}{b}", args{"a": "", "b": "-x"}, nil},
		{"an empty value that bares a dash", "p {a}-x", args{"a": ""}, nil},
		{"an option's name", "p --{a}", args{"a": "exec"}, nil},
		{"an option's value", "p --name={a} -n{b}", args{"a": "-x", "b": "@y"}, []string{"p", "--name=-x", "-n@y"}},
		{"after the end of options", "p -- {a}", args{"a": "-x"}, []string{"p", "--", "-x"}},
		{"before the end of options", "p {a} --", args{"a": "-x"}, nil},
		{"an option that the manifest lists", "p {fixed}", args{"fixed": "-v"}, []string{"p", "-v"}},
		{"a NUL", "p {a}", args{"a": "x\x00-y"}, nil},
		{"too long for exec", "p {a}", args{"a": strings.Repeat("x", maxArgument+1)}, nil},
		{"inside a script", "/bin/sh -c echo_{a}", args{"a": "x"}, nil},
		{"inside a script, after options", "env bash -eo pipefail -c -- echo_{a}", args{"a": "x"}, nil},
		{"a script's parameter", "sh -c script sh {a}", args{"a": "x"}, []string{"sh", "-c", "script", "sh", "x"}},
		{"another program's -c", "wc -c {a}", args{"a": "x"}, []string{"wc", "-c", "x"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, refusal := expand(toolRunning(c.run), c.args); !slices.Equal(got, c.want) || (refusal != nil) != (c.want == nil) {
				t.Errorf("got %q, %+v; want %q", got, refusal, c.want)
			}
		})
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("x{a}y{", "{a}")
	f.Add("{a}", "-x")
	f.Fuzz(func(t *testing.T, template, value string) {
		tool := toolRunning("p")
		tool.Run = append(tool.Run, template)
		argv, refusal := expand(tool, map[string]string{"a": value, "b": value, "fixed": "x"})
		if refusal != nil {
			return
		}
		if want := strings.NewReplacer("{a}", value, "{b}", value, "{fixed}", "x").Replace(template); len(argv) != 2 || argv[1] != want {
			t.Fatalf("got %q, want the one word %q", argv, want)
		}
		if strings.HasPrefix(argv[1], "-") && !strings.HasPrefix(template, "-") {
			t.Fatalf("%q became an option", argv[1])
		}
	})
}
