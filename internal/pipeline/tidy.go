package pipeline

import (
	"os"
	"path/filepath"
	"time"

	"lena-exec/internal/host/prune"
	"lena-exec/workspace"
)

const (
	// tidyEvery is how often a workspace that is in use looks for deleted ones. A new one does so at once.
	tidyEvery = time.Hour
	// tidyPatience is how long that call waits. The removal goes on for as long as its command runs.
	tidyPatience = 20 * time.Millisecond
)

// tidy keeps the workspace's record current, and removes what deleted workspaces have left.
// No failure here is a reason to refuse a command.
func tidy(paths *workspace.Spec) {
	_ = prune.Remember(paths)
	now := time.Now()
	_ = os.Chtimes(paths.State, now, now)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = prune.Deleted(filepath.Dir(paths.State), false)
	}()
	select {
	case <-done:
	case <-time.After(tidyPatience):
	}
}
