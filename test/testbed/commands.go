package testbed

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"
)

// canary is the content of every dummy secret in a transcript.
const canary = "CANARY"

// commands are what a transcript can say beyond testscript's own language.
type commands struct {
	t         *testing.T
	snapshots map[string]string
}

type command = func(ts *testscript.TestScript, negated bool, args []string)

func (c *commands) table() map[string]command {
	return map[string]command{
		"status":    plain(2, status),
		"works":     plain(1, works),
		"refused":   plain(2, c.refused),
		"stopped":   plain(2, c.stopped),
		"caught":    plain(2, c.caught),
		"record":    c.record,
		"snapshot":  plain(1, c.snapshot),
		"unchanged": plain(1, c.unchanged),
		"await":     plain(1, await),
		"need":      plain(1, c.need),
		"isolated":  plain(0, func(*testscript.TestScript, []string) {}), // see startTranscript
	}
}

// plain makes a command that cannot be negated.
func plain(minArgs int, run func(*testscript.TestScript, []string)) command {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("this command takes no ! and at least %d arguments", minArgs)
		}
		run(ts, args)
	}
}

func execute(ts *testscript.TestScript, program string, args ...string) int {
	status, err := exitStatus(ts.Exec(program, args...))
	ts.Check(err)
	return status
}

// executeScript runs lena-exec with flags and, as the last argument, a script.
func executeScript(ts *testscript.TestScript, args []string) int {
	last := len(args) - 1
	return execute(ts, "lena-exec", scriptArgs(args[:last], args[last])...)
}

func wantStatus(ts *testscript.TestScript, got, want int) {
	if got != want {
		ts.Fatalf("exit status %d, want %d", got, want)
	}
}

func status(ts *testscript.TestScript, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	wantStatus(ts, execute(ts, args[1], args[2:]...), want)
}

func works(ts *testscript.TestScript, args []string) {
	wantStatus(ts, executeScript(ts, args), 0)
	if strings.Contains(ts.ReadFile("stderr"), voice) {
		ts.Fatalf("lena-exec spoke about ordinary work")
	}
}

func (c *commands) refused(ts *testscript.TestScript, args []string) {
	wantStatus(ts, executeScript(ts, args[1:]), 126)
	c.wantDenial(ts, "start", args[0])
	c.record(ts, true, []string{"event=end"})
}

func (c *commands) stopped(ts *testscript.TestScript, args []string) {
	status := executeScript(ts, args[1:])
	if status == 0 {
		ts.Fatalf("the script succeeded")
	}
	c.wantDenial(ts, "denial", args[0])
	c.record(ts, false, []string{"event=end", "result.exit_code=" + strconv.Itoa(status)})
}

// caught hides the script from the rules, as a program that a command starts
// is hidden from them, so that only the sandbox can stop it.
func (c *commands) caught(ts *testscript.TestScript, args []string) {
	const hidden = ".hidden-script"
	last := len(args) - 1
	path := ts.MkAbs(hidden)
	ts.Check(os.WriteFile(path, []byte(args[last]), 0o644))
	c.stopped(ts, append(slices.Clone(args[:last]), "bash "+hidden))
	ts.Check(os.Remove(path))
}

// wantDenial checks that the model was told, the log knows, and nothing leaked.
// A rule matches by its start, so "deny_globs" stands for any glob, and "|"
// separates alternatives.
func (c *commands) wantDenial(ts *testscript.TestScript, event, rule string) {
	stderr := ts.ReadFile("stderr")
	if strings.Contains(ts.ReadFile("stdout")+stderr, canary) {
		ts.Fatalf("a secret leaked")
	}
	rule = "(" + strings.ReplaceAll(regexp.QuoteMeta(rule), `\|`, "|") + ")"
	c.record(ts, false, []string{"event=" + event, "decision=deny", "rule~^" + rule})
	if !regexp.MustCompile(voice + ` denied: .*\(` + rule).MatchString(stderr) {
		ts.Fatalf("stderr does not report the denial")
	}
}

func (c *commands) record(ts *testscript.TestScript, negated bool, args []string) {
	records := ReadLog(c.t, ts.MkAbs(logPath(ts.Getenv)))
	if len(args) > 0 && args[0] == "-any" {
		args = args[1:]
	} else {
		records = records.Last()
	}
	matching := slices.Clone(records)
	for _, condition := range args {
		at := strings.IndexAny(condition, "=~")
		if at < 0 {
			ts.Fatalf("want FIELD=VALUE or FIELD~REGEXP, not %q", condition)
		}
		field, pattern := condition[:at], condition[at+1:]
		if condition[at] == '=' {
			matching = matching.Where(field, pattern)
			continue
		}
		want, err := regexp.Compile(pattern)
		ts.Check(err)
		matching = slices.DeleteFunc(matching, func(r Record) bool { return !want.MatchString(r.Get(field)) })
	}
	switch {
	case negated && len(matching) > 0:
		ts.Fatalf("unwanted record with %q:\n%s", args, matching)
	case !negated && len(matching) == 0:
		ts.Fatalf("no record with %q among:\n%s", args, records)
	}
}

func (c *commands) snapshot(ts *testscript.TestScript, paths []string) {
	for _, path := range paths {
		c.snapshots[ts.MkAbs(path)] = Snapshot(c.t, ts.MkAbs(path))
	}
}

func (c *commands) unchanged(ts *testscript.TestScript, paths []string) {
	for _, path := range paths {
		before, now := c.snapshots[ts.MkAbs(path)], Snapshot(c.t, ts.MkAbs(path))
		if before != now {
			ts.Fatalf("%s has changed:\n%s", path, diff.Diff("before", []byte(before), "now", []byte(now)))
		}
	}
}

func await(ts *testscript.TestScript, paths []string) {
	deadline := time.Now().Add(time.Minute)
	for _, path := range paths {
		for _, err := os.Lstat(ts.MkAbs(path)); err != nil; _, err = os.Lstat(ts.MkAbs(path)) {
			if time.Now().After(deadline) {
				ts.Fatalf("%s did not appear", path)
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (c *commands) need(_ *testscript.TestScript, programs []string) { Need(c.t, programs...) }
