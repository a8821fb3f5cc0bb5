package shell

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/terminal"
)

// callOnTerminal runs a caller that, like an agent, does no job control: the call
// stays in the terminal's foreground group. The script is in the variable SCRIPT.
// Afterwards the caller lets the jobs go on, and gives them time to read first.
func callOnTerminal(t *testing.T, bed *testbed.Bed, script, redirections string) *terminal.Terminal {
	bed.Setenv("SCRIPT", script)
	return terminal.Start(t, bed.Command("bash", "-c", `lena-exec -c "$SCRIPT" `+redirections+`
		echo "returned $?"; touch later; until [ -e typed-in ]; do sleep 0.02; done
		sleep 0.3; read -r -t 5 line; echo "the caller read [$line]"; read -r`))
}

const awaitReturn = `until [ -e later ]; do sleep 0.02; done; `

// hideOnSocket keeps the terminal where no process's list of descriptors shows it.
const hideOnSocket = `python3 -c '
import os, socket, time
here, there = socket.socketpair()
socket.send_fds(here, [b"x"], [0])
os.close(0)
if os.fork() == 0:
    while not os.path.exists("later"): time.sleep(0.02)
    line = os.read(socket.recv_fds(there, 1, 1)[1][0], 99)
    open("typed", "wb").write(line)'`

func TestAJobLeftBehindGetsNoLaterTyping(t *testing.T) {
	const noStreams = "</dev/null >/dev/null 2>&1"
	for _, test := range []struct {
		name, script, redirections string
		ended                      bool
	}{
		{"opens it with no stream on it", `(head -n1 </dev/tty >typed) &`, noStreams, false},
		{"opens it later", `(` + awaitReturn + `head -n1 </dev/tty >typed) &`, "", false},
		{"opens its stderr anew", `(` + awaitReturn + `head -n1 </dev/stderr >typed) &`, "", false},
		{"reads its stderr", `(` + awaitReturn + `head -n1 <&2 >typed) &`, "", false},
		{"makes a nested call", `(` + awaitReturn + `lena-exec -c 'head -n1 </dev/tty >typed') &`, "", false},
		{"opened it during the call", `exec 3</dev/tty; head -n1 <&3 >typed &`, "", true},
		{"keeps its stdin", `head -n1 <&0 >typed &`, "", true},
		{"has /dev/tty as its stdin", `head -n1 <&0 >typed &`, "</dev/tty", true},
		{"leaves the session", `setsid head -n1 <&0 >typed &`, "", true},
		{"hides it on a socket", hideOnSocket, "", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
				term := callOnTerminal(t, bed, test.script, test.redirections)
				shown := term.Expect("returned 0")
				if strings.Contains(shown, "was ended") != test.ended {
					t.Errorf("a job should be said to have been ended: %v; shown: %q", test.ended, shown)
				}
				term.Type("dummy-password\n")
				bed.Write("typed-in", "")
				term.Expect("the caller read ")
				if got := term.Expect("]"); got != "[dummy-password" {
					t.Errorf("the caller read %s], and the job %q", got, bed.Read("typed"))
				}
			})
		})
	}
}

// Job control binds only the session that a terminal controls, and this one controls none.
func TestAJobGetsNoLaterTypingFromATerminalThatIsOnlyAStream(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		keyboard, line, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer keyboard.Close()
		defer line.Close()
		call := bed.Command("lena-exec", "-c", `head -n1 <&0 >typed 2>&1 &`)
		call.Stdin = line
		if result := bed.Capture(call); !strings.Contains(result.Stderr, "was ended") {
			t.Errorf("the call says %q", result.Stderr)
		}
		_, _ = keyboard.WriteString("dummy-password\n")
		time.Sleep(200 * time.Millisecond)
		if typed, _ := os.ReadFile(bed.Path("typed")); len(typed) > 0 {
			t.Errorf("the job read %q", typed)
		}
	})
}

func TestACommandWithNoStreamOnTheTerminalCannotOpenIt(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		script := `{ : </dev/tty || echo no-read; : >/dev/tty || echo no-write; : <"$(cat name)" || echo no-name; } >seen`
		term := callOnTerminal(t, bed, script, "</dev/null >/dev/null 2>&1 $(tty >name)")
		term.Expect("returned 0")
		if seen := bed.Read("seen"); seen != "no-read\nno-write\nno-name\n" {
			t.Errorf("got %q", seen)
		}
	})
}

func TestAJobThatOnlyPrintsOutlivesTheCall(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		term := callOnTerminal(t, bed, `(`+awaitReturn+`echo out-$((1+1)); echo tty-$((1+1)) >/dev/tty) &`, "")
		if shown := term.Expect("returned 0"); shown != "" {
			t.Errorf("the call showed %q", shown)
		}
		term.Expect("out-2")
		term.Expect("tty-2")
	})
}

func TestACommandReadsTheTerminalDuringTheCall(t *testing.T) {
	for _, test := range []struct{ name, script, redirections, prompt, keys, want string }{
		{"a prompt", `echo word?; read -r word </dev/tty; echo "got-$word"`, "</dev/null", "word?", "it\n", "got-it"},
		{"a pager", `seq 1000 | TERM=dumb more; echo left-$?`, "", "More", "q", "left-0"},
		{"a nested pager", `lena-exec -c 'seq 1000 | TERM=dumb more'; echo left-$?`, "", "More", "q", "left-0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
				term := callOnTerminal(t, bed, test.script, test.redirections)
				term.Expect(test.prompt)
				term.Type(test.keys)
				if shown := term.Expect(test.want); strings.Contains(shown, "999") {
					t.Errorf("it did not wait for the keys: %q", shown)
				}
				term.Expect("returned 0")
			})
		})
	}
}
