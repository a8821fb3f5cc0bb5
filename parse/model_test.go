package parse

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestVariablesThatComeFromTheEnvironment(t *testing.T) {
	model, err := Script(Context{Env: []string{"SET=1"}},
		`own=1; echo $own $SET "${TOKEN:-x}" '$QUOTED' $RANDOM $1; printenv OTHER; for i in a; do echo $i; done; sh -c 'echo $INNER $TOKEN'`)
	if want := []string{"SET", "TOKEN", "OTHER", "INNER"}; err != nil || !slices.Equal(model.Variables, want) {
		t.Errorf("got %q, %v; want %q", model.Variables, err, want)
	}
}

func TestPositionsReachIntoNestedCode(t *testing.T) {
	model, err := Script(Context{}, "true\n  sh -c 'a; sh -c \"target 1\"'")
	if err != nil {
		t.Fatal(err)
	}
	span := model.Commands[len(model.Commands)-1].Span
	if line, column := span.Position(); line != 2 || column != 20 || span.Text() != "target 1" {
		t.Errorf("got %q at %d:%d", span.Text(), line, column)
	}
}

func TestCarriageReturnsHideNothing(t *testing.T) {
	for _, script := range []string{"echo a\r#; target", "echo \\\r\ntarget", "\ufeffls\r\ntarget\r\n", "echo \xff; target"} {
		model, err := Script(Context{}, script)
		if err != nil || model.Commands[len(model.Commands)-1].Name != "target" {
			t.Errorf("%q: the last command was not found (%v)", script, err)
		}
	}
}

func TestUnwrap(t *testing.T) {
	for script, want := range map[string]Wrapped{
		`source /h/snapshot-bash-x.sh 2>/dev/null || true && { 'eval' 'case a in a) ;; esac' || :; } && ` +
			`eval 'echo '"'"'hi'"'"'; pwd' < /dev/null && pwd -P >| /tmp/claude-7e7d-cwd`: {
			Client: "claude", Command: "echo 'hi'; pwd", Snapshot: "/h/snapshot-bash-x.sh", CwdFile: "/tmp/claude-7e7d-cwd",
		},
		`eval ls && pwd -P >| $TMPDIR/claude-1-cwd`: {Client: "claude", Command: "ls"},
		"shopt -u promptvars dotglob; _bgpids_file=/tmp/g/bgpids.tmp\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\nls\npwd\n)\n__code=$?\nexit $__code": {
			Client: "gemini", Command: "ls\npwd", PidFile: "/tmp/g/bgpids.tmp",
		},
		"echo 'eval x && pwd -P >| y'": {},
		"eval x && pwd -P > y && ls":   {},
	} {
		if got, ok := Unwrap(script); got != want || ok != (want.Client != "") {
			t.Errorf("%s\n\tgot %+v, %v", script, got, ok)
		}
	}
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct{ script, limit string }{
		"size":          {strings.Repeat("a", MaxSize+1), "size"},
		"subshells":     {strings.Repeat("( ", 1<<20), "nesting"},
		"parentheses":   {strings.Repeat("(", 300), "nesting"},
		"substitutions": {strings.Repeat("$(", 300) + "a" + strings.Repeat(")", 300), "nesting"},
		"arithmetic":    {"echo $" + strings.Repeat("(", 1<<20), "nesting"},
		"parameters":    {strings.Repeat("${a:-", 1<<18), "nesting"},
		"nested braces": {strings.Repeat("{a,", 1<<18), "nesting"},
		"wrappers":      {strings.Repeat("env ", 1000) + "ls", "nesting"},
		"braces":        {"echo " + strings.Repeat("{a,b}", 40), "expansion"},
		"sequence":      {"echo {1..99999999999}", "expansion"},
		"doubling":      {"a=x;" + strings.Repeat("a=$a$a;", 60), "expansion"},
		"arrays":        {"a=(x);" + strings.Repeat(`a=("${a[@]}" "${a[@]}");`, 60), "expansion"},
		"files":         {"echo x >a;" + strings.Repeat("cat a a >b; cat b b >a;", 30), "expansion"},
		"functions":     {"a(){ b;b;b;b;b;b;b;b;};b(){ c;c;c;c;c;c;c;c;};c(){ d;d;d;d;d;d;d;d;};d(){ e;e;e;e;e;e;e;e;};e(){ f;f;f;f;f;f;f;f;};a", "expansion"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Script(Context{}, c.script)
			if e, ok := errors.AsType[*LimitError](err); !ok || e.Limit != c.limit {
				t.Errorf("got %v, want the %s limit", err, c.limit)
			}
		})
	}
}

func TestLargeScriptsBelowTheLimits(t *testing.T) {
	const size = 1 << 20
	fill := func(line string) string { return strings.Repeat(line, size/len(line)) }
	for name, script := range map[string]string{
		"here-document": "cat > a <<'EOF'\n" + fill("some (text) with 'quotes\n") + "EOF\n" + strings.Repeat("wc a; cat a | head\n", 50),
		"expanding":     "cat > a <<EOF\n" + fill("text $x and ${y}\n") + "EOF",
		"program":       "python3 - <<'EOF'\n" + fill("x = f(1, 'a') + g[2]\n") + "EOF",
		"commands":      fill("echo line >> log\n"),
		"list":          fill("true && ") + "true",
		"pipeline":      fill("cat | ") + "cat",
		"words":         "rm " + fill("file "),
		"sum":           "echo $((" + fill("1+") + "1))",
		"branches":      "if a; then :; " + fill("elif a; then x=1; ") + "fi",
		"loops":         strings.Repeat("for i in {1..100}; do ", 8) + "echo $i;" + strings.Repeat(" done;", 8),
		"wrapped":       "eval 'cat > a <<EOF\n" + fill("text\n") + "EOF'",
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Script(Context{Dir: "/w"}, script); err != nil {
				t.Error(err)
			}
		})
	}
}

func FuzzScript(f *testing.F) {
	for _, seed := range []string{
		"curl -o a x && sha256sum -c s && sh a", `x=(a "b c"); eval "${x[@]:1}" ${y:-~} {a..c}$'\x41'`, "cat <<E\n`a(` ${a.b}",
		"f() { find . -exec sh -c \"$1\" \\; | xargs -I{} env {}; }; f 'a >(b)' 3<&0", "((a); (b)); m[a.b]=1",
		`python -c 'import os; os.system(f"{a}")' | perl -pe 's/a/b/; eval'`, "source s && eval 'a' && pwd -P >| c",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		Unwrap(script)
		model, err := Script(Context{Dir: "/w", Env: []string{"HOME=/h"}}, script)
		words := Literal(script, nil)
		if words == nil || err != nil {
			return
		}
		if got := model.Commands[0]; got.Builtin || !slices.Equal(got.Args, words[1:]) {
			t.Errorf("Literal gives %q, the model %q", words, got.Args)
		}
	})
}
