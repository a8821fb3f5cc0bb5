//go:build stdlib

// Package stdlib runs Go's own tests of files and processes outside and inside
// the sandbox. The outcomes may differ only as differences.md says.
package stdlib

import (
	_ "embed"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

//go:embed differences.md
var differences string

func TestMain(m *testing.M) { testbed.Main(m) }

func TestSameAsOutside(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	testbed.Need(t, "go")
	for _, pkg := range []string{"os", "io/fs", "path/filepath", "os/exec", "archive/tar"} {
		t.Run(strings.ReplaceAll(pkg, "/", "-"), func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "test")
			goTool(t, "test", "-c", "-vet=off", "-o", program, pkg)
			source := goTool(t, "list", "-f", "{{.Dir}}", pkg)
			testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
				bed.Setenv("GOROOT", goTool(t, "env", "GOROOT"))
				script := "cd " + source + " && " + bed.Install(program, path.Base(pkg)+".test") + " -test.v -test.short 2>&1"
				outside := bed.Capture(bed.Command("bash", "-c", script))
				inside := bed.Lena("--", script)
				compare(t, pkg, bed.User, outside.Stdout, inside.Stdout+inside.Stderr)
			})
		})
	}
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func compare(t *testing.T, pkg string, user testbed.User, outsideLog, insideLog string) {
	outside, inside := outcomes(outsideLog), outcomes(insideLog)
	if len(outside) == 0 {
		t.Fatalf("no test ran:\n%s", outsideLog)
	}
	documented := 0
	for _, name := range slices.Sorted(maps.Keys(outside)) {
		switch {
		case inside[name] == outside[name]:
		case isDocumented(pkg, name, user):
			documented++
			t.Logf("%s: %s outside, %s inside, as documented", name, outside[name], inside[name])
		default:
			t.Errorf("%s: %s outside, %q inside", name, outside[name], inside[name])
		}
	}
	t.Logf("%d tests, %d documented differences", len(outside), documented)
	if t.Failed() {
		for _, failure := range regexp.MustCompile(`(?m)(?:.*\n){0,6}^\s*--- FAIL.*`).FindAllString(insideLog, 20) {
			t.Logf("inside:\n%s", failure)
		}
	}
}

// outcomes maps each test in a verbose log to PASS, FAIL or SKIP.
func outcomes(log string) map[string]string {
	found := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^\s*--- (PASS|FAIL|SKIP): (\S+) \(`).FindAllStringSubmatch(log, -1) {
		found[match[2]] = match[1]
	}
	return found
}

// isDocumented looks for the test's row in differences.md. A row also covers
// the tests above it, whose outcome follows from their subtests'.
func isDocumented(pkg, test string, user testbed.User) bool {
	row := regexp.MustCompile(`(?m)^\| ` + pkg + " \\| `" + regexp.QuoteMeta(test) + "(/[^`]*)?` \\| (both|" + user.Name + ") \\|")
	return row.MatchString(differences)
}
