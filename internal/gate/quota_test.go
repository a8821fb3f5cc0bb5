package gate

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
		{"a named run never starts again", "/w", "post", "a", 3 * runWindow, false},
		{"no id, a day later", "/w", "post", "", 3 * runWindow, true},
		{"no id, second call", "/w", "post", "", 3 * runWindow, true},
		{"no id, third call", "/w", "post", "", 3 * runWindow, false},
		{"no id, another day later", "/w", "post", "", 5 * runWindow, true},
		{"and that day's second call", "/w", "post", "", 5 * runWindow, true},
	}
	var counters []counter
	start := time.Now()
	for _, step := range steps {
		next, err := count(counters, Quota{step.workspace, step.tool, step.run, 2}, start.Add(step.at))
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
		counters, _ = count(counters, Quota{"/w", "post", strconv.Itoa(run), 1}, time.Now())
	}
	if len(counters) != maxCounters {
		t.Errorf("%d counters, want %d", len(counters), maxCounters)
	}
	if _, err := count(counters, Quota{"/w", "post", "10", 1}, time.Now()); err == nil {
		t.Error("a counter was dropped though older ones could go")
	}
}

func TestPeekCountsNothing(t *testing.T) {
	state, call := t.TempDir(), Quota{"/w", "post", "a", 1}
	if err := errors.Join(call.peek(state), call.peek(state), call.take(state)); err != nil {
		t.Fatal(err)
	}
	if err := call.peek(state); !errors.Is(err, errExhausted) {
		t.Errorf("after the last call: %v", err)
	}
}

func TestDamagedStateFailsClosed(t *testing.T) {
	state, call := t.TempDir(), Quota{"/w", "post", "a", 5}
	if err := errors.Join(call.take(state), os.WriteFile(filepath.Join(counterDir(state), "ledger.json"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := call.take(state); err == nil {
		t.Error("an emptied ledger gave a fresh allowance")
	}
}
