// Command mutate switches off each guard of the boundary in turn, and lists
// those whose absence no test notices.
//
// General mutation tools build and run a whole suite for each mutant, and look
// only at the mutated package's tests. Here the tests that matter drive the
// real binary, and take minutes. So one build holds a switch for every guard, a
// first pass learns which tests each guard refuses in, and only those run again.
//
// Run it with `make mutate`, which gives it namespaces of its own.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// reasonsFile says why a mutant may survive: its name on one line, and the reason indented below.
const reasonsFile = "test/mutate/survivors.txt"

type outcome string

const (
	noticed   outcome = "noticed"
	unnoticed outcome = "refuses in tests that pass without it"
	unreached outcome = "refuses in no test"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run() error {
	var onlyGuards, onlyTests regexp.Regexp
	flag.TextVar(&onlyGuards, "guards", regexp.MustCompile(""), "switch off only the guards whose names match `REGEXP`")
	flag.TextVar(&onlyTests, "tests", regexp.MustCompile(""), "run only the tests whose folder and name match `REGEXP`")
	workerCount := flag.Int("workers", runtime.NumCPU(), "how many tests run at once")
	flag.Parse()

	dir, err := os.MkdirTemp("", "lena-mutate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	guards, weaveErr := weaveBoundary(dir)
	packages, listErr := testedPackages()
	if err := errors.Join(weaveErr, listErr); err != nil {
		return err
	}
	workers := make([]*worker, *workerCount)
	for i := range workers {
		if workers[i], err = newWorker(dir, len(guards), packages); err != nil {
			return err
		}
	}
	trials, err := workers[0].listTrials(packages)
	if err != nil {
		return err
	}
	trials = slices.DeleteFunc(trials, func(t *trial) bool { return !onlyTests.MatchString(t.folder + " " + t.pattern) })

	fmt.Fprintf(os.Stderr, "mutate: %d guards; learning which of %d tests reach them\n", len(guards), len(trials))
	share(workers, len(trials), func(w *worker, i int) { w.survey(trials[i]) })
	fmt.Fprintln(os.Stderr, "mutate: switching them off")
	outcomes := make([]outcome, len(guards))
	share(workers, len(guards), func(w *worker, i int) {
		if onlyGuards.MatchString(guards[i].name) {
			outcomes[i] = w.try(i, trials)
		}
	})
	return report(guards, outcomes)
}

func report(guards []mutant, outcomes []outcome) error {
	reasons, err := os.ReadFile(reasonsFile)
	if err != nil {
		return err
	}
	var caught, explained, unexplained int
	for i, g := range guards {
		switch {
		case outcomes[i] == "": // not asked for
		case outcomes[i] == noticed:
			caught++
		case slices.Contains(strings.Split(string(reasons), "\n"), g.name):
			explained++
		default:
			unexplained++
			fmt.Printf("%s\n\tline %d: %s\n", g.name, g.line, outcomes[i])
		}
	}
	fmt.Printf("%d noticed, %d survive for a recorded reason, %d survive without one\n", caught, explained, unexplained)
	if unexplained > 0 {
		return errors.New("give each a test, or a reason in " + reasonsFile)
	}
	return nil
}
