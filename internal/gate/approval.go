package gate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"lena-exec/audit"
)

const (
	// lifetime is how long a question waits, and then how long a yes lasts.
	lifetime    = 15 * time.Minute
	declinedFor = 10 * time.Second
	// maxCommand is the size in bytes of the longest command that can be put to a person.
	maxCommand = 128 << 10
	// maxTickets bounds the state: the oldest unanswered question makes way.
	maxTickets = 64
)

// ErrUnknown says that no question waits under an id.
var ErrUnknown = errors.New(
	"no such question is waiting: it has expired or been answered; `lena-exec approve` lists those that wait")

// stage is how far a question has come.
type stage string

const (
	waiting stage = "waiting"
	granted stage = "granted"
	// referred means that a client has the question. We never learn its user's
	// answer, but the client starts the command only after a yes.
	referred stage = "referred"
	declined stage = "declined" // kept for a moment, so that whoever waits learns of the no
)

// redeemer is who comes for an approval.
type redeemer int

const (
	byAnyCommand redeemer = iota
	byHook                // which runs nothing: the command will come again, through the client's shell
	byClient              // the command that a client or the operator starts, outside any sandbox
)

func redeemerAt(entry string) redeemer {
	switch entry {
	case audit.EntryHook:
		return byHook
	case audit.EntryCLI:
		return byClient
	}
	return byAnyCommand
}

// Ticket is a filed question.
type Ticket struct {
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
	Question
}

// filed is a ticket as it is stored.
type filed struct {
	Ticket
	Subject string `json:"subject"`
	Stage   stage  `json:"stage"`
}

// redeem uses up an approval for exactly this question. If there is none, it
// files the question and returns the id under which a person can answer.
func redeem(stateDir string, q Question, by redeemer) (id string, approved bool, err error) {
	subject := q.subject()
	err = updateTickets(stateDir, func(tickets []filed) ([]filed, error) {
		i := find(tickets, subject, granted)
		// The person may have said no at the client's prompt. So a referral serves
		// only the command that the client itself starts, and none that a script does.
		if i < 0 && by == byClient {
			i = find(tickets, subject, referred)
		}
		if i < 0 {
			return file(tickets, q, waiting, &id)
		}
		id, approved = tickets[i].ID, true
		if by == byHook {
			tickets[i].Stage = referred
			return tickets, nil
		}
		return slices.Delete(tickets, i, i+1), nil
	})
	return id, approved && err == nil, err
}

// refer notes that a client is putting q to its user, so that the command is
// not questioned again when the client then starts it.
func refer(stateDir string, q Question) (id string, err error) {
	err = updateTickets(stateDir, func(tickets []filed) ([]filed, error) { return file(tickets, q, referred, &id) })
	return id, err
}

// closeQuestion answers a waiting question. That takes effect only if log succeeds.
func closeQuestion(stateDir, id, answer string, log func(Ticket) error) error {
	return updateTickets(stateDir, func(tickets []filed) ([]filed, error) {
		i := slices.IndexFunc(tickets, func(t filed) bool { return t.ID == id && t.Stage == waiting })
		if i < 0 {
			return nil, ErrUnknown
		}
		if err := log(tickets[i].Ticket); err != nil {
			return nil, err
		}
		switch answer {
		case audit.Approved:
			if ticket := tickets[i].Ticket; len(ticket.Edits) > 0 {
				return slices.Delete(tickets, i, i+1), grantEdits(stateDir, ticket)
			}
		case audit.Granted: // the grant serves from now on
			return slices.Delete(tickets, i, i+1), nil
		default:
			tickets[i].Stage, tickets[i].Expires = declined, time.Now().Add(declinedFor)
			return tickets, nil
		}
		tickets[i].Stage, tickets[i].Expires = granted, time.Now().Add(lifetime)
		return tickets, nil
	})
}

// Waiting lists the unanswered questions, the oldest first.
func Waiting(stateDir string) ([]Ticket, error) { return NewTickets(stateDir).Waiting() }

// withdraw removes a question that needs no answer any more. If that fails, it expires.
func withdraw(stateDir, id string) {
	_ = updateTickets(stateDir, func(tickets []filed) ([]filed, error) {
		return slices.DeleteFunc(tickets, func(t filed) bool { return t.ID == id && t.Stage == waiting }), nil
	})
}

// Lookup returns the question that waits under id, or ErrUnknown.
func Lookup(stateDir, id string) (Ticket, error) {
	tickets, err := Waiting(stateDir)
	if err != nil {
		return Ticket{}, err
	}
	if i := slices.IndexFunc(tickets, func(t Ticket) bool { return t.ID == id }); i >= 0 {
		return tickets[i], nil
	}
	return Ticket{}, ErrUnknown
}

// file adds q, or renews it if it is there already, and reports its id.
func file(tickets []filed, q Question, at stage, id *string) ([]filed, error) {
	if len(q.Command) > maxCommand {
		const tooLong = "the command needs a person's approval, but at %d bytes it is too long to show (limit %d); split it"
		return nil, fmt.Errorf(tooLong, len(q.Command), maxCommand)
	}
	if !hasRoomFor(tickets, q) {
		return nil, errTooManyHosts
	}
	subject := q.subject()
	*id = fmt.Sprintf("%012x", rand.Uint64()>>16)
	if i := find(tickets, subject, at); i >= 0 {
		*id = tickets[i].ID
		tickets = slices.Delete(tickets, i, i+1)
	}
	if len(tickets) >= maxTickets {
		oldest := max(0, slices.IndexFunc(tickets, func(t filed) bool { return t.Stage != granted }))
		tickets = slices.Delete(tickets, oldest, oldest+1)
	}
	return append(tickets, filed{Ticket{*id, time.Now().Add(lifetime), q}, subject, at}), nil
}

func find(tickets []filed, subject string, at stage) int {
	return slices.IndexFunc(tickets, func(t filed) bool { return t.Subject == subject && t.Stage == at })
}

func updateTickets(stateDir string, change func([]filed) ([]filed, error)) error {
	return updateLedger(ticketDir(stateDir), func(tickets []filed) ([]filed, error) { return change(unexpired(tickets)) })
}

func unexpired(tickets []filed) []filed {
	now := time.Now()
	return slices.DeleteFunc(tickets, func(t filed) bool { return !now.Before(t.Expires) })
}

func ticketDir(stateDir string) string { return filepath.Join(stateDir, "approvals") }
