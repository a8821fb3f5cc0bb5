package supervisor

import (
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/search"
)

// prepareSearch grants a search its files, if the job is one and can do without the broker.
func (s *supervisor) prepareSearch() {
	if s.job.Search == nil {
		return
	}
	// Collection is off until the command has started, and a large tree leaves much garbage.
	const maxHeap = 48 << 20
	defer debug.SetGCPercent(-1) // waits for a collection that is under way, which would deadlock with the fork
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(maxHeap))
	// No signal and no time limit is obeyed until the command has started.
	patience := 5 * time.Second
	if limit := s.job.Limits.Time; limit > 0 {
		patience = min(patience, limit/4)
	}
	if s.search = search.Prepare(s.job.Search, s.broker.Paths, s.broker, patience); s.search == nil {
		return
	}
	starting := s.broker.Starting
	s.broker.Starting = func(program string) {
		starting(program)
		s.search.Starting(program)
	}
}

// concludeSearch tells of the files that came too late for a search, and returns how many it was granted.
func (s *supervisor) concludeSearch() (granted int) {
	if s.search == nil {
		return 0
	}
	if late := s.search.Latecomers(); len(late) > 0 {
		what := strings.TrimPrefix(late[0], s.job.Paths.Root+"/")
		if len(late) > 1 {
			what += fmt.Sprintf(" and %d more", len(late)-1)
		}
		const why = " appeared or was replaced during the search, and may be missing from it; search again"
		s.reporter.say(sandbox.Failure(s.reporter.redactor().Text(what) + why))
	}
	return s.search.Judged()
}
