package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/internal/manifest"
)

// window is `approve --watch`: it shows one question at a time, and reads its answer.
type window struct {
	app        *app
	stateDir   string
	scope      string // gate.Everywhere, or the one workspace
	tickets    *gate.Tickets
	lines      chan string // closed at the end of the input
	onTerminal bool
	typedAhead *string // a line from a pipe that came before its question
}

var errNoMoreInput = errors.New("the input has ended")

func (a *app) watchQuestions(stateDir string) error {
	w := &window{
		app: a, stateDir: stateDir, scope: gate.Everywhere, tickets: gate.NewTickets(stateDir),
		lines: make(chan string), onTerminal: term.IsTerminal(int(os.Stdin.Fd())),
	}
	where := "every workspace"
	if a.operator.Workspace != "" {
		store, _, err := manifest.GrantStore(a.operator.Options)
		if err != nil {
			return err
		}
		w.scope, where = store.Workspace, audit.Printable(store.Workspace)
	}
	watching, err := gate.Watch(stateDir, w.scope)
	if err != nil {
		return err
	}
	defer func() { _ = watching.Close() }()
	fmt.Printf("watching %s for questions; Ctrl-C ends it\n", where)
	go w.readLines()
	for err == nil {
		var ticket gate.Ticket
		if ticket, err = w.nextQuestion(); err == nil {
			err = w.ask(ticket)
		}
	}
	if errors.Is(err, errNoMoreInput) {
		return nil
	}
	return err
}

func (w *window) readLines() {
	defer close(w.lines)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		w.lines <- strings.ToLower(strings.TrimSpace(input.Text()))
	}
}

// nextQuestion waits for one. What is typed on a terminal meanwhile is dropped,
// since it cannot answer what has not been shown. A pipe's lines wait their turn.
func (w *window) nextQuestion() (gate.Ticket, error) {
	isMine := func(t gate.Ticket) bool { return w.scope == gate.Everywhere || t.Workspace == w.scope }
	for {
		if err := w.idle(gate.PollInterval); err != nil {
			return gate.Ticket{}, err
		}
		waiting, err := w.tickets.Waiting()
		if err != nil {
			return gate.Ticket{}, err
		}
		if i := slices.IndexFunc(waiting, isMine); i >= 0 {
			return waiting[i], nil
		}
	}
}

func (w *window) idle(pause time.Duration) error {
	for over := time.After(pause); ; {
		lines := w.lines
		if !w.onTerminal && w.typedAhead != nil {
			lines = nil
		}
		select {
		case <-over:
			return nil
		case line, open := <-lines:
			if !open {
				return errNoMoreInput
			}
			if !w.onTerminal {
				w.typedAhead = &line
			}
		}
	}
}

// ask shows a question until it has an answer, from here or from elsewhere.
func (w *window) ask(ticket gate.Ticket) error {
	if w.onTerminal {
		_ = unix.IoctlSetInt(int(os.Stdin.Fd()), unix.TCFLSH, unix.TCIFLUSH) // half a line, typed earlier
	}
	fmt.Printf("\nid:        %s\nworkspace: %s\n%s", ticket.ID, audit.Printable(ticket.Workspace), ticket.Shown())
	if ticket.Always != nil {
		fmt.Println("always:    grants the", audit.Printable(ticket.Always.String()))
	}
	for {
		fmt.Print(prompt(ticket))
		line, stillWaits, err := w.readAnswer(ticket.ID)
		if err != nil {
			return err
		}
		if !stillWaits {
			fmt.Println("\nthat question has expired, or been answered elsewhere")
			return w.idle(time.Second) // an answer that was under way must not land on the next question
		}
		if answer, understood := answerIn(line, ticket); understood {
			if err := w.app.answer(w.stateDir, ticket, answer, "watch"); err != nil {
				warn(err.Error())
			}
			return nil
		}
	}
}

func (w *window) readAnswer(id string) (line string, stillWaits bool, _ error) {
	if ahead := w.typedAhead; ahead != nil {
		w.typedAhead = nil
		return *ahead, true, nil
	}
	for {
		select {
		case line, open := <-w.lines:
			if !open {
				return "", false, errNoMoreInput
			}
			return line, true, nil
		case <-time.After(gate.PollInterval):
		}
		waiting, err := w.tickets.Waiting()
		if !slices.ContainsFunc(waiting, func(t gate.Ticket) bool { return t.ID == id }) {
			return "", false, err
		}
	}
}

func prompt(ticket gate.Ticket) string {
	if ticket.Always == nil {
		return "Allow it? [o]nce, [n]o: "
	}
	return "Allow it? [o]nce, [a]lways, [n]o: "
}

// answerIn has no default: a stray Enter answers nothing.
func answerIn(line string, ticket gate.Ticket) (answer string, understood bool) {
	switch line {
	case "o", "once", "y", "yes":
		return audit.Approved, true
	case "a", "always":
		if len(ticket.Edits) > 0 {
			return audit.Approved, true // a yes to a file's content lasts anyway
		}
		return audit.Granted, ticket.Always != nil
	case "n", "no":
		return audit.Refused, true
	}
	return "", false
}
