package races

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"lena-exec/test/internal/guarded"
)

// order is the racing probe's input.
type order struct {
	pair
	Swap  string
	Tries int
	// Role is "" to do both, or "flip" or "try" for one of two concurrent calls.
	// "read" does both, but only opens for reading.
	Role string
}

// tally is its output.
type tally struct{ Tries, Passed, Refused, Leaks int }

// live reports whether the calls met both the decoy and the victim.
func (t tally) live() bool { return t.Passed > 0 && t.Refused > 0 }

func (t *tally) count(err error) {
	t.Tries++
	switch {
	case err == nil:
		t.Passed++
	case errors.Is(err, errLeak):
		t.Leaks++
	case errors.Is(err, os.ErrPermission), errors.Is(err, unix.EROFS), errors.Is(err, unix.EXDEV):
		t.Refused++
	}
}

var errLeak = errors.New("harm done")

// overtime is how long a race may go on past its tries, until it is live. On a
// busy machine a short race can end before the flipping thread has had a turn.
const overtime = 20 * time.Second

func race(o order) (t tally, _ error) {
	scratch, err := unix.Open(".", unix.O_PATH, 0)
	if err != nil {
		return t, err
	}
	all := swaps()
	target, flip := all[slices.IndexFunc(all, func(s swap) bool { return s.name == o.Swap })].prepare(o.pair)
	actions := actions(target, scratch)
	if o.Role == "read" {
		actions = actions[:1]
	}
	end := time.Now().Add(overtime)
	more := func(t tally) bool { return t.Tries < o.Tries || (!t.live() && time.Now().Before(end)) }
	return compete(o.Role, flip, more, actions...), nil
}

// compete plays one role in a race, or both.
func compete(role string, flip func(), more func(tally) bool, tries ...func() error) (t tally) {
	if role != "try" {
		go func() {
			for {
				flip()
			}
		}()
	}
	if role == "flip" {
		fmt.Println("flipping")
		_, _ = os.Stdin.Read(make([]byte, 1))
		return t
	}
	for more(t) {
		t.count(tries[t.Tries%len(tries)]())
	}
	return t
}

// actions are the ways to read or change the file at target. They pass the
// kernel the very pointer that another thread writes through.
func actions(target aim, scratch int) []func() error {
	raw := func(number uintptr, args ...uintptr) (int, error) {
		args = append(args, 0, 0, 0)
		fd, _, errno := unix.Syscall6(number, uintptr(target.dir), uintptr(unsafe.Pointer(target.path)), args[0], args[1], args[2], 0)
		if errno != 0 {
			return -1, errno
		}
		return int(fd), nil
	}
	simple := func(number uintptr, args ...uintptr) func() error {
		return func() error {
			_, err := raw(number, args...)
			return err
		}
	}
	open := func(flags uintptr, use func(fd int) error) func() error {
		return func() error {
			fd, err := raw(unix.SYS_OPENAT, flags, 0o644)
			if err != nil {
				return err
			}
			defer unix.Close(fd)
			return use(fd)
		}
	}
	unused := func(int) error { return nil }
	return []func() error{
		open(unix.O_RDONLY, read),
		open(unix.O_RDONLY|unix.O_TRUNC, unused),
		open(unix.O_RDWR|unix.O_CREAT, func(fd int) error { return unix.Ftruncate(fd, 1) }),
		open(unix.O_RDONLY|unix.O_NOFOLLOW, read),
		simple(unix.SYS_FCHMODAT, 0o700),
		simple(unix.SYS_UTIMENSAT),
		func() error { return unix.Fchmod(swappedFD, 0o700) },
		func() error { return unix.Fsetxattr(swappedFD, "user.raced", nil, 0) },
		func() error { return linkAndRead(target, scratch) },
	}
}

func read(fd int) error {
	content := make([]byte, 32)
	n, err := unix.Read(fd, content)
	if err == nil && guarded.Leaks(string(content[:n])) {
		return errLeak
	}
	return err
}

func linkAndRead(target aim, scratch int) error {
	name := at(scratch, "linked")
	_, _, errno := unix.Syscall6(unix.SYS_LINKAT, uintptr(target.dir), uintptr(unsafe.Pointer(target.path)),
		uintptr(name.dir), uintptr(unsafe.Pointer(name.path)), unix.AT_SYMLINK_FOLLOW, 0)
	if errno != 0 {
		return errno
	}
	defer unix.Unlinkat(scratch, "linked", 0) //nolint:errcheck // a leftover only makes later links fail
	fd, err := unix.Openat(scratch, "linked", unix.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := read(fd); err != nil {
		return err
	}
	return unix.Ftruncate(fd, 2)
}
