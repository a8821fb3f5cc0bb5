package shell

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/terminal"
)

// counter prints a line for each SIGTERM, and ends at SIGWINCH. Both take the same
// way through lena-exec, so a second copy of the first would come before the last.
const counter = `$| = 1; $SIG{TERM} = sub { print "term\n" }; $SIG{WINCH} = sub { $done = 1 };
print "ready\n"; select undef, undef, undef, 0.01 until $done`

// shells are the command lines that take a script, bash's own first.
var shells = map[string][]string{
	"bash":      {"bash", "-c"},
	"lena-exec": {"lena-exec", "-c"},
	"nested":    {"lena-exec", "--", "lena-exec", "-c"},
}

// startReady starts a script as the leader of a process group, and reads its first line.
func startReady(t *testing.T, bed *testbed.Bed, shell []string, script string) (*exec.Cmd, *bufio.Reader) {
	t.Helper()
	cmd := bed.Command(shell[0], append(shell[1:len(shell):len(shell)], script)...)
	stdout, err := cmd.StdoutPipe()
	testbed.Must(t, err)
	testbed.Must(t, cmd.Start())
	lines := bufio.NewReader(stdout)
	if line, err := lines.ReadString('\n'); line != "ready\n" {
		t.Fatalf("%q: first line %q, %v", cmd.Args, line, err)
	}
	return cmd, lines
}

func eachShell(t *testing.T, test func(t *testing.T, bed *testbed.Bed, shell []string)) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Install(testbed.Binary(t), "bin/lena-exec")
		bed.Setenv("PATH", bed.Path("bin")+":"+bed.Getenv("PATH"))
		for name, shell := range shells {
			t.Run(name, func(t *testing.T) { test(t, bed, shell) })
		}
	})
}

func TestEachSignalArrivesOnce(t *testing.T) {
	testbed.Need(t, "perl")
	eachShell(t, func(t *testing.T, bed *testbed.Bed, shell []string) {
		bed.Write("counter.pl", counter)
		// A program that makes a group of its own stays where it is if it leads one already.
		for _, script := range []string{"exec perl counter.pl", `exec perl -e 'setpgrp; do "./counter.pl"'`} {
			if len(shell) > 2 && strings.Contains(script, "setpgrp") {
				continue // a nested call does not lead its group
			}
			cmd, lines := startReady(t, bed, shell, script)
			pid := cmd.Process.Pid
			for _, target := range []int{-pid, -pid, pid, pid} {
				testbed.Must(t, syscall.Kill(target, syscall.SIGTERM))
				if line, _ := lines.ReadString('\n'); line != "term\n" {
					t.Fatalf("%s: after a signal to %d: %q", script, target, line)
				}
				bed.Works("true") // time for a second copy to arrive
			}
			testbed.Must(t, syscall.Kill(pid, syscall.SIGWINCH))
			if extra, _ := io.ReadAll(lines); len(extra) != 0 || cmd.Wait() != nil {
				t.Errorf("%s: further signals arrived: %q; %v", script, extra, cmd.ProcessState)
			}
		}
	})
}

func TestWhoeverSendsASignalSeesItAsTheCauseOfDeath(t *testing.T) {
	eachShell(t, func(t *testing.T, bed *testbed.Bed, shell []string) {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGQUIT} {
			for _, sign := range []int{1, -1} {
				cmd, _ := startReady(t, bed, shell, `ulimit -c 0; exec sh -c 'echo ready; exec sleep 100'`)
				testbed.Must(t, syscall.Kill(sign*cmd.Process.Pid, signal))
				_ = cmd.Wait()
				if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != signal || status.CoreDump() {
					t.Errorf("%v to %d times the pid: %v", signal, sign, cmd.ProcessState)
				}
			}
		}
	})
}

// A command can die of a group's signal before lena-exec has handled its own copy. Here it never does: the signal is blocked.
func TestAGroupSignalIsTheCauseOfDeathHoweverLateItIsHandled(t *testing.T) {
	testbed.Need(t, "perl")
	eachShell(t, func(t *testing.T, bed *testbed.Bed, shell []string) {
		bed.Write("unblock.pl", `use POSIX; sigprocmask SIG_SETMASK, POSIX::SigSet->new; $| = 1; print "ready\n"; sleep 100`)
		cmd, _ := startReady(t, bed, append([]string{"env", "--block-signal=USR1"}, shell...), "exec perl unblock.pl")
		testbed.Must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGUSR1))
		_ = cmd.Wait()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGUSR1 {
			t.Error(cmd.ProcessState)
		}
	})
}

func TestCtrlCEndsTheCallersLoop(t *testing.T) {
	eachShell(t, func(t *testing.T, bed *testbed.Bed, shell []string) {
		// A command that handles the signal and exits lets the loop go on.
		for trap, want := range map[string]int{"exec": -1, `trap "exit 130" INT;`: 7} {
			script := trap + ` sh -c "echo ready; exec sleep 100"`
			loop := "for i in 1; do " + strings.Join(shell, " ") + " '" + script + "'; done; exit 7"
			term := terminal.Start(t, bed.Command("bash", "-c", loop))
			term.Expect("ready")
			term.Type(ctrlC)
			if got := term.Wait(); got != want {
				t.Errorf("%s: status %d, want %d", loop, got, want)
			}
		}
	})
}

// Agents start each command in a group or session of its own, and signal that on a timeout.
func TestAGroupSignalFromInsideReachesAllOfANestedCallOnce(t *testing.T) {
	testbed.Need(t, "perl", "python3")
	const agent = `import os, signal, subprocess, sys, time
for apart in os.setsid, os.setpgrp:
    call = subprocess.Popen(sys.argv[1:], preexec_fn=apart, stdout=subprocess.PIPE, text=True)
    call.stdout.readline(), call.stdout.readline()
    os.killpg(call.pid, signal.SIGTERM)
    time.sleep(0.2)
    os.killpg(call.pid, signal.SIGWINCH)
    print(call.communicate(timeout=20)[0].count("term"))`
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Install(testbed.Binary(t), "lena-exec")
		bed.Write("counter.pl", counter)
		bed.Write("agent.py", agent)
		const script = ` -c 'perl counter.pl & exec perl counter.pl'`
		want := bed.Shell("python3 agent.py bash" + script)
		if got := bed.Works("python3 agent.py ./lena-exec" + script); got != want || want != "2\n2\n" {
			t.Errorf("signals counted: %q, and under bash %q", got, want)
		}
	})
}

func TestAnAccountWithManyGroupsCanSignalItsJobs(t *testing.T) {
	testbed.NeedRoot(t, "to give an account groups")
	bed := testbed.New(t, testbed.Ordinary())
	cmd := bed.Command("lena-exec", "--", "sleep 100 & kill $!; wait $!; echo $?")
	for i := range uint32(801) {
		cmd.SysProcAttr.Credential.Groups = append(cmd.SysProcAttr.Credential.Groups, 1_000_000_000+i)
	}
	if got := bed.Capture(cmd); got.Stdout != strconv.Itoa(128+int(syscall.SIGTERM))+"\n" {
		t.Errorf("%+v", got)
	}
}

func TestASignalThatEndsAToolCallReachesItsCommandOnce(t *testing.T) {
	testbed.Need(t, "perl")
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Write("counter.pl", `open STDOUT, ">counted"; `+counter)
		for _, sign := range []int{1, -1} {
			bed.Write("counted", "")
			cmd := bed.Command("lena-exec", "mcp")
			requests, err := cmd.StdinPipe()
			testbed.Must(t, err)
			testbed.Must(t, cmd.Start())
			_, err = io.WriteString(requests, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
				`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"run_shell","arguments":{"command":"perl counter.pl"}}}
`)
			testbed.Must(t, err)
			bed.Shell("until [ -s counted ]; do sleep 0.01; done")
			testbed.Must(t, syscall.Kill(sign*cmd.Process.Pid, syscall.SIGTERM))
			_ = cmd.Wait()
			if got := bed.Read("counted"); got != "ready\nterm\n" {
				t.Errorf("after a signal to %d times the pid: %q", sign, got)
			}
		}
	})
}

func TestCtrlCEndsALoopOfToolCalls(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		const loop = `for i in 1; do lena-exec call run_shell command='echo >started; exec sleep 100'; done; exit 7`
		term := terminal.Start(t, bed.Command("bash", "-c", loop))
		bed.Shell("until [ -s started ]; do sleep 0.01; done")
		term.Type(ctrlC)
		if got := term.Wait(); got != -1 {
			t.Errorf("the loop went on, to status %d", got)
		}

		// As when the tool is the quicker to get Ctrl-C. One that has handled it lets the loop go on.
		for script, want := range map[string]string{"kill -INT $$": "signal: interrupt", "exit 130": "exit status 130"} {
			if err := bed.Command("lena-exec", "call", "run_shell", "command="+script).Run(); fmt.Sprint(err) != want {
				t.Errorf("%s: %v, want %s", script, err, want)
			}
		}
	})
}
