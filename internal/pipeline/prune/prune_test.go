package prune

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

func TestOnlyWhatIsStaleGoes(t *testing.T) {
	const day = 24 * time.Hour
	type left struct{ state, cache, saved bool }
	for _, c := range []struct {
		name               string
		exists, busy       bool
		unused, saved      time.Duration // how long ago; zero saved is nothing
		keep               time.Duration
		laterRelease, bare bool
		options            Options
		want               left
	}{
		{name: "live", exists: true, saved: day, want: left{true, true, true}},
		{name: "deleted"},
		{name: "deleted and busy", busy: true, options: Options{true, true}, want: left{true, true, false}},
		{name: "moved", saved: day, want: left{true, false, true}},
		{name: "moved long ago", unused: 8 * day, saved: 8 * day},
		{name: "moved, with a long keep", unused: 40 * day, saved: 40 * day, keep: 90 * day, want: left{true, false, true}},
		{name: "forgotten", saved: day, options: Options{Forget: true}},
		{name: "live and not forgotten", exists: true, saved: day, options: Options{Forget: true}, want: left{true, true, true}},
		{name: "caches on request", exists: true, saved: day, options: Options{Caches: true}, want: left{true, false, true}},
		{name: "unused for a week", exists: true, unused: 8 * day, saved: 8 * day, want: left{true, true, false}},
		{name: "unused for a month", exists: true, unused: 31 * day, want: left{true, false, false}},
		{name: "a later release's", laterRelease: true, want: left{true, true, false}},
		{name: "no record", bare: true, unused: day, want: left{true, true, false}},
		{name: "no record, and old", bare: true, unused: 31 * day, want: left{false, true, false}},
	} {
		t.Run(c.name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			age := func(name string, ago time.Duration) { must(os.Chtimes(name, time.Time{}, time.Now().Add(-ago))) }
			dir, keep := t.TempDir(), max(c.keep, 7*day)
			paths := workspace.Spec{Root: dir + "/work", State: dir + "/workspaces/one", Cache: dir + "/cache"}
			paths.Private = []string{paths.Cache}
			must(os.MkdirAll(paths.State+"/undo", 0o700))
			must(os.Mkdir(paths.Cache, 0o700))
			if !c.bare {
				must(Remember(&paths, time.Second)) // an earlier keep has no say
				must(Remember(&paths, keep))
				age(paths.State+"/"+recordStem(&paths)+keep.String(), c.unused)
			}
			journal := paths.State + "/undo/1-call-abc.journal"
			if c.saved > 0 {
				must(os.WriteFile(journal, nil, 0o600))
				age(journal, c.saved)
				age(paths.State+"/undo", c.saved)
			}
			if c.exists {
				must(os.Mkdir(paths.Root, 0o700))
			}
			if c.laterRelease {
				must(os.WriteFile(paths.State+"/origin.next", []byte(`{"Version":2}`), 0o600))
			}
			if c.busy {
				supervisor, err := os.Create(paths.State + "/processes.lock")
				must(err)
				defer supervisor.Close()
				must(unix.FcntlFlock(supervisor.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: 7, Len: 1}))
			}
			age(paths.State, c.unused)

			must(Inspect(paths.State).Remove(c.options))
			exists := func(name string) bool { return unix.Access(name, unix.F_OK) == nil }
			if got := (left{exists(paths.State), exists(paths.Cache), exists(journal)}); got != c.want {
				t.Errorf("left %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestAWorkspaceOnADiskThatIsAwayIsNotGone(t *testing.T) {
	if unmounted := (record{Root: []byte(t.TempDir() + "/disk/project"), Device: ^uint64(0)}); !unmounted.mayExist() {
		t.Error("a workspace on a disk that is not mounted counts as deleted")
	}
}
