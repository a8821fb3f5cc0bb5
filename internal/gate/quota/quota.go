// Package quota enforces rate_limit.per_run, exactly, across processes.
package quota

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"lena-exec/internal/gate/ledger"
)

const (
	// Window is how long after a run's last call a call without a run id still belongs to it.
	Window = 24 * time.Hour
	// maxCounters bounds the state: the counters unused for longest make way.
	// Run ids are the operator's, so an agent cannot push its own counter out.
	maxCounters = 2048
)

// ErrExhausted says that the run has had all its calls of the tool.
var ErrExhausted = errors.New("rate limit reached")

// Call says whose allowance a call uses.
type Call struct {
	Workspace, Tool string
	RunID           string // empty if nobody named the run
	Limit           int
}

// counter holds digests, so that its size does not depend on the names.
type counter struct {
	Scope string    `json:"scope"`
	Run   string    `json:"run"`
	Calls int       `json:"calls"`
	Last  time.Time `json:"last"`
}

// Take counts one call, or returns ErrExhausted and counts nothing.
func Take(stateDir string, call Call) error {
	return ledger.Update(dir(stateDir), func(counters []counter) ([]counter, error) {
		return take(counters, call, time.Now())
	})
}

// Peek returns what Take would, and counts nothing. It spares a person the
// question about a call that could not run anyway.
func Peek(stateDir string, call Call) error {
	counters, err := ledger.Read[counter](dir(stateDir))
	if err == nil {
		_, err = take(counters, call, time.Now())
	}
	return err
}

// take keeps the counters in order of last use, the latest first.
func take(counters []counter, call Call, now time.Time) ([]counter, error) {
	own := counter{Scope: digest(call.Workspace + "\x00" + call.Tool), Run: digest(call.RunID)}
	found := slices.IndexFunc(counters, func(c counter) bool {
		if call.RunID == "" {
			// Dropping the id must not start a fresh allowance: the call joins the latest run.
			return c.Scope == own.Scope && now.Sub(c.Last) < Window
		}
		return c.Scope == own.Scope && c.Run == own.Run
	})
	if found >= 0 {
		own = counters[found]
	}
	if own.Calls >= call.Limit {
		return nil, ErrExhausted
	}
	own.Calls++
	own.Last = now
	counters = slices.DeleteFunc(counters, func(c counter) bool { return c.Scope == own.Scope && c.Run == own.Run })
	return slices.Insert(counters[:min(len(counters), maxCounters-1)], 0, own), nil
}

func dir(stateDir string) string { return filepath.Join(stateDir, "quota") }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
