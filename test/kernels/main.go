// Command kernels runs the confinement, ordinary-work and trust suites under
// QEMU on Debian's kernels, as an ordinary user with Yama scope 1. It then
// checks that lena-exec refuses to run with scope 2, or without Landlock.
//
// Run it from the top of the repository:
//
//	go run ./test/kernels [flags] [6.1-amd64 6.12-amd64 6.1-arm64 6.12-arm64]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "kernels:", err)
		os.Exit(1)
	}
}

func run() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	dir := flag.String("dir", filepath.Join(cache, "lena-exec-guests"), "where guests and their console logs are kept")
	quick := flag.Bool("quick", false, "run the subset for CI")
	atOnce := flag.Int("jobs", 2, "how many guests run at a time")
	var only []suite
	flag.Func("only", "run only `SUITE[:PATTERN]`, such as races or transcripts:TestScript/work-git/user; may be repeated",
		func(value string) error {
			name, pattern, _ := strings.Cut(value, ":")
			only = append(only, suite{name: name, run: pattern})
			return nil
		})
	flag.Parse()

	chosen := fullPlan()
	switch {
	case len(only) > 0:
		chosen = plan{suites: only}
	case *quick:
		chosen = quickPlan()
	}
	guests, err := buildGuests(*dir, flag.Args())
	if err != nil {
		return err
	}
	return testGuests(guests, chosen, max(*atOnce, 1))
}

// buildGuests builds the named guests, or all. It takes them in turn, since two kernels share a disk.
func buildGuests(dir string, names []string) ([]guest, error) {
	known := []string{"6.1-amd64", "6.12-arm64", "6.1-arm64", "6.12-amd64"}
	if len(names) == 0 {
		names = known
	}
	var guests []guest
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no guest %q: choose from %v", name, known)
		}
		series, arch, _ := strings.Cut(name, "-")
		g := guest{series: series, arch: arch, dir: filepath.Join(dir, arch)}
		if err := g.build(); err != nil {
			return nil, err
		}
		guests = append(guests, g)
	}
	return guests, nil
}

func testGuests(guests []guest, p plan, atOnce int) error {
	failures := make([]error, len(guests))
	slots := make(chan struct{}, atOnce)
	var running sync.WaitGroup
	for i, g := range guests {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			began, outcome := time.Now(), "passed"
			if err := g.test(p); err != nil {
				failures[i], outcome = fmt.Errorf("%s: %w", g.name(), err), "FAILED"
			}
			fmt.Printf("%-11s %s in %v\n", g.name(), outcome, time.Since(began).Round(time.Second))
		})
	}
	running.Wait()
	return errors.Join(failures...)
}
