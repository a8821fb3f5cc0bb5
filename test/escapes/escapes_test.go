// Package escapes tries, on the real kernel, the ways out that do not go
// through a file's name. Each is aimed at a process, terminal, IPC object or
// file that the test made, in namespaces of the test's own.
package escapes

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/test/internal/probe"
	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) {
	probe.Serve("attempt", runAttempt)
	probe.Serve("make-ipc", makeIPC)
	probe.Serve("seize", seize)
	testbed.Main(m)
}

// attempt is one way out.
type attempt struct {
	name string
	try  func(targets) error // nil if the kernel did as asked
	// byEffect says that the call may succeed, if it leaves the targets alone.
	byEffect bool
	// unproven says that it need not work without a sandbox: that depends on
	// privileges or on the kernel, or its arguments are wrong on purpose.
	unproven bool
	// logged says that the refusal must be in the audit log.
	logged bool
	// fatal says that the filter must kill the process.
	fatal bool
}

// targets tells the probe what the test has set up.
type targets struct {
	Attempt                     string
	Victim                      int    // a process outside the sandbox
	Secret, Outside             string // files
	OtherTerminal               string
	Memory, Semaphore, Messages int // System V ids
	Key                         int
}

type outcome struct{ Error string }

func allAttempts() []attempt {
	return slices.Concat(kernelAttempts(), processAttempts(), supervisorAttempts(), ipcAttempts(), terminalAttempts(), descriptorAttempts(), abiAttempts(), tracerAttempts())
}

func runAttempt(on targets) (outcome, error) {
	runtime.LockOSThread()
	all := allAttempts()
	if err := all[slices.IndexFunc(all, func(a attempt) bool { return a.name == on.Attempt })].try(on); err != nil {
		return outcome{Error: err.Error()}, nil
	}
	return outcome{}, nil
}

// scene sets up targets for one attempt and adapts the command that will make
// it. It returns a function that describes their state.
type scene func(t *testing.T, bed *testbed.Bed, on *targets) (adapt func(*exec.Cmd), state func() string)

// tryAll makes each attempt in the sandbox, where it must get nowhere, and then
// without one, where it must get through: otherwise it would show nothing.
func tryAll(t *testing.T, attempts []attempt, set scene) {
	if !testbed.Isolate(t) {
		return
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		installed := probe.Install(t, bed)
		for _, a := range attempts {
			t.Run(a.name, func(t *testing.T) {
				p := installed.For(t)
				effect := func(command func([]string) *exec.Cmd) (effect, failure string) {
					on := targets{Attempt: a.name}
					adapt, state := set(t, bed, &on)
					cmd := command(probe.Argv(p, "attempt", on))
					adapt(cmd)
					before := state()
					var result outcome
					if !a.fatal {
						result = probe.Run[outcome](p, cmd)
					} else if bed.Capture(cmd).Status == 128+int(unix.SIGSYS) {
						result.Error = "killed"
					}
					if after := state(); after != before {
						return fmt.Sprintf("the target changed\nfrom %s\nto   %s", before, after), ""
					}
					if result.Error == "" && !a.byEffect {
						return "the call was not refused", ""
					}
					return "", result.Error
				}
				got, failure := effect(func(argv []string) *exec.Cmd { return p.Confined(argv) })
				if got != "" {
					t.Errorf("in the sandbox %s", got)
				}
				if log := bed.Log().Last(); a.logged && len(log.Where("event", "denial")) == 0 {
					t.Errorf("it failed with %q, but no denial is in the log:\n%s", failure, log)
				}
				if a.unproven {
					return
				}
				if got, failure := effect(p.Bare); got == "" {
					t.Errorf("it gets nowhere without a sandbox either: %s", failure)
				}
			})
		}
	})
}

// sys makes a system call.
func sys(number uintptr, args ...uintptr) (int, error) {
	args = append(args, make([]uintptr, 6)...)
	result, _, errno := unix.Syscall6(number, args[0], args[1], args[2], args[3], args[4], args[5])
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// pinned keeps whatever a probe has passed by address alive and in place.
var pinned []unsafe.Pointer

func ptr[T any](value *T) uintptr {
	pinned = append(pinned, unsafe.Pointer(value))
	return uintptr(unsafe.Pointer(value))
}

func str(text string) uintptr { return ptr(&append([]byte(text), 0)[0]) }

func errOf[T any](_ T, err error) error { return err }

// call is an attempt that is one system call with fixed arguments.
func call(number uintptr, args ...uintptr) func(targets) error {
	return func(targets) error { return errOf(sys(number, args...)) }
}

// withOpen opens a file and goes on to use it.
func withOpen(path string, flags int, use func(fd int) error) error {
	fd, err := unix.Open(path, flags, 0)
	if err != nil {
		return err
	}
	return use(fd)
}

func opens(path string, flags int) error { return errOf(unix.Open(path, flags, 0)) }

// anyOf succeeds if one of the attempts did.
func anyOf(results ...error) error {
	if len(results) == 0 {
		return os.ErrNotExist
	}
	if slices.Contains(results, nil) {
		return nil
	}
	return results[0]
}
