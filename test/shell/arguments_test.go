// Package shell tests lena-exec in the place of bash.
package shell

import (
	"os"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func run(bed *testbed.Bed, stdin, program string, args ...string) testbed.Result {
	cmd := bed.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return bed.Capture(cmd)
}

// shims puts lena-exec first on PATH as bash and as sh.
func shims(t *testing.T, bed *testbed.Bed) {
	dir := bed.Mkdir(bed.Outside + "/shims")
	for _, name := range []string{"bash", "sh"} {
		if err := os.Symlink(testbed.Binary(t), dir+"/"+name); err != nil {
			t.Fatal(err)
		}
	}
	bed.Setenv("PATH", dir+":"+bed.Getenv("PATH"))
}

func TestArgumentsMeanWhatTheyMeanToBash(t *testing.T) {
	const params = `printf '[%s]' "$0" "$@"`
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Write("script.sh", params+"\nread -r line; echo \"$line\"\nfalse\necho after\nexit 3\n")
		bed.Write("audit", "echo a script, not the subcommand\n")
		for _, c := range []struct {
			args  []string
			stdin string
		}{
			{args: []string{"-c", "echo hi; exit 7"}},
			{args: []string{"-c", ""}},
			{args: []string{"-c", "cat"}, stdin: "from stdin\n"},
			{args: []string{"-c", "--", "echo hi"}},
			{args: []string{"-lc", "shopt login_shell"}},
			{args: []string{"-c", "-l", "shopt login_shell"}},
			{args: []string{"--login", "-c", "shopt login_shell"}},
			{args: []string{"-ec", "false; echo after"}},
			{args: []string{"-e", "+e", "-c", "false; echo after"}},
			{args: []string{"-uc", "echo $unset_variable; echo after"}},
			{args: []string{"-i", "-c", "case $- in *i*) echo interactive; esac"}},
			{args: []string{"-o", "pipefail", "-c", "false | true"}},
			{args: []string{"-euo", "pipefail", "-c", "false | true; echo after"}},
			{args: []string{"-O", "nullglob", "-c", "echo none*"}},
			{args: []string{"-O", "extglob", "-c", "echo !(audit)"}},
			{args: []string{"-n", "-c", "echo not run"}},
			{args: []string{"--noprofile", "--norc", "-c", "echo hi"}},
			{args: []string{"-norc", "-login", "-c", "shopt login_shell"}},
			{args: []string{"-posix", "-rcfile", "script.sh", "-c", "shopt -o posix"}},
			{args: []string{"--norc", "--version"}},
			{args: []string{"--pretty-print", "script.sh"}},
			{args: []string{"--posix", "-c", "shopt -o posix"}},
			{args: []string{"-c", params, "name", "a b", "", "--workspace", "-c", "*"}},
			{args: []string{"-c", params, "audit"}},
			{args: []string{"script.sh", "a b", "--timeout"}, stdin: "typed\n"},
			{args: []string{"-e", "script.sh"}, stdin: "typed\n"},
			{args: []string{"./audit"}},
			{args: []string{"missing.sh"}},
			{stdin: "echo one\necho two\nexit 4\n"},
			{stdin: "read -r line\ndata\necho \"got $line\"\n"},
			{args: []string{"-s", "a", "b"}, stdin: `echo "$# $2"`},
			{args: []string{"-e"}, stdin: "false\necho after\n"},
		} {
			want, got := run(bed, c.stdin, "bash", c.args...), run(bed, c.stdin, "lena-exec", c.args...)
			if got.Stdout != want.Stdout || got.Status != want.Status || (want.Stderr == "" && got.Stderr != "") {
				t.Errorf("%q with stdin %q:\n got %+v\nwant %+v", c.args, c.stdin, got, want)
			}
		}
	})
}

func TestScriptsAreJudgedBeforeTheirFirstLineRuns(t *testing.T) {
	const script = "touch ran\ncat .env\n"
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Write(".env", "CANARY")
		bed.Write("script.sh", script)
		for _, args := range [][]string{{"script.sh"}, {"-e", "script.sh"}, {}, {"-s"}, {"/dev/stdin"}, {"-lc", script}, {"-i", "-c", script}, {"-c", `touch ran; cat "$1"`, "name", ".env"}} {
			got := run(bed, script, "lena-exec", args...)
			if _, err := os.Stat(bed.Path("ran")); got.Status != 126 || err == nil || len(bed.Log().Last().Where("decision", "deny")) != 1 {
				t.Fatalf("%q: %+v, and ran: %t", args, got, err == nil)
			}
		}
		if got := bed.Lena(".env"); got.Status == 0 || strings.Contains(got.Stdout+got.Stderr+bed.Log().String(), "CANARY") {
			t.Errorf("a secret file as the script: %+v\n%s", got, bed.Log())
		}
	})
}

func TestVersion(t *testing.T) {
	bed := testbed.New(t, testbed.Self())
	real := run(bed, "", "bash", "--version")
	if got := bed.Lena("--version"); got.Status != 0 || !strings.HasPrefix(got.Stdout, "lena-exec") {
		t.Errorf("lena-exec --version: %+v", got)
	}
	shims(t, bed)
	if got := run(bed, "", "bash", "--version"); got != real {
		t.Errorf("as bash: got %+v, want %+v", got, real)
	}
}

func TestUnderTheNamesBashAndSh(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Write(".env", "CANARY")
		bed.Write("check", "echo \"script $1\"\n")
		bed.Shell(`printf '#!/usr/bin/env bash\necho by env\n' >run && chmod +x run`)
		cases := [][]string{
			{"bash", "-c", `echo "$0 ${BASH_VERSION:+is bash}"`},
			{"sh", "-c", `echo "$0 ${BASH_VERSION:+is bash}"`},
			{"bash", "check", "one"},
			{"bash", "--", "check", "one"},
			{"bash", "-c", `bash -c 'sh -c "echo deep; exit 5"'`},
			{"sh", "-ec", "./run"},
		}
		var want []testbed.Result
		for _, argv := range cases {
			cmd := bed.Command(argv[0], argv[1:]...)
			cmd.Args[0] = argv[0]
			want = append(want, bed.Capture(cmd))
		}
		shims(t, bed)
		for i, argv := range cases {
			cmd := bed.Command(argv[0], argv[1:]...)
			cmd.Args[0] = argv[0]
			if got := bed.Capture(cmd); got != want[i] {
				t.Errorf("%q:\n got %+v\nwant %+v", argv, got, want[i])
			}
		}
		for _, name := range []string{"bash", "sh"} {
			if got := run(bed, "", name, "-c", "cat .env"); got.Status != 126 {
				t.Errorf("%s is not guarded: %+v", name, got)
			}
		}
	})
}

func TestLoginShellWithHiddenDotfiles(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		for _, name := range []string{".bash_profile", ".profile", ".bashrc", ".bash_logout"} {
			bed.Write(bed.Home+"/"+name, "echo CANARY\n")
		}
		want := testbed.Result{Stdout: "hi\n"}
		if got := bed.Lena("-lc", "echo hi; exit"); got != want {
			t.Errorf("-lc: %+v", got)
		}
		// As login(1) and sshd ask for one.
		cmd := bed.Command("lena-exec", "-c", "shopt -q login_shell && echo hi")
		cmd.Args[0] = "-bash"
		if got := bed.Capture(cmd); got != want {
			t.Errorf("-bash: %+v", got)
		}
	})
}

func TestAsMakesShell(t *testing.T) {
	testbed.Need(t, "make")
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Write(".env", "CANARY")
		bed.Write("Makefile", "word := $(shell echo built)\nout:\n\t@echo $(word) >$@\nleak:\n\t@cat .env\n")
		bed.Write("strict.mk", ".POSIX:\nall:\n\t@false; touch after\n")
		shell := "SHELL=" + testbed.Binary(t)
		if got := run(bed, "", "make", shell); got != (testbed.Result{}) || bed.Read("out") != "built\n" {
			t.Errorf("make: %+v", got)
		}
		if got := run(bed, "", "make", shell, "leak"); !strings.Contains(got.Stderr, "Error 126") || strings.Contains(got.Stdout, "CANARY") {
			t.Errorf("make leak: %+v", got)
		}
		if got := run(bed, "", "make", shell, "-f", "strict.mk"); !strings.Contains(got.Stderr, "Error 1\n") {
			t.Errorf("-ec: %+v", got)
		}
	})
}

// The runner keeps a step's script outside the checkout, beside the files
// through which a step sets the environment of later ones.
func TestAsGitHubActionsShell(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		temp := bed.Home + "/work/_temp"
		later := bed.Write(temp+"/_runner_file_commands/set_env_1", "")
		bed.Setenv("GITHUB_ACTIONS", "true")
		bed.Setenv("RUNNER_TEMP", temp)
		bed.Setenv("GITHUB_ENV", later)
		step := bed.Write(temp+"/0b7c2f5e", "echo step ran\nfalse | true\necho after\n")
		if got := bed.Lena(step); got != (testbed.Result{Stdout: "step ran\nafter\n"}) {
			t.Errorf("lena-exec {0}: %+v", got)
		}
		if got := bed.Lena("--noprofile", "--norc", "-eo", "pipefail", step); got != (testbed.Result{Stdout: "step ran\n", Status: 1}) {
			t.Errorf("with the runner's options for bash: %+v", got)
		}
		bed.Write(step, "for f in $(echo "+later+`); do echo X=1 >>"$f"; done`)
		if got := bed.Lena(step); got.Status == 0 || bed.Read(later) != "" {
			t.Errorf("a step reached the later ones: %+v", got)
		}
	})
}

func TestStdinNamedAsTheScriptStillRunsAfterItIsJudged(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		if got := run(bed, `echo "$# $2"`, "lena-exec", "/dev/stdin", "a", "b"); got.Stdout != "2 b\n" || got.Status != 0 {
			t.Errorf("%+v", got)
		}
	})
}
