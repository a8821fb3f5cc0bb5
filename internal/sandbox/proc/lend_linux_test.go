package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/wire"
)

// The lenders here check nothing, so each refusal is the borrower's own.
const (
	lendsAnything = "anything"
	lendsNothing  = "nothing" // yet reports success
	neverListens  = "deaf"

	mannerVariable, stateVariable = "LENA_TEST_LENDER", "LENA_TEST_LENDER_STATE"
)

func TestMain(m *testing.M) {
	IsConfined("") // counts this process's filters before any thread adds one
	if manner := os.Getenv(mannerVariable); manner != "" {
		superviseOneJob(manner)
		return
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startJob starts a process under a filter that allows everything. It ends with its input.
func startJob(input *os.File) *exec.Cmd {
	job, started := exec.Command("cat"), make(chan error)
	job.Stdin = input
	go func() {
		runtime.LockOSThread() // for good, so that nothing else runs under the filter
		program := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
		if errno != 0 {
			err = errno
		}
		started <- errors.Join(err, job.Start())
	}()
	return must(job, <-started)
}

func listenAs(r *Registry, supervisor, flags int) int {
	listener := must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, 0))
	err := os.MkdirAll(r.socketsDir(), 0o700)
	return must(listener, errors.Join(err, r.atSocket(listener, supervisor, unix.Bind), unix.Listen(listener, 1)))
}

func lendBlindly(listener int, descriptors ...int) {
	for {
		socket, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if err != nil {
			return
		}
		borrower := &wire.Conn{FD: socket}
		if _, err := wire.Receive(borrower, &loanRequest{}); err == nil {
			_ = wire.Send(borrower, new(0), descriptors...)
		}
		borrower.Close()
	}
}

func superviseOneJob(manner string) {
	r := must(Join(os.Getenv(stateVariable), true))
	switch manner {
	case lendsAnything:
		go lendBlindly(listenAs(r, os.Getpid(), 0), unix.Stdin)
	case lendsNothing:
		go lendBlindly(listenAs(r, os.Getpid(), 0))
	}
	job := startJob(os.Stdin)
	_, _ = fmt.Fprintln(os.Stdout, job.Process.Pid)
	_ = job.Wait()
}

// otherCall starts a second supervisor with one job, and returns this process's registry.
func otherCall(t *testing.T, manner string) (r *Registry, supervisor, job int) {
	r = must(Join(t.TempDir(), true))
	other := exec.Command(must(os.Executable()))
	other.Env = append(os.Environ(), mannerVariable+"="+manner, stateVariable+"="+r.stateDir)
	input, output := must(other.StdinPipe()), must(other.StdoutPipe())
	must(other, other.Start())
	t.Cleanup(func() { endByInput(other, input) })
	must(fmt.Fscan(output, &job))
	return r, other.Process.Pid, job
}

func endByInput(process *exec.Cmd, input io.Closer) {
	_ = input.Close()
	_ = process.Wait()
}

func expectLoan(t *testing.T, borrow func(string) (int, error), format string, pid int, want error) {
	t.Helper()
	fd, err := borrow(fmt.Sprintf(format, pid))
	if err == nil {
		_ = unix.Close(fd)
	}
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", format, err, want)
	}
}

func TestBorrowAsksOnlyForListedFiles(t *testing.T) {
	r, _, job := otherCall(t, lendsAnything)
	expectLoan(t, r.Borrow, "/proc/%d/cwd", job, nil)
	expectLoan(t, r.Borrow, "%d/cwd", job, unix.EACCES)
	expectLoan(t, r.Borrow, "/proc/%d/environ", job, unix.EACCES)
	expectLoan(t, r.BorrowContent, "/proc/%d/maps", job, nil)
	expectLoan(t, r.BorrowContent, "/proc/%d/cwd", job, unix.EACCES)
}

func TestBorrowNeedsADescriptor(t *testing.T) {
	r, _, job := otherCall(t, lendsNothing)
	expectLoan(t, r.Borrow, "/proc/%d/cwd", job, unix.EACCES)
}

func TestBorrowTakesNothingFromAnotherListener(t *testing.T) {
	r, supervisor, job := otherCall(t, neverListens)
	listener := listenAs(r, supervisor, 0)
	defer func() { _ = unix.Shutdown(listener, unix.SHUT_RDWR) }()
	go lendBlindly(listener, r.fd)
	expectLoan(t, r.Borrow, "/proc/%d/cwd", job, unix.EACCES)
}

func TestBorrowAsksNobodyAboutWhatIsNoOtherCallsJob(t *testing.T) {
	r := must(Join(t.TempDir(), true))
	jobsEnd, input, err := os.Pipe()
	own := startJob(must(jobsEnd, err))
	defer endByInput(own, input)
	for pid, supervisor := range map[int]int{os.Getpid(): 0, own.Process.Pid: os.Getpid()} {
		listener := listenAs(r, supervisor, unix.SOCK_NONBLOCK)
		expectLoan(t, r.Borrow, "/proc/%d/cwd", pid, unix.EACCES)
		if _, _, err := unix.Accept(listener); !errors.Is(err, unix.EAGAIN) {
			t.Errorf("supervisor %d was asked: %v", supervisor, err)
		}
		_ = unix.Close(listener)
	}
}
