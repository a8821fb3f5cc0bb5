package changeview

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// Progress shows on stderr, if that is a terminal, how far some work is, once it takes a while.
type Progress struct {
	what          string
	next          time.Time
	wanted, shown bool
}

const progressInterval = 100 * time.Millisecond

// NewProgress starts the clock.
func NewProgress(what string) *Progress {
	return &Progress{what: what, next: time.Now().Add(progressInterval), wanted: term.IsTerminal(int(os.Stderr.Fd()))}
}

// Update says how many files are done.
func (p *Progress) Update(done, total int) {
	if p.wanted && time.Now().After(p.next) {
		p.next, p.shown = time.Now().Add(progressInterval), true
		fmt.Fprintf(os.Stderr, "\r%s: %d%% of %d files", p.what, done*100/max(total, 1), total)
	}
}

// Clear removes the line again.
func (p *Progress) Clear() {
	if p.shown {
		p.shown = false
		fmt.Fprintf(os.Stderr, "\r%40s\r", "")
	}
}
