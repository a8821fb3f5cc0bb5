//go:build projects

package projects

import (
	"regexp"
	"slices"
	"strings"
)

// resultLines match the line that each test runner prints for one test.
var resultLines = []*regexp.Regexp{
	// go test -v
	regexp.MustCompile(`(?m)--- (?P<outcome>PASS|FAIL|SKIP): (?P<test>\S+) \(`),
	// pytest -v
	regexp.MustCompile(`(?m)^(?P<test>\S+::.+?) (?P<outcome>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b`),
	// cargo test
	regexp.MustCompile(`(?m)^test (?P<test>.+) \.\.\. (?P<outcome>ok|FAILED|ignored)`),
	// TAP
	regexp.MustCompile(`(?m)^(?P<outcome>ok|not ok) \d+ (?:- )?(?P<test>.+?)(?P<skip> # SKIP)?(?: #.*)?$`),
}

// outcomes maps each test in a log to its outcome. Tests that share a name share an entry, in no order of running.
func outcomes(log string) map[string]string {
	all := map[string][]string{}
	for _, line := range resultLines {
		for _, match := range line.FindAllStringSubmatch(log, -1) {
			test, outcome := match[line.SubexpIndex("test")], match[line.SubexpIndex("outcome")]
			if skip := line.SubexpIndex("skip"); skip >= 0 && match[skip] != "" {
				outcome = "skipped"
			}
			all[test] = append(all[test], outcome)
		}
	}
	joined := map[string]string{}
	for test, list := range all {
		slices.Sort(list)
		joined[test] = strings.Join(list, ",")
	}
	return joined
}

// countPassed counts the tests that passed.
func countPassed(outcomes map[string]string) (count int) {
	for _, joined := range outcomes {
		for outcome := range strings.SplitSeq(joined, ",") {
			if slices.Contains([]string{"PASS", "PASSED", "ok"}, outcome) {
				count++
			}
		}
	}
	return count
}
