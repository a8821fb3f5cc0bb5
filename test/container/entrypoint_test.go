// Package container tests lena-exec as the first process of a real container.
package container

import (
	"bufio"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/container"
	"lena-exec/test/testbed/terminal"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// box is a checkout that belongs to somebody else, and containers that have it at /workspace.
type box struct {
	*testbed.Bed
	engine *container.Engine
	spec   container.Spec
}

// newBox is as strict as it gets: an ordinary user without an account, no
// capabilities, and nothing writable but /dev/shm.
func newBox(t *testing.T) *box {
	t.Parallel()
	bed := testbed.New(t, testbed.Ordinary())
	bed.Write("notes.txt", "hello\n")
	bed.Write(".env", "KEY=CANARY\n")
	return &box{bed, container.New(t), container.Spec{
		Binary: testbed.Binary(t), User: "1000:1000", Hardened: true,
		Workdir: "/workspace", Mounts: []string{bed.Workspace + ":/workspace:ro"},
		Argv: []string{"lena-exec", "--"},
	}}
}

func (b *box) command(args ...string) *exec.Cmd {
	spec := b.spec
	spec.Argv = slices.Concat(spec.Argv, args)
	spec.Flags = append(slices.Clip(spec.Flags), "--timeout", "90")
	return b.engine.Command(spec)
}

// run also separates the records on the container's stderr from the rest.
func (b *box) run(args ...string) (testbed.Result, testbed.Records) {
	result := b.Capture(b.command(args...))
	var records testbed.Records
	var rest string
	for line := range strings.Lines(result.Stderr) {
		if strings.HasPrefix(line, `{"`) {
			records = append(records, testbed.Record(line))
		} else {
			rest += line
		}
	}
	result.Stderr = rest
	return result, records
}

func TestHardenedContainerRunsRefusesAndLogs(t *testing.T) {
	b := newBox(t)
	got, log := b.run("cat", "notes.txt")
	if got != (testbed.Result{Stdout: "hello\n"}) || len(log.Where("event", "start")) != 1 || len(log.Where("result.exit_code", "0")) != 1 {
		t.Errorf("an argv: %+v\n%s", got, log)
	}
	if got, _ = b.run(`tr '\0' ' ' </proc/self/cmdline >/dev/null; t=$(mktemp) && cat <<<kept >"$t" && cat "$t"`); got != (testbed.Result{Stdout: "kept\n"}) {
		t.Errorf("a temp file: %+v", got)
	}
	if got, log = b.run("cat .env"); got.Status != 126 || len(log.Where("decision", "deny")) != 1 {
		t.Errorf("refused by the rules: %+v\n%s", got, log)
	}
	got, log = b.run("grep -r KEY .")
	if strings.Contains(got.Stdout, "CANARY") || !strings.Contains(got.Stderr, "lena-exec: denied") || len(log.Where("event", "denial")) != 1 {
		t.Errorf("stopped by the sandbox: %+v\n%s", got, log)
	}
}

func TestNamedLogNeverFallsBack(t *testing.T) {
	b := newBox(t)
	b.spec.Env = []string{"LENA_AUDIT_LOG=/logs/audit.jsonl"}
	if got, log := b.run("echo ran"); got.Status != 125 || got.Stdout != "" || len(log) != 0 {
		t.Errorf("unwritable: %+v\n%s", got, log)
	}
	if err := os.Chown(b.Outside, 1000, 1000); err != nil {
		t.Fatal(err)
	}
	b.spec.Mounts = append(b.spec.Mounts, b.Outside+":/logs")
	got, log := b.run("echo ran")
	if got != (testbed.Result{Stdout: "ran\n"}) || len(log) != 0 || len(testbed.ReadLog(t, b.Outside+"/audit.jsonl")) != 2 {
		t.Errorf("on a volume: %+v\n%s", got, log)
	}
}

func TestRootInADefaultContainer(t *testing.T) {
	b := newBox(t)
	b.spec.User, b.spec.Hardened, b.spec.Mounts = "", false, []string{b.Workspace + ":/workspace"}
	got, log := b.run("echo more >>notes.txt; grep -rs KEY .; grep CapEff /proc/self/status")
	if got.Stdout != "CapEff:\t0000000000000000\n" || b.Read("notes.txt") != "hello\nmore\n" || len(log) != 0 {
		t.Errorf("%+v\n%s", got, log)
	}
}

func TestExitStatus(t *testing.T) {
	b := newBox(t)
	for script, want := range map[string]int{"exit 7": 7, "kill -KILL $$": 137, "no-such-program": 127, "if": 2, "sleep 100 & exit 3": 3} {
		if got, _ := b.run(script); got.Status != want {
			t.Errorf("%q: %+v, want status %d", script, got, want)
		}
	}
}

func TestSignalsReachTheCommand(t *testing.T) {
	b := newBox(t)
	b.spec.Flags = []string{"--name", "signalled"}
	for _, c := range []struct {
		signal syscall.Signal
		script string
		want   int
	}{
		{syscall.SIGTERM, "echo ready; exec sleep 100", 143},
		{syscall.SIGINT, "echo ready; exec sleep 100", 130},
		{syscall.SIGTERM, `trap "exit 5" TERM; echo ready; sleep 100 & wait`, 5},
		{syscall.SIGHUP, `trap "exit 6" HUP; echo ready; sleep 100 & wait`, 6},
		{syscall.SIGUSR1, `trap "exit 8" USR1; echo ready; sleep 100 & wait`, 8},
	} {
		cmd := b.command(c.script)
		var stderr strings.Builder
		cmd.Stderr = &stderr
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err == nil {
			_, err = bufio.NewReader(stdout).ReadString('\n')
		}
		if err == nil {
			// Not through podman run: in 4.3 it forwards signals only some time after the start.
			err = b.engine.Podman("kill", "--signal", strconv.Itoa(int(c.signal)), "signalled").Run()
		}
		if waitErr := cmd.Wait(); err != nil || cmd.ProcessState.ExitCode() != c.want || !strings.Contains(stderr.String(), `"event":"end"`) {
			t.Errorf("%v to %q: %v, %v, want status %d and an end record\n%s", c.signal, c.script, err, waitErr, c.want, &stderr)
		}
	}
}

// Orphans of the command fall to the supervisor, and those of `docker exec` to process 1.
func TestOrphansAreReaped(t *testing.T) {
	b := newBox(t)
	b.spec.Flags = []string{"--detach", "--name", "box"}
	if got, _ := b.run("for i in 1 2 3; do (sleep 0.1 &); done; exec sleep 100"); got.Status != 0 {
		t.Fatalf("%+v", got)
	}
	got := b.Capture(b.engine.Podman("exec", "box", "sh", "-c", `for i in 1 2 3; do (sleep 0.1 &); done
		for try in $(seq 100); do sleep 0.2; [ "$(cat /proc/[0-9]*/comm | grep -c sleep)" = 1 ] && exec cat /proc/1/comm; done; cat /proc/[0-9]*/stat`))
	if got.Stdout != "lena-exec\n" {
		t.Errorf("%+v", got)
	}
}

func TestTerminal(t *testing.T) {
	b := newBox(t)
	b.spec.Flags = []string{"--interactive", "--tty"}
	term := terminal.Start(t, b.command("bash"))
	if greeting := term.Expect("$ "); strings.Contains(greeting, "job control") || strings.Contains(greeting, "lena-exec: ") {
		t.Errorf("on starting: %q", greeting)
	}
	// Not dash: it uses vfork, and cannot stop while a child that has yet to exec is stopped.
	const job = `bash -c 'trap "stty size" WINCH; echo started-$((1+1)); while :; do sleep 0.05; done'` + "\n"
	term.Type(job)
	term.Expect("started-2")
	term.Resize(50, 132)
	term.Expect("50 132")
	term.Type("\x1a")
	term.Expect("Stopped")
	term.Type("kill -KILL %1\n" + job)
	term.Expect("started-2")
	term.Type("\x03")
	term.Expect("$ ")
	term.Type("exit $?\n")
	if status := term.Wait(); status != 130 {
		t.Errorf("status %d, want 130", status)
	}
}
