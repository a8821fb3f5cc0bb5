// Package seccomp holds the syscall tables, the filters compiled from them and
// the transport that hands trapped calls to a broker.
package seccomp

import "syscall"

// Action is what becomes of a system call.
type Action uint8

const (
	// Allow lets the kernel run the call.
	Allow Action = iota
	// Broker hands the call to the supervisor, which judges it and acts.
	Broker
	// Refuse fails the call, and the supervisor records a denial.
	Refuse
	// Answer has the filter itself return Errno, which may be zero, in silence.
	Answer
)

// Row decides some system calls. The first row that matches a call decides it,
// but an Allow or Answer row must not overlap an earlier row: they alone are
// compiled, and whatever they do not match reaches the supervisor.
type Row struct {
	Names  string      // separated by spaces; an architecture may lack some
	When   []Condition // all must hold; at most one for each argument
	Action Action
	Errno  syscall.Errno // for Refuse and Answer
	Reason string
}

// Condition holds when the argument, masked, equals Value.
type Condition struct {
	Arg         uint
	Mask, Value uint64
}

// is compares a C int, whose upper half the kernel ignores.
func is(arg uint, value uint32) Condition { return Condition{arg, 1<<32 - 1, uint64(value)} }

func isNull(arg uint) Condition { return Condition{arg, 1<<64 - 1, 0} }

func hasAll(arg uint, bits uint64) Condition { return Condition{arg, bits, bits} }

func hasNone(arg uint, bits uint64) Condition { return Condition{arg, bits, 0} }

func when(conditions ...Condition) []Condition { return conditions }
