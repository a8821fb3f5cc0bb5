package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"time"
)

const (
	// runWindow is how long after a run's last call a call without a run id still belongs to it.
	runWindow = 24 * time.Hour
	// maxCounters bounds the state: the counters unused for longest make way.
	// Run ids are the operator's, so an agent cannot push its own counter out.
	maxCounters = 2048
)

// errExhausted says that the run has had all its calls of the tool.
var errExhausted = errors.New("rate limit reached")

// Quota says whose allowance of calls, rate_limit.per_run, a call uses. The count is exact across processes.
type Quota struct {
	Workspace, Tool string
	RunID           string // empty if nobody named the run
	Limit           int    // zero is no limit
}

// counter holds digests, so that its size does not depend on the names.
type counter struct {
	Scope string    `json:"scope"`
	Run   string    `json:"run"`
	Calls int       `json:"calls"`
	Last  time.Time `json:"last"`
}

// take counts one call, or returns errExhausted and counts nothing.
func (q Quota) take(stateDir string) error {
	if q.Limit == 0 {
		return nil
	}
	return updateLedger(counterDir(stateDir), func(counters []counter) ([]counter, error) {
		return count(counters, q, time.Now())
	})
}

// peek returns what take would, and counts nothing.
func (q Quota) peek(stateDir string) error {
	if q.Limit == 0 {
		return nil
	}
	counters, err := readLedger[counter](counterDir(stateDir))
	if err == nil {
		_, err = count(counters, q, time.Now())
	}
	return err
}

// count adds a call to its counter. It keeps the counters in order of last use, the latest first.
func count(counters []counter, q Quota, now time.Time) ([]counter, error) {
	own := counter{Scope: digest(q.Workspace + "\x00" + q.Tool), Run: digest(q.RunID)}
	found := slices.IndexFunc(counters, func(c counter) bool {
		if q.RunID == "" {
			// Dropping the id must not start a fresh allowance: the call joins the latest run.
			return c.Scope == own.Scope && now.Sub(c.Last) < runWindow
		}
		return c.Scope == own.Scope && c.Run == own.Run
	})
	if found >= 0 {
		own = counters[found]
	}
	if own.Calls >= q.Limit {
		return nil, errExhausted
	}
	own.Calls++
	own.Last = now
	counters = slices.DeleteFunc(counters, func(c counter) bool { return c.Scope == own.Scope && c.Run == own.Run })
	return slices.Insert(counters[:min(len(counters), maxCounters-1)], 0, own), nil
}

func counterDir(stateDir string) string { return filepath.Join(stateDir, "quota") }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
