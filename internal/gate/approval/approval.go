// Package approval keeps the questions that wait for a person, and the answers.
//
// An approval covers one exact command, once, for a limited time. It lives in
// the state directory, which no sandboxed command can read or change. A
// process that runs unconfined under the same account can forge one, just as
// it could run the command itself.
package approval

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"lena-exec/internal/gate/ledger"
)

const (
	// Lifetime is how long a question waits, and then how long a yes lasts.
	Lifetime = 15 * time.Minute
	// MaxCommand is the size in bytes of the longest command that can be put to a person.
	MaxCommand = 128 << 10
	// maxTickets bounds the state: the oldest unanswered question makes way.
	maxTickets = 64
)

// ErrUnknown says that no question waits under an id.
var ErrUnknown = errors.New(
	"no such question is waiting: it has expired or been answered; `lena-exec approve` lists those that wait",
)

type stage string

const (
	waiting stage = "waiting"
	granted stage = "granted"
	// referred: the client starts the command only if its own prompt gets a yes.
	referred stage = "referred"
)

// Ticket is a filed question.
type Ticket struct {
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
	Question
}

type entry struct {
	Ticket
	Subject string `json:"subject"`
	Stage   stage  `json:"stage"`
}

// Redeem uses up an approval for exactly this question. If there is none, it
// files the question and returns the id under which a person can answer.
func Redeem(stateDir string, q Question) (id string, approved bool, err error) {
	subject := q.subject()
	err = update(stateDir, func(entries []entry) ([]entry, error) {
		i := find(entries, subject, granted)
		// The person may have said no at the client's prompt. So only a command
		// that the client itself starts can use a referral; a nested one cannot.
		if i < 0 && q.Entry == "cli" {
			i = find(entries, subject, referred)
		}
		if approved = i >= 0; !approved {
			return file(entries, q, waiting, &id)
		}
		id = entries[i].ID
		if q.Entry == "hook" {
			// A hook runs nothing: the same command is about to reach the shell wrapper.
			entries[i].Stage = referred
			return entries, nil
		}
		return slices.Delete(entries, i, i+1), nil
	})
	return id, approved && err == nil, err
}

// Refer notes that a client is putting q to its user, so that the command is
// not questioned again when the client then starts it. Never call it for a
// request from inside a sandbox: the agent could pose as the client.
func Refer(stateDir string, q Question) (id string, err error) {
	err = update(stateDir, func(entries []entry) ([]entry, error) { return file(entries, q, referred, &id) })
	return id, err
}

// Answer settles a waiting question. It takes effect only if record, which
// logs it, succeeds.
func Answer(stateDir, id string, yes bool, record func(Ticket) error) error {
	return update(stateDir, func(entries []entry) ([]entry, error) {
		i := slices.IndexFunc(entries, func(e entry) bool { return e.ID == id && e.Stage == waiting })
		if i < 0 {
			return nil, ErrUnknown
		}
		if err := record(entries[i].Ticket); err != nil {
			return nil, err
		}
		if !yes {
			return slices.Delete(entries, i, i+1), nil
		}
		entries[i].Stage, entries[i].Expires = granted, time.Now().Add(Lifetime)
		return entries, nil
	})
}

// Waiting lists the unanswered questions, the oldest first.
func Waiting(stateDir string) ([]Ticket, error) {
	entries, err := ledger.Read[entry](dir(stateDir))
	var tickets []Ticket
	for _, e := range current(entries) {
		if e.Stage == waiting {
			tickets = append(tickets, e.Ticket)
		}
	}
	return tickets, err
}

// file adds q, or renews it if it is there already, and reports its id.
func file(entries []entry, q Question, at stage, id *string) ([]entry, error) {
	if len(q.Command) > MaxCommand {
		return nil, fmt.Errorf(
			"the command needs a person's approval, but at %d bytes it is too long to show (limit %d); split it",
			len(q.Command),
			MaxCommand,
		)
	}
	subject := q.subject()
	*id = fmt.Sprintf("%012x", rand.Uint64()>>16)
	if i := find(entries, subject, at); i >= 0 {
		*id = entries[i].ID
		entries = slices.Delete(entries, i, i+1)
	}
	if len(entries) >= maxTickets {
		oldest := max(0, slices.IndexFunc(entries, func(e entry) bool { return e.Stage != granted }))
		entries = slices.Delete(entries, oldest, oldest+1)
	}
	return append(entries, entry{Ticket{*id, time.Now().Add(Lifetime), q}, subject, at}), nil
}

func find(entries []entry, subject string, at stage) int {
	return slices.IndexFunc(entries, func(e entry) bool { return e.Subject == subject && e.Stage == at })
}

func update(stateDir string, change func([]entry) ([]entry, error)) error {
	return ledger.Update(dir(stateDir), func(entries []entry) ([]entry, error) { return change(current(entries)) })
}

func current(entries []entry) []entry {
	now := time.Now()
	return slices.DeleteFunc(entries, func(e entry) bool { return !now.Before(e.Expires) })
}

func dir(stateDir string) string { return filepath.Join(stateDir, "approvals") }
