package seccomp

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// SearchOpens lets the opens with which a search reads its files pass the filter. Only the command's
// Landlock ruleset then stands between them and a secret, so that must grant files one by one.
type SearchOpens struct{ Grep, Ripgrep bool }

// rows name every flag, so none of these opens can write, create or truncate.
func (s SearchOpens) rows() (rows []Row) {
	largeFile := uint64(0x8000) // the kernel's O_LARGEFILE, which musl passes
	if runtime.GOARCH == "arm64" {
		largeFile = 0x20000
	}
	add := func(flags, optional uint64) {
		const reason = "only reads, and Landlock has a rule for each file that may be read"
		mask := (1<<32 - 1) &^ (optional | largeFile)
		rows = append(rows,
			allow("openat", reason).when(Condition{2, mask, flags}), allow("open", reason).when(Condition{1, mask, flags}))
	}
	if s.Grep {
		add(unix.O_RDONLY|unix.O_NOCTTY, unix.O_NOFOLLOW|unix.O_NONBLOCK)
	}
	if s.Ripgrep {
		add(unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	return rows
}
