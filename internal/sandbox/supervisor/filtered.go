package supervisor

import (
	"lena-exec/internal/sandbox/proc"
	"lena-exec/seccomp"
)

var (
	work = make(chan func(*seccomp.Listener) error, 1)
	done = make(chan error, 1)
)

func installFilter() {
	proc.OnOwnThread(func() {
		proc.GrowStack()
		listener, err := seccomp.Install()
		if err == nil {
			err = (<-work)(listener)
		}
		done <- err
	})
}

// runFiltered calls launch on a thread that is under the filter, and ends afterwards.
// Only a supervisor may use it, and only once.
func runFiltered(launch func(*seccomp.Listener) error) error {
	work <- launch
	return <-done
}
