//go:build bench

package network

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lena-exec/test/testbed"
)

func median(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }

// TestBenchmarkCredentials compares a host that has a credential with the same host through the plain relay.
func TestBenchmarkCredentials(t *testing.T) {
	w := isolate(t, "curl", "npm")
	if w == nil {
		return
	}
	a, bed := w.serveAPI(), testbed.New(t, testbed.Ordinary())
	const plain = "env: [API_TOKEN]\nnetwork: [api.wild.test, '" + registryHost + ":4443']"
	compare := func(rounds int, terminated string, measure func(manifest string) float64) (without, with float64) {
		var figures [2][]float64
		for range rounds {
			figures[0], figures[1] = append(figures[0], measure(plain)), append(figures[1], measure(terminated))
		}
		return median(figures[0]), median(figures[1])
	}
	for _, row := range [][2]string{
		{"kept connection, HTTP/2", ""},
		{"kept connection, HTTP/1.1", "--http1.1"},
		{"new connection", "--http1.1 --no-sessionid --capath /nonexistent --cacert $SSL_CERT_FILE -H 'Connection: close'"},
	} {
		without, with := compare(3, forAPI, func(manifest string) float64 {
			a.operator(bed, manifest)
			var times []float64
			for line := range strings.Lines(bed.Works(withToken + row[1] + ` -w '%{time_total}\n' 'https://api.wild.test/quiet?[1-200]'`)) {
				if seconds, err := strconv.ParseFloat(strings.TrimSpace(line), 64); err == nil {
					times = append(times, 1000*seconds)
				}
			}
			return median(times)
		})
		fmt.Printf("%-26s plain relay %.2f ms   with a credential %+.2f ms\n", row[0], without, with-without)
	}

	a.mux.HandleFunc("/large", func(out http.ResponseWriter, r *http.Request) {
		megabytes, _ := strconv.Atoi(r.URL.RawQuery)
		piece := make([]byte, 1e6)
		_, _ = rand.Read(piece)
		for range megabytes {
			_, _ = out.Write(piece)
		}
	})
	a.operator(bed, forAPI)
	for _, megabytes := range []int{50, 5000} {
		download := bed.Command("lena-exec", "--", fmt.Sprintf(
			`echo $PPID; %s --http1.1 -o /dev/null -w '%%{size_download} %%{speed_download}\n' https://api.wild.test/large?%d; read`, withToken, megabytes))
		release, err := download.StdinPipe()
		w.check(err)
		out, err := download.StdoutPipe()
		w.check(errors.Join(err, download.Start()))
		var supervisor, size, speed int
		_, err = fmt.Fscan(out, &supervisor, &size, &speed)
		w.check(err)
		_, peak, _ := strings.Cut(bed.Read(fmt.Sprintf("/proc/%d/status", supervisor)), "VmHWM:")
		fmt.Printf("scrubbed download of %d MB: %d MB/s, the supervisor's peak memory is %s KiB\n", size/1e6, speed/1e6, strings.Fields(peak)[0])
		_, _ = release.Close(), download.Wait()
	}

	const packages = 50
	registryToken := a.serveVerdaccio()
	a.useRegistry(bed, plain, registryToken, packages)
	bed.Shell(`cp package.json app.json; for p in p[0-9]*; do head -c 100K /dev/urandom >$p/data; done
		echo '{"workspaces": ["p*"]}' >package.json; npm publish -s --workspaces; mv app.json package.json; npm install -s`)
	without, with := compare(5, forRegistry, func(manifest string) float64 {
		a.useRegistry(bed, manifest, registryToken, packages)
		bed.Shell("rm -rf node_modules empty")
		start := time.Now()
		bed.Works("npm ci -s --cache empty")
		return time.Since(start).Seconds()
	})
	fmt.Printf("npm ci of %d packages: plain relay %.2f s   with a credential ×%.2f\n", packages, without, with/without)
}
