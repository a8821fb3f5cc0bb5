// Package guard is what `make mutate` weaves into its own builds of lena-exec.
// No other build imports it.
//
// The switchboard is System V memory, since that alone reaches every process of
// an invocation: a supervisor has an empty environment and may open few files.
package guard

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// The switchboard has a byte for each guard.
const (
	Untouched byte = iota
	Refused        // the guard has refused something
	Off            // the guard refuses nothing
)

// segment is the switchboard's id, set by the linker.
var segment string

var switchboard = attach()

func attach() []byte {
	id, err := strconv.Atoi(segment)
	if err != nil || insideSandbox() {
		return nil
	}
	memory, _ := unix.SysvShmAttach(id, 0, 0)
	return memory
}

// insideSandbox keeps a nested lena-exec from making a call that would be logged as a denial.
func insideSandbox() bool {
	mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	return mode != 0
}

// Refuses wraps the condition under which a guard refuses.
func Refuses(number int, condition bool) bool {
	if !condition || switchboard == nil {
		return condition
	}
	if switchboard[number] == Off {
		return false
	}
	switchboard[number] = Refused
	return true
}

// Allows wraps the condition under which a guard does not refuse.
func Allows(number int, condition bool) bool { return !Refuses(number, !condition) }
