//go:build bench

package network

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

// TestBenchmark reports figures and asserts none. It is "make bench-network".
func TestBenchmark(t *testing.T) {
	w := isolate(t, "gcc")
	if w == nil {
		return
	}
	bed := testbed.New(t, testbed.Ordinary())
	w.furnish(bed)
	bed.Shell("gcc -O2 -o load load.c")
	// One server is a listed stranger, reached through the relay; one is the workspace's own.
	w.check(bed.Command("./load", "serve", "7000").Start())
	bed.Works("./load serve 7001 >/dev/null 2>&1 & sleep 0.3")
	bed.Setenv("LENA_ALLOW_HOST", "127.0.0.1:7000")
	measure := func(job string) (direct, relayed, own float64) {
		const rounds = 9
		var figures [3][]float64
		for range rounds {
			for i, out := range []string{bed.Shell("./load " + job + " 7000"), bed.Works("./load " + job + " 7000"), bed.Works("./load " + job + " 7001")} {
				figure, err := strconv.ParseFloat(strings.TrimSpace(out), 64)
				w.check(err)
				figures[i] = append(figures[i], figure)
			}
		}
		median := func(i int) float64 { return slices.Sorted(slices.Values(figures[i]))[rounds/2] }
		return median(0), median(1), median(2)
	}
	for _, job := range []string{"download", "upload"} {
		direct, relayed, own := measure(job)
		fmt.Printf("%-10s direct %5.0f MB/s   listed host %3.0f%%   own server %3.0f%%\n", job, direct, 100*relayed/direct, 100*own/direct)
	}
	direct, relayed, own := measure("connect")
	fmt.Printf("connection direct %5.0f µs     listed host %+.0f µs   own server %+.0f µs (connect, one round trip, close)\n", direct, relayed-direct, own-direct)

	holder := bed.Command("lena-exec", "--", "./load", "hold", "7000")
	release, err := holder.StdinPipe()
	w.check(err)
	out, err := holder.StdoutPipe()
	w.check(errors.Join(err, holder.Start()))
	var supervisor int
	_, err = fmt.Fscan(out, &supervisor)
	w.check(err)
	_, peak, _ := strings.Cut(bed.Read(fmt.Sprintf("/proc/%d/status", supervisor)), "VmHWM:")
	fmt.Printf("1,000 relayed connections at once: the supervisor's peak memory is %s KiB\n", strings.Fields(peak)[0])
	w.check(errors.Join(release.Close(), holder.Wait()))
}
