package audit

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSelect(t *testing.T) {
	path := scratchLog(t)
	log := openLog(t, Config{Path: path, RotateBytes: 600})
	add := func(id string, event Event, change func(*Record)) *Record {
		record := start("true")
		record.ID, record.Event = id, event
		if event == EventEnd {
			record.Result = &Result{}
		}
		if change != nil {
			change(record)
		}
		must(t, log.Append(record))
		return record
	}
	add("orphan", EventEnd, nil)
	add("stopped", EventStart, nil)
	add("probed", EventStart, func(r *Record) { r.Args[CommandArg] = strings.Repeat("long ", 200_000) })
	add("refused", EventStart, func(r *Record) { r.Decision, r.RunID = "deny", "a \"run\"\xff" })
	add("stopped", EventDenial, func(r *Record) { r.Decision = "deny" })
	add("probed", EventDenial, func(r *Record) { r.Decision, r.Quiet = "deny", true })
	add("probed", EventEnd, nil)
	add("stopped", EventEnd, nil)
	time.Sleep(time.Millisecond)
	hook := add("hook", EventStart, func(r *Record) { r.Entry, r.Workspace = EntryHook, "/src/other" })
	add("judged", EventStart, func(r *Record) { r.JudgedOnly, r.Args["decision"] = true, "deny" })
	add("running", EventStart, func(r *Record) { r.Decision, r.Approval = "ask", &Approval{Answer: Approved} })

	for _, c := range []struct {
		filter Filter
		limit  int
		want   string // each id, its number of records, and "?" if it is unfinished
	}{
		{Filter{}, 0, "orphan1 stopped3 probed3 refused1 hook1 judged1 running1?"},
		{Filter{}, 2, "judged1 running1?"},
		{Filter{Denied: true}, 0, "stopped3 refused1"},
		{Filter{Denied: true}, 1, "refused1"},
		{Filter{RunID: "a \"run\"\xff"}, 0, "refused1"},
		{Filter{RunID: "ru"}, 0, ""},
		{Filter{Workspace: "/src/other"}, 0, "hook1"},
		{Filter{IDPrefix: "r"}, 0, "refused1 running1?"},
		{Filter{Since: hook.Time}, 0, "hook1 judged1 running1?"},
		{Filter{Since: hook.Time.Add(2 * clockSlack)}, 0, ""},
	} {
		var got []string
		for _, v := range invocations(t, path, c.filter, c.limit) {
			got = append(got, fmt.Sprint(v.Start.ID, len(v.Records), map[bool]string{true: "?"}[v.Unfinished()]))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v, limit %d: got %q, want %q", c.filter, c.limit, got, c.want)
		}
	}
}

func TestALaterFormatIsNotMisread(t *testing.T) {
	path := scratchLog(t)
	writeLines(t, path, `{"v":2,"id":"a","event":"start","args":[]}`)
	if _, err := snapshot(t, path).Select(Filter{RunID: "run"}, 0); err == nil || !strings.Contains(err.Error(), "newer lena-exec") {
		t.Errorf("got %v", err)
	}
}

func TestOverlongLinesArePassedOver(t *testing.T) {
	path := scratchLog(t)
	fill(t, Config{Path: path}, 2)
	lines := readLines(t, path)
	writeLines(t, path, lines[0], strings.Repeat("x", MaxLine+readChunk), "\n", lines[1])
	wantFindings(t, path, "inserted@2")
	if got := len(invocations(t, path, Filter{}, 0)); got != 2 {
		t.Errorf("read %d invocations", got)
	}
}

func TestFollow(t *testing.T) {
	for _, existing := range []int{0, 5} {
		path := scratchLog(t)
		config := Config{Path: path, RotateBytes: 1000}
		fill(t, config, existing)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		numbers := make(chan uint64, 100)
		go func() {
			defer close(numbers)
			if err := Follow(ctx, path, Filter{}, 2, func(r *Stored) error { numbers <- r.Seq; return nil }); err != nil {
				t.Error(err)
			}
		}()
		next := uint64(max(1, existing-1))
		for _, burst := range []int{0, 1, 20, 1} {
			fill(t, config, burst)
			for existing += burst; next <= uint64(existing); next++ {
				if got := <-numbers; got != next {
					t.Fatalf("got record %d, want %d", got, next)
				}
			}
		}
		cancel()
		if extra, more := <-numbers; more {
			t.Errorf("record %d came again", extra)
		}
	}
}

func TestManyInvocationsKeepTheirOrder(t *testing.T) {
	const many = 10_000
	path := scratchLog(t)
	fill(t, Config{Path: path}, many)
	all := invocations(t, path, Filter{}, 0)
	for i, v := range all {
		if len(all) != many || len(v.Records) != 1 || v.Start.Seq != uint64(i+1) {
			t.Fatalf("invocation %d of %d is record %d", i+1, len(all), v.Start.Seq)
		}
	}
}
