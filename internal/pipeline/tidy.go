package pipeline

import (
	"time"

	"lena-exec/internal/pipeline/prune"
)

const (
	// tidyEvery is how often a workspace that is in use looks for stale state. A new one does so at once.
	tidyEvery = time.Hour
	// tidyPatience is how long that call waits. The removal goes on for as long as its command runs.
	tidyPatience = 20 * time.Millisecond
)

// tidy keeps the workspace's record current, and removes what is stale in any workspace.
// No failure here is a reason to refuse a command.
func (s *Session) tidy(hasNewPlace bool) {
	paths, keep := &s.Policy.Paths, s.Policy.Undo.Keep
	if !hasNewPlace && time.Since(prune.Remembered(paths, keep)) < tidyEvery {
		return
	}
	_ = prune.Remember(paths, keep)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = prune.Tidy(s.Policy.StateDir)
	}()
	select {
	case <-done:
	case <-time.After(tidyPatience):
	}
}
