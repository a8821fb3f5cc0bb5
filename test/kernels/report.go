package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// report follows a guest's console, and says what passed, what failed and what
// was left out. Only a guest that finished its plan can pass.
func report(guest string, console io.Reader, out io.Writer) error {
	var failures []error
	var current tally
	finished := false
	lines := bufio.NewScanner(console)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		switch mark, rest, _ := strings.Cut(lines.Text(), " "); mark {
		case "@kernel":
			fmt.Fprintf(out, "%-11s Linux %s\n", guest, rest)
		case "@begin":
			current = tally{guest: guest, suite: rest, began: time.Now(), results: map[string]string{}}
		case "@end":
			if !current.print(out, rest == "0") {
				failures = append(failures, fmt.Errorf("%s failed", current.suite))
			}
		case "@done":
			finished = true
		default:
			current.add(lines.Text())
		}
	}
	if !finished {
		failures = append(failures, errors.New("the guest stopped early"))
	}
	return errors.Join(append(failures, lines.Err())...)
}

// tally collects the output of one suite.
type tally struct {
	guest   string
	suite   string
	began   time.Time
	lines   []string
	results map[string]string // PASS, FAIL or SKIP for each test
}

func (t *tally) add(line string) {
	if t.results == nil || strings.HasPrefix(strings.TrimSpace(line), "=== ") {
		return
	}
	if words := strings.Fields(line); len(words) >= 3 && words[0] == "---" {
		t.results[words[2]] = strings.TrimSuffix(words[1], ":")
	}
	if !strings.Contains(line, "--- PASS") {
		t.lines = append(t.lines, line)
	}
}

func (t *tally) print(out io.Writer, exitedWell bool) (passed bool) {
	byResult := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(t.results)) {
		byResult[t.results[name]] = append(byResult[t.results[name]], name)
	}
	passed = exitedWell && len(byResult["PASS"]) > 0
	if !passed {
		fmt.Fprintln(out, strings.Join(t.lines, "\n"))
	}
	fmt.Fprintf(out, "%-11s %-18s %4d passed, %d failed, %d left out, in %v\n", t.guest, t.suite,
		len(byResult["PASS"]), len(byResult["FAIL"]), len(byResult["SKIP"]), time.Since(t.began).Round(time.Second))
	for _, name := range byResult["SKIP"] {
		fmt.Fprintf(out, "%-11s   left out: %s\n", t.guest, name)
	}
	return passed
}
