package shell

import (
	"strings"
	"testing"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/terminal"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"
	ctrlZ = "\x1a"
)

// foreground is a job that says when it has the terminal. Like every marker
// here, what it prints differs from what is typed, which is echoed.
const foreground = `sh -c 'echo started-$((1+1)); exec sleep 100'` + "\n"

func TestInteractiveSession(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Write(".env", "CANARY")
		bed.Write(bed.Home+"/.bashrc", "echo CANARY\n")
		bed.Setenv("TERM", "dumb")
		term := terminal.Start(t, bed.Command("lena-exec"))
		term.Type("PS1=ready-$((1+1)):\n")
		prompt := func() string { t.Helper(); return term.Expect("ready-2:") }
		says := func(keys, want string) {
			t.Helper()
			term.Type(keys)
			if got := prompt(); !strings.Contains(got, want) || strings.Contains(got, "CANARY") {
				t.Fatalf("after %q: got %q, want %q", keys, got, want)
			}
		}
		if greeting := prompt(); strings.Contains(greeting, "CANARY") || strings.Contains(greeting, "denied") || strings.Contains(greeting, "job control") {
			t.Errorf("on starting: %q", greeting)
		}

		says("mkdir sub; cd sub; kept=$((6*7))\n", "")
		says("echo ${PWD##*/}-$kept >/dev/tty; cd ..\n", "sub-42")
		says("cat .env\n", "lena-exec: denied")

		term.Type(foreground)
		term.Expect("started-2")
		says(ctrlC, "")
		says("echo status-$?\n", "status-130")

		term.Type(foreground)
		term.Expect("started-2")
		says(ctrlZ, "Stopped")
		says("bg; jobs\n", "Running")
		says("kill %1; wait %1; echo status-$?\n", "status-143")

		term.Type(`sh -c 'echo started-$((1+1)); read word; echo "got-$word"'` + "\n")
		term.Expect("started-2")
		says(ctrlZ, "Stopped")
		says("fg\nit\n", "got-it")

		term.Type(`sh -c 'trap "stty size; exit" WINCH; echo started-$((1+1)); while :; do sleep 0.05; done'` + "\n")
		term.Expect("started-2")
		term.Resize(50, 132)
		says("", "50 132")

		says("(exit 9)\n", "")
		term.Type(ctrlD)
		if rest := term.Expect("exit"); strings.Contains(rest, "denied") {
			t.Errorf("on leaving: %q", rest)
		}
		if status := term.Wait(); status != 9 {
			t.Errorf("status %d, want 9", status)
		}
		if log := bed.Log(); len(log.Where("event", "denial")) == 0 || len(log.Where("result.exit_code", "9")) != 1 {
			t.Errorf("the log lacks the denial or the end:\n%s", log)
		}
	})
}

// Aider runs each command so.
func TestInteractiveCommandOnATerminal(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		term := terminal.Start(t, bed.Command("lena-exec", "-i", "-c", `read -rp 'name? ' name; echo "hello $name"; exit 3`))
		if before := term.Expect("name? "); before != "" {
			t.Errorf("before the prompt: %q", before)
		}
		term.Type("you\n")
		term.Expect("hello you")
		if status := term.Wait(); status != 3 {
			t.Errorf("status %d, want 3", status)
		}
	})
}

func TestOneCommandIsAJobOfTheCallersShell(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Setenv("TERM", "dumb")
		bed.Setenv("PS1", "ready:")
		term := terminal.Start(t, bed.Command("bash", "--norc"))
		term.Expect("ready:")
		// It waits in loops: bash's read takes keys meant for the caller, or misses a signal, if they come at once.
		term.Type(`lena-exec -c 'trap "echo caught-$((1+1)); exit 5" INT; echo started-$((1+1)); until [ -e go ]; do :; done; ` +
			`echo asking-$((1+1)); read w; echo "got-$w"; while :; do :; done'` + "\n")
		term.Expect("started-2")
		term.Type(ctrlZ)
		term.Expect("Stopped")
		term.Expect("ready:")
		term.Type(">go; fg\n")
		term.Expect("asking-2")
		term.Type("it\n")
		term.Expect("got-it")
		term.Type(ctrlC)
		term.Expect("caught-2")
		if shown := term.Expect("ready:"); strings.Contains(shown, "caught") {
			t.Errorf("Ctrl-C came twice: %q", shown)
		}
		term.Type("exit $?\n")
		if status := term.Wait(); status != 5 {
			t.Errorf("status %d, want 5", status)
		}
	})
}
