package shell

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func limited(bed *testbed.Bed, limit, script string) testbed.Result {
	return bed.Lena("--manifest", bed.Write(bed.Outside+"/limits.yaml", "limits: {"+limit+"}\n"), "-c", script)
}

func TestTimeoutEndsEveryDescendant(t *testing.T) {
	// One deaf to SIGTERM, one in a session of its own, one orphaned and one stopped.
	const script = `sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 100' &
		setsid sh -c 'echo $$ >>pids; exec sleep 100' &
		(sh -c 'echo $$ >>pids; exec sleep 100' &)
		sh -c 'echo $$ >>pids; kill -STOP $$' &
		sleep 100`
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		t.Parallel()
		got := bed.Lena("--timeout", "2s", "-c", script)
		pids := strings.Fields(bed.Read("pids"))
		if got.Status != 124 || len(pids) != 4 || len(bed.Log().Where("event", "end")) != 1 {
			t.Fatalf("%+v, pids %q\n%s", got, pids, bed.Log())
		}
		for _, pid := range pids {
			if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
				t.Errorf("still there: %s", stat)
			}
		}
	})
}

func TestLimits(t *testing.T) {
	hold := func(mebibytes int) string {
		return "perl -e '$x = q(x); $x x= " + strconv.Itoa(mebibytes) + " << 20; sleep 2'"
	}
	testbed.Need(t, "perl")
	for _, c := range []struct{ name, limit, within, beyond string }{
		{"time", "time: 2s", "true", "sleep 30"},
		{"cpu", "cpu: 1s", "sleep 1.2", "perl -e '1 while (times)[0] < 5'"},
		{"cpu of the tree", "cpu: 1s", "true", "for i in {1..20}; do perl -e '1 while (times)[0] < 0.3'; done"},
		{"memory", "memory: 128MiB", hold(16), hold(400)},
		{"memory of the tree", "memory: 128MiB", "true", "for i in {1..6}; do " + hold(60) + " & pids+=($!); done; for p in ${pids[@]}; do wait $p; done"},
		{"file size", "file_size: 1MiB", "head -c 1000000 /dev/zero >small", "ulimit -f unlimited || :; sh -c 'head -c 3000000 /dev/zero >big'"},
		{"processes", "processes: 10", "for i in {1..30}; do /bin/true; done", "perl -e 'for (1..40) { $p = fork // exit 1; $p or sleep 2, exit } 1 while wait > 0'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
				if got := limited(bed, c.limit, c.within); got != (testbed.Result{}) {
					t.Errorf("within the limit: %+v", got)
				}
				if got := limited(bed, c.limit, "set -e; "+c.beyond+"; echo finished"); got.Status == 0 || got.Status == 125 || got.Stdout != "" {
					t.Errorf("beyond the limit: %+v", got)
				}
			})
		})
	}
}
