package sandbox

import (
	"runtime"
	"syscall"
)

var early = make(chan Supervisor, 1)

// StartEarly starts a supervisor if the command line will want one.
// The calling thread gives up its privileges for this: a front needs no more than
// its supervisor, and waking another thread would delay both.
func StartEarly(argv []string) {
	if runsCommand(argv) && canConfineItself() && !insideSandbox() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		early <- fork([3]uintptr{0, 1, 2}, "", func() error { return nil })
	}
}

// takeEarly returns, once, the supervisor that was started with this process's
// stdio and directory. It has yet to enter its Landlock domain.
func takeEarly() (Supervisor, bool) {
	select {
	case supervisor := <-early:
		return supervisor, true
	default:
		return Supervisor{}, false
	}
}

// runsCommand guesses from a command line whether a supervisor will be wanted.
// A wrong guess costs only time: one that gets no job just ends.
func runsCommand(argv []string) bool {
	for i := 1; i < len(argv); i++ {
		switch word := argv[i]; {
		case word == "--" || (len(word) > 1 && word[0] == '-' && word[1] != '-' && word != "-h"):
			return true
		case len(word) < 2 || word[0] != '-':
			return false
		case i+1 < len(argv) && (argv[i+1] == "" || argv[i+1][0] != '-') && !hasValue(word):
			i++
		}
	}
	return false
}

func hasValue(flag string) bool {
	for i := range len(flag) {
		if flag[i] == '=' {
			return true
		}
	}
	return false
}

// canConfineItself reports whether Landlock can take all of a running process's
// threads into one domain. Before ABI 8 a supervisor has to be born in it.
func canConfineItself() bool {
	const createRuleset, askVersion = 444, 1
	abi, _, errno := syscall.RawSyscall(createRuleset, 0, 0, askVersion)
	return errno == 0 && abi >= 8
}

// insideSandbox asks for a dumpable flag that the kernel rejects, and lena-exec's filter answers.
func insideSandbox() bool {
	const noSuchFlag = 99
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, noSuchFlag, 0)
	return errno == 0
}
