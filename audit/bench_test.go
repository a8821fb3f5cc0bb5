package audit

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lena-exec/audit/redact"
)

const typicalCommand = "go test ./... -run 'TestCheckout' 2>&1 | tail -n 40 && git status --short"

// firstAppend times what each new process pays, page faults included.
func firstAppend(path string) error {
	record := start(typicalCommand)
	began := time.Now()
	log, err := Open(Config{Path: path}, redact.New([]string{"a-withheld-value", "another-withheld-value"}))
	if err == nil {
		err = log.Append(record)
	}
	fmt.Println(time.Since(began).Nanoseconds())
	return err
}

// logOfSize has a hole for its past, which a writer never reads.
func logOfSize(b *testing.B, size int) string {
	path := scratchLog(b)
	writeLines(b, path)
	must(b, os.Truncate(path, int64(size)))
	writeLines(b, path+headSuffix, Head{Seq: 1}.String(), " ", strconv.Itoa(size))
	return path
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1 << 10, 1 << 30} {
		b.Run(fmt.Sprint("warm/", size>>10, "KiB"), func(b *testing.B) {
			log, record := openLog(b, Config{Path: logOfSize(b, size)}), start(typicalCommand)
			for b.Loop() {
				must(b, log.Append(record))
			}
		})
		b.Run(fmt.Sprint("cold/", size>>10, "KiB"), func(b *testing.B) {
			path := logOfSize(b, size)
			var times []float64
			for b.Loop() {
				out, err := helper(b, "first", path).Output()
				must(b, err)
				nanoseconds, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
				must(b, err)
				times = append(times, nanoseconds)
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2], "ns/op")
		})
	}
}
