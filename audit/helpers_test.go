package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scratchLog(t testing.TB) string { return filepath.Join(t.TempDir(), "audit.jsonl") }

func openLog(t testing.TB, config Config) *Log {
	t.Helper()
	log, err := Open(config, nil)
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func start(command string) *Record {
	return &Record{
		RunID: "run", ID: NewID(), Event: EventStart, Entry: EntryCLI, Workspace: "/src/app", Cwd: "/src/app",
		Tool: ShellTool, Args: map[string]string{CommandArg: command}, Decision: "allow",
	}
}

// fill appends the commands "echo 1" to "echo n".
func fill(t testing.TB, config Config, n int) {
	t.Helper()
	log := openLog(t, config)
	for i := range n {
		must(t, log.Append(start(fmt.Sprint("echo ", i+1))))
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func readLines(t testing.TB, path string) []string {
	t.Helper()
	return slices.Collect(strings.Lines(readFile(t, path)))
}

func writeLines(t testing.TB, path string, lines ...string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600))
}

func snapshot(t testing.TB, path string) *Snapshot {
	t.Helper()
	s, err := OpenSnapshot(path)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func verify(t testing.TB, path string, kept ...Head) *Verification {
	t.Helper()
	v, err := snapshot(t, path).Verify(VerifyOptions{Kept: append(kept, Head{})[0]})
	must(t, err)
	return v
}

// findings spells what was found as "edited@3 removed@7".
func findings(v *Verification) string {
	var words []string
	for _, f := range v.Findings {
		words = append(words, fmt.Sprintf("%s@%d", f.Kind, f.Line))
	}
	return strings.Join(words, " ")
}

func wantFindings(t testing.TB, path, want string) {
	t.Helper()
	if v := verify(t, path); findings(v) != want {
		t.Fatalf("found %q, want %q: %+v", findings(v), want, v.Findings)
	}
}

func wantIntact(t testing.TB, path string, records int) {
	t.Helper()
	if v := verify(t, path); len(v.Findings) > 0 || v.Records != records {
		t.Fatalf("%d records, want %d; findings: %+v", v.Records, records, v.Findings)
	}
}

func invocations(t testing.TB, path string, filter Filter, limit int) (all []*Invocation) {
	t.Helper()
	selection, err := snapshot(t, path).Select(filter, limit)
	must(t, err)
	must(t, selection.Each(func(v *Invocation) error {
		all = append(all, v)
		return nil
	}))
	return all
}
