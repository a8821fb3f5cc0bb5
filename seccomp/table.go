// Package seccomp holds the syscall tables, the filters compiled from them and
// the transport that hands trapped calls to a broker.
package seccomp

import (
	"slices"
	"syscall"
)

// Action is what becomes of a system call.
type Action uint8

// The zero Action is none of these: it is not compiled, and no supervisor serves it.
const (
	// Allow lets the kernel run the call.
	Allow Action = iota + 1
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

	Socket bool // the socket half of the broker serves it
}

// Arch is what the table needs to know of a processor architecture.
type Arch struct {
	Name      string // as GOARCH
	directory uint64 // O_DIRECTORY
}

// Architectures lists those for which a filter is compiled.
var Architectures = []Arch{{"amd64", 0x10000}, {"arm64", 0x4000}}

// Table returns every row for arch. A call that none matches fails with ENOSYS.
func Table(arch Arch) []Row {
	return slices.Concat(fileRows(arch), controlRows(), processRows(), traceRows(), socketRows(), refusedRows())
}

// Matches reports whether the row's conditions hold.
func (r *Row) Matches(args [6]uint64) bool {
	return !slices.ContainsFunc(r.When, func(c Condition) bool { return args[c.Arg]&c.Mask != c.Value })
}

// The tables make every row with one of the next five functions, so none can lack its action or reason.

func allow(names, reason string) Row { return Row{Names: names, Action: Allow, Reason: reason} }

func broker(names, reason string) Row { return Row{Names: names, Action: Broker, Reason: reason} }

func brokerSocket(names, reason string) Row {
	return Row{Names: names, Action: Broker, Reason: reason, Socket: true}
}

func refuse(errno syscall.Errno, names, reason string) Row {
	return Row{Names: names, Action: Refuse, Errno: errno, Reason: reason}
}

func answer(errno syscall.Errno, names, reason string) Row {
	return Row{Names: names, Action: Answer, Errno: errno, Reason: reason}
}

// when narrows a row to the calls whose arguments meet the conditions.
func (r Row) when(conditions ...Condition) Row {
	r.When = slices.Concat(conditions, r.When)
	return r
}

// oneOf repeats a row for each value of an int argument.
func oneOf(row Row, arg uint, values ...uint32) []Row {
	rows := make([]Row, len(values))
	for i, value := range values {
		rows[i] = row.when(is(arg, value))
	}
	return rows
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
