package broker

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/seccomp"
)

func TestEveryBrokeredCallHasAHandler(t *testing.T) {
	for _, arch := range seccomp.Architectures {
		for _, row := range seccomp.Table(arch) {
			if row.Action != seccomp.Broker || row.Socket {
				continue
			}
			var args [6]uint64
			for _, condition := range row.When {
				args[condition.Arg] = condition.Value
			}
			for name := range strings.FieldsSeq(row.Names) {
				if fileHandlers()[name] == nil && otherHandler(name, args) == nil {
					t.Errorf("%s: nothing serves %s%#x", arch.Name, name, args)
				}
			}
		}
	}
}

// dispatch does not look these up, so a row that refused one would have no effect.
func TestTheTableRefusesNoCallThatHasAFileHandler(t *testing.T) {
	for _, row := range seccomp.Table(seccomp.Architectures[0]) {
		for name := range strings.FieldsSeq(row.Names) {
			if fileHandlers()[name] != nil && row.Action == seccomp.Refuse {
				t.Errorf("%s is refused by the table, and served all the same", name)
			}
		}
	}
}

func TestACallThatNothingServesFails(t *testing.T) {
	brokered := seccomp.Row{Action: seccomp.Broker}
	for _, test := range []struct {
		about, name string
		row         seccomp.Row
	}{
		{"a row with no action", "getpid", seccomp.Row{}},
		{"a brokered call with no handler", "getpid", brokered},
		{"another operation of ioctl", "ioctl", brokered},
		{"another operation of fcntl", "fcntl", brokered},
		{"another operation of prctl", "prctl", brokered},
	} {
		// Taken for a signal, this would aim at the caller itself, and be let through.
		r := &request{Call: &seccomp.Call{TID: 7, Args: [6]uint64{7}}}
		if err := r.follow(test.name, test.row); !errors.Is(err, unix.ENOSYS) {
			t.Errorf("%s: got %v, want ENOSYS", test.about, err)
		}
	}
}
