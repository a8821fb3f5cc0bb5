package quota

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func TestWhoseAllowanceACallUses(t *testing.T) {
	steps := []struct {
		name, workspace, tool, run string
		at                         time.Duration
		admitted                   bool
	}{
		{"first call", "/w", "post", "a", 0, true},
		{"second call", "/w", "post", "a", 0, true},
		{"third call", "/w", "post", "a", 0, false},
		{"id left out", "/w", "post", "", time.Hour, false},
		{"another tool", "/w", "lint", "a", time.Hour, true},
		{"another workspace", "/v", "post", "a", time.Hour, true},
		{"another run", "/w", "post", "b", time.Hour, true},
		{"id left out joins the latest run", "/w", "post", "", time.Hour, true},
		{"and was counted there", "/w", "post", "b", time.Hour, false},
		{"a named run never starts again", "/w", "post", "a", 3 * Window, false},
		{"no id, a day later", "/w", "post", "", 3 * Window, true},
		{"no id, second call", "/w", "post", "", 3 * Window, true},
		{"no id, third call", "/w", "post", "", 3 * Window, false},
		{"no id, another day later", "/w", "post", "", 5 * Window, true},
		{"and that day's second call", "/w", "post", "", 5 * Window, true},
	}
	var counters []counter
	start := time.Now()
	for _, step := range steps {
		next, err := take(counters, Call{step.workspace, step.tool, step.run, 2}, start.Add(step.at))
		if (err == nil) != step.admitted {
			t.Fatalf("%s: %v, want admitted = %v", step.name, err, step.admitted)
		}
		if err == nil {
			counters = next
		}
	}
}

func TestStateIsBounded(t *testing.T) {
	var counters []counter
	for run := range maxCounters + 10 {
		counters, _ = take(counters, Call{"/w", "post", strconv.Itoa(run), 1}, time.Now())
	}
	if len(counters) != maxCounters {
		t.Errorf("%d counters, want %d", len(counters), maxCounters)
	}
	if _, err := take(counters, Call{"/w", "post", "10", 1}, time.Now()); err == nil {
		t.Error("a counter was dropped though older ones could go")
	}
}

func TestPeekCountsNothing(t *testing.T) {
	state, call := t.TempDir(), Call{"/w", "post", "a", 1}
	if err := errors.Join(Peek(state, call), Peek(state, call), Take(state, call)); err != nil {
		t.Fatal(err)
	}
	if err := Peek(state, call); !errors.Is(err, ErrExhausted) {
		t.Errorf("after the last call: %v", err)
	}
}

func TestDamagedStateFailsClosed(t *testing.T) {
	state, call := t.TempDir(), Call{"/w", "post", "a", 5}
	if err := errors.Join(Take(state, call), os.WriteFile(filepath.Join(dir(state), "ledger.json"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := Take(state, call); err == nil {
		t.Error("an emptied ledger gave a fresh allowance")
	}
}
