package gate

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lena-exec/audit"
)

func push(entry string) Question {
	return Question{Workspace: "/w", Cwd: "/w", Tool: "run_shell", Command: "git push \xff", Rule: "high-impact", Entry: entry}
}

func logged(Ticket) error { return nil }

func wantRedeemed(t *testing.T, state string, q Question, want bool) string {
	t.Helper()
	id, approved, err := redeem(state, q, redeemerAt(q.Entry))
	if err != nil || approved != want {
		t.Fatalf("redeem(%+v) = %v, %v; want %v", q, approved, err, want)
	}
	return id
}

func grant(t *testing.T, state string, q Question) {
	t.Helper()
	if err := closeQuestion(state, wantRedeemed(t, state, q, false), audit.Approved, logged); err != nil {
		t.Fatal(err)
	}
}

func TestApprovalCoversOneCommandOnce(t *testing.T) {
	state := t.TempDir()
	grant(t, state, push("cli"))
	for _, change := range []func(*Question){
		func(q *Question) { q.Command += " --force" },
		func(q *Question) { q.Command = "git push \xfe" },
		func(q *Question) { q.Cwd = "/w/vendor" },
		func(q *Question) { q.Workspace = "/" },
		func(q *Question) { q.Tool = "deploy" },
		func(q *Question) { q.Rule = "destructive" },
	} {
		other := push("cli")
		change(&other)
		wantRedeemed(t, state, other, false)
	}
	var runs atomic.Int32
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			if _, approved, _ := redeem(state, push("cli"), byClient); approved {
				runs.Add(1)
			}
		})
	}
	racers.Wait()
	if runs.Load() != 1 {
		t.Errorf("one approval let the command run %d times", runs.Load())
	}
}

func TestQuestionsAndAnswersExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		state := t.TempDir()
		id := wantRedeemed(t, state, push("cli"), false)
		time.Sleep(lifetime)
		if err := closeQuestion(state, id, audit.Approved, logged); !errors.Is(err, ErrUnknown) {
			t.Errorf("answering an expired question: %v", err)
		}
		grant(t, state, push("cli"))
		time.Sleep(lifetime)
		grant(t, state, push("cli"))
		time.Sleep(lifetime - time.Second)
		wantRedeemed(t, state, push("cli"), true)
	})
}

func TestNoAndUnloggedYesApproveNothing(t *testing.T) {
	state := t.TempDir()
	id := wantRedeemed(t, state, push("cli"), false)
	if err := closeQuestion(state, id, audit.Approved, func(Ticket) error { return errors.New("disk full") }); err == nil {
		t.Error("an answer that was not logged took effect")
	}
	if again := wantRedeemed(t, state, push("cli"), false); again != id {
		t.Errorf("asking again changed the id from %s to %s", id, again)
	}
	if err := closeQuestion(state, id, audit.Refused, logged); err != nil {
		t.Fatal(err)
	}
	if err := closeQuestion(state, id, audit.Approved, logged); !errors.Is(err, ErrUnknown) {
		t.Errorf("a no was turned into a yes: %v", err)
	}
	wantRedeemed(t, state, push("cli"), false)
}

func TestReferralServesOnlyTheClientsOwnCommand(t *testing.T) {
	state := t.TempDir()
	for range 2 {
		if _, err := refer(state, push("hook")); err != nil {
			t.Fatal(err)
		}
	}
	for _, entry := range []string{"nested", "mcp", "hook", ""} {
		wantRedeemed(t, state, push(entry), false)
	}
	wantRedeemed(t, state, push("cli"), true)
	wantRedeemed(t, state, push("cli"), false)
}

func TestApprovalPassesTheHookAndThenTheWrapper(t *testing.T) {
	state := t.TempDir()
	grant(t, state, push("hook"))
	wantRedeemed(t, state, push("hook"), true)
	wantRedeemed(t, state, push("hook"), false)
	wantRedeemed(t, state, push("cli"), true)
	wantRedeemed(t, state, push("cli"), false)
}

func TestFloodIsBoundedAndSparesApprovals(t *testing.T) {
	state := t.TempDir()
	grant(t, state, push("cli"))
	flood := push("cli")
	for i := range maxTickets + 5 {
		flood.Command = strconv.Itoa(i)
		wantRedeemed(t, state, flood, false)
	}
	if tickets, err := Waiting(state); err != nil || len(tickets) != maxTickets-1 {
		t.Errorf("%d questions wait (%v), want %d", len(tickets), err, maxTickets-1)
	}
	wantRedeemed(t, state, push("cli"), true)
	flood.Command = strings.Repeat("x", maxCommand+1)
	if _, _, err := redeem(state, flood, byClient); err == nil {
		t.Error("a command past the limit was filed")
	}
}

func TestAPersonSeesAllOfTheCommand(t *testing.T) {
	for command, want := range map[string]string{
		`git commit -m "a\b" é`:  `git commit -m "a\b" é`,
		"rm -r x\r\x1b[2Kls":     `"rm -r x\r\x1b[2Kls"`,
		"ls\nrule:      none":    `"ls\nrule:      none"`,
		"ls \u202e x":            `"ls \u202e x"`,
		`"looks quoted\n" by us`: `"\"looks quoted\\n\" by us"`,
	} {
		if got := visible(command); got != want {
			t.Errorf("visible(%q) = %s, want %s", command, got, want)
		}
	}
}

func TestSpellingsKeepWordsApart(t *testing.T) {
	if got, want := Arguments(map[string]string{"b": "1", "a": "x b=2"}), `a='x b=2' b=1`; got != want {
		t.Errorf("Arguments = %s, want %s", got, want)
	}
}
