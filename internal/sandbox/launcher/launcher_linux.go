// Package launcher holds the thread from which a supervisor starts its command.
//
// Installing the filter takes as long as initialising the large libraries. This
// package imports none of them, so it can begin before they are done.
package launcher

import (
	"os"

	"lena-exec/internal/sandbox/spawn"
	"lena-exec/seccomp"
)

var (
	work = make(chan func(*seccomp.Listener) error, 1)
	done = make(chan error, 1)
)

func init() {
	if len(os.Args) == 0 || os.Args[0] != spawn.SupervisorName {
		return
	}
	spawn.OnOwnThread(func() {
		spawn.GrowStack()
		listener, err := seccomp.Install()
		if err == nil {
			err = (<-work)(listener)
		}
		done <- err
	})
}

// Run calls launch on a thread that is under the filter, and ends afterwards.
// Only a supervisor may use it, and only once.
func Run(launch func(*seccomp.Listener) error) error {
	work <- launch
	return <-done
}
