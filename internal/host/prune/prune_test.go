package prune

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

func TestOnlyADeletedIdleWorkspaceLosesItsState(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	for _, name := range []string{"live", "deleted", "busy"} {
		paths := workspace.Spec{Root: dir + "/" + name, State: dir + "/states/" + name, Cache: dir + "/caches/" + name}
		paths.Private = []string{paths.Cache}
		must(os.MkdirAll(paths.State, 0o700))
		must(os.MkdirAll(paths.Cache, 0o700))
		must(Remember(&paths))
	}
	must(os.Mkdir(dir+"/live", 0o700))
	supervisor, err := os.Create(dir + "/states/busy/processes.lock")
	must(err)
	defer supervisor.Close()
	must(unix.FcntlFlock(supervisor.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: 7, Len: 1}))

	for _, dryRun := range []bool{true, false} {
		roots, err := Deleted(dir+"/states", dryRun)
		must(err)
		states, _ := os.ReadDir(dir + "/states")
		caches, _ := os.ReadDir(dir + "/caches")
		want := map[bool]int{true: 3, false: 2}[dryRun]
		if !slices.Equal(roots, []string{dir + "/deleted"}) || len(states) != want || len(caches) != want {
			t.Errorf("dry run %v: found %q, and left %v and %v", dryRun, roots, states, caches)
		}
	}
	if unmounted := (record{Root: []byte(dir + "/disk/project"), Device: ^uint64(0)}); !unmounted.mayExist() {
		t.Error("a workspace on a disk that is not mounted counts as deleted")
	}
}
