package seccomp

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSearchOpensOnlyRead(t *testing.T) {
	passes := func(s SearchOpens, flags uint64) bool {
		return slices.ContainsFunc(s.rows(), func(r Row) bool { return r.Names == "openat" && r.Matches([6]uint64{2: flags}) })
	}
	both := SearchOpens{Grep: true, Ripgrep: true}
	for _, flags := range []uint64{unix.O_NOCTTY | unix.O_NOFOLLOW | unix.O_NONBLOCK, unix.O_CLOEXEC} {
		if !passes(both, flags) || passes(SearchOpens{}, flags) {
			t.Errorf("%#x must pass in a search, and only there", flags)
		}
		for _, change := range []uint64{unix.O_WRONLY, unix.O_RDWR, unix.O_TRUNC, unix.O_CREAT, unix.O_TMPFILE} {
			if passes(both, flags|change) {
				t.Errorf("%#x passes", flags|change)
			}
		}
	}
	if passes(SearchOpens{Grep: true}, unix.O_CLOEXEC) {
		t.Error("the C library's opens pass beside grep's, though its files have no rules")
	}
}
