package parse

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// bash runs a harmless script in an empty directory, where no glob matches.
func bash(t *testing.T, env []string, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "--norc", "--noprofile", "-s")
	cmd.Dir, cmd.Env, cmd.Stdin = t.TempDir(), env, strings.NewReader(script)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("bash: %v", err)
	}
	return string(out)
}

// randomWord joins pieces that only ever print or expand.
func randomWord(r *rand.Rand) string {
	pieces := []string{
		"a", "bc", "-", "/", ".", ",", "é", `\ `, `\\`, `\"`, `\'`, `\$`, `\a`, `\{`, `\*`, "*", "?",
		`''`, `""`, `'x y'`, `'$a\n'`, `"x  y"`, `"\$\"\\\a"`, `"'"`, `$"t"`,
		`$'\x41\101\t'`, `$'\''`, `$'\u00e9\q'`, `$'a\0b'`,
		"{p,q}", "{p,}", "{1..3}", "{c..a}", "{08..10}", "{1..7..3}", "{p,{q,'r s'}}", "{p}", `{"$a",$pre}fix""`,
		"${a}", "${b}", "${e}", `"$a"`, `"<$b>"`, `"$e"`, "${HOME}", "${1}", `"${2}"`, "$#", "${3}",
		"${e:-d f}", `"${e:-d f}"`, "${e-d}", "${a:+'g h'}", "${e:+g}", `${none:-"$b"}`, "${none+g}",
		"${p#*/}", "${p##*/}", "${p%.*}", "${p%%.*}", "${p/a/Z}", "${p//./}", "${a^^}", "${p:2}", "${p:1:3}", "${p: -2}",
		`"$@"`, "$@", `"$*"`, "$*", `"${l[@]}"`, "${l[@]}", `"${l[*]}"`, "${l[1]}", `"x${l[@]:1}y"`, "${!n}",
		"$(echo i j)", `"$(echo -n i; echo ' j')"`, "`echo k`", `$(printf '%s-%b' m '\x6e' o)`, `"$(echo -e 'a\tb\0101')"`,
		`$(cat <<< "$b")`, "$(basename ${p})",
	}
	var word strings.Builder
	if r.IntN(12) == 0 {
		word.WriteString("~/")
	}
	for range 1 + r.IntN(3) {
		word.WriteString(pieces[r.IntN(len(pieces))])
	}
	return word.String()
}

func TestWordsAreFormedAsBashFormsThem(t *testing.T) {
	const setup = "prefix=v; a=one; b=' two  words '; e=; p=dir/name.tar.gz; n=b; l=(u 'v w' x); set -- 'p q' r\n"
	env := []string{"HOME=/home/a b", "LC_ALL=C.UTF-8", "PATH=/usr/bin:/bin"}
	r := rand.New(rand.NewPCG(4, 4))
	var lines []string
	for range 3000 {
		// A word that starts with a slash could match the machine's files.
		if word := randomWord(r); !strings.Contains(word, "/") || !strings.ContainsAny(word, "*?") {
			lines = append(lines, "show "+word+"\n")
		}
	}
	const show = `show() { for w; do printf '%s\1' "$w"; done; printf '\2'; }` + "\n"
	results := strings.Split(bash(t, env, show+setup+strings.Join(lines, "")), "\x02")
	for i, line := range lines {
		model, err := Script(Context{Dir: "/w", Env: env}, setup+line)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		want := strings.Split(results[i], "\x01")
		if got := model.Commands[len(model.Commands)-1].Args; !slices.Equal(got, want[:len(want)-1]) {
			t.Errorf("%s\tgot  %q\n\tbash %q", line, got, want[:len(want)-1])
		}
	}
}

func TestLiteralWordsAreBashs(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	pieces := []string{"a", " ", "\t", "'", `"`, "'b c'", `"d'e"`, "=", "-", ",", ":", "%", "+", "@", "/", "#", "~", "{", "}", `\`, "!", "\n"}
	var scripts []string
	for len(scripts) < 1000 {
		script := "show "
		for range r.IntN(8) {
			script += pieces[r.IntN(len(pieces))]
		}
		if Literal(script, nil) != nil {
			scripts = append(scripts, script)
		}
	}
	const show = `show() { printf '%s\1' show "$@"; printf '\2'; }` + "\n"
	results := strings.Split(bash(t, []string{"HOME=/h"}, show+strings.Join(scripts, "\n")), "\x02")
	for i, script := range scripts {
		if got := strings.Join(Literal(script, nil), "\x01") + "\x01"; got != results[i] {
			t.Errorf("%q: got %q, bash %q", script, got, results[i])
		}
	}
}

func TestLiteralLeavesTheRestToBash(t *testing.T) {
	scripts := []string{
		"", "''", "A=1 ls", "ls >x", "ls; ls", "ls\nls", "ls &", "ls *", "ls ~", "ls $x", `ls "$x"`, "ls {a,b}", `ls a\ b`,
		"ls # c", "ls\r", "ls 'a", "%1", "ls `x`", "\ufeffls", "'cd' x", "ls \"\\\"\"",
	}
	scripts = append(scripts, strings.Fields(bash(t, nil, "compgen -b; compgen -k"))...)
	for _, script := range scripts {
		if words := Literal(script, nil); words != nil {
			t.Errorf("%q: got %q", script, words)
		}
	}
	for _, variable := range []string{"BASH_ENV=x", "BASH_FUNC_ls%%=() { :; }", "SHELLOPTS=xtrace"} {
		if Literal("ls", []string{variable}) != nil {
			t.Errorf("with %s bash does more than start the program", variable)
		}
	}
	if got := Literal(` git log --format='%h %s' "a b"`+"\n", nil); !slices.Equal(got, []string{"git", "log", "--format=%h %s", "a b"}) {
		t.Errorf("got %q", got)
	}
}
