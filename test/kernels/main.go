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
)

// suite is a package in test/, and the tests to run, or "" for all.
type suite struct{ name, run string }

func allSuites() []suite {
	return []suite{
		{name: "transcripts", run: "TestScript/^(confine|work)-/^user$"},
		{name: "differential"},
		{name: "races"},
		{name: "escapes"},
		{name: "faults"},
	}
}

// quickSuites fit in CI. They favour what differs between kernels.
func quickSuites() []suite {
	return []suite{
		{name: "transcripts", run: "TestScript/^(confine-|work-(files|git)$)/^user$"},
		{name: "differential"},
		{name: "escapes", run: "TestOutsideProcess|TestOtherABIs"},
	}
}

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
	only := flag.String("only", "", "run only `SUITE[:PATTERN]`, such as races or transcripts:TestScript/work-git/user")
	flag.Parse()

	suites := allSuites()
	if *quick {
		suites = quickSuites()
	}
	if *only != "" {
		name, pattern, _ := strings.Cut(*only, ":")
		suites = []suite{{name: name, run: pattern}}
	}
	known := []string{"6.1-amd64", "6.12-amd64", "6.1-arm64", "6.12-arm64"}
	names := flag.Args()
	if len(names) == 0 {
		names = known
	}
	var failures []error
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("no guest %q: choose from %v", name, known)
		}
		series, arch, _ := strings.Cut(name, "-")
		if err := (guest{series: series, arch: arch, dir: filepath.Join(*dir, arch)}).test(suites, !*quick); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(failures...)
}
