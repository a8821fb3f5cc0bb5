package sandbox

import (
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// early is the supervisor that StartEarly forked, until Start takes it.
var early struct {
	forking    sync.WaitGroup
	supervisor atomic.Pointer[forked]
}

// StartEarly forks a supervisor, with this process's stdio and directory, if the
// command line looks as if it will need one. The supervisor then starts up while
// the front reads its flags and the manifest. A wrong guess costs only time: a
// supervisor that gets no job just ends.
func StartEarly(argv []string) {
	if !runsCommand(argv) || !canConfineRunningProcess() {
		return
	}
	// A fork returns only after the exec, for which the front need not wait.
	early.forking.Go(func() {
		// After a failure Start tries again, and reports the error.
		if supervisor, err := forkSupervisor(ownStdio(), "", nil); err == nil {
			early.supervisor.Store(&supervisor)
		}
	})
}

// takeEarly returns the supervisor from StartEarly, once, and otherwise nil.
func takeEarly() *forked {
	early.forking.Wait()
	return early.supervisor.Swap(nil)
}

func ownStdio() [3]uintptr { return [3]uintptr{0, 1, 2} }

// runsCommand looks past lena-exec's long flags for "--", or for an option of bash's such as -c.
func runsCommand(argv []string) bool {
	mayBeValue := false // the word before was a flag without "="
	for _, word := range argv[1:] {
		switch {
		case word == "--":
			return true
		case strings.HasPrefix(word, "--"):
			mayBeValue = !strings.Contains(word, "=")
		case strings.HasPrefix(word, "-"):
			return word != "-" && word != "-h"
		case mayBeValue:
			mayBeValue = false
		default:
			return false // a subcommand or a script file
		}
	}
	return false
}

// canConfineRunningProcess reports whether Landlock can put all threads of a
// process in one domain. Before ABI 8 a supervisor has to be forked from inside
// its domain, and so only once the policy is known.
func canConfineRunningProcess() bool {
	abi, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= 8
}
