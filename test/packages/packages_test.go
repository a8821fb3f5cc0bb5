// Package packages tests what "make install" and "make dist" deliver.
package packages

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// build runs a script with the machine's own environment, which knows where Go is.
func build(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-ec", script, "build"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestPackagesFromACloneDoTheMainJob(t *testing.T) {
	testbed.Need(t, "git", "make", "dpkg-deb")
	bed := testbed.New(t, testbed.Ordinary())
	clone := t.TempDir()
	// A repository of the files as they stand, so that changes not yet committed count.
	build(t, testbed.Repository(t), `
		export GIT_DIR=$1/origin.git GIT_WORK_TREE=$PWD
		git init -q && git add -A && git -c user.name=test -c user.email=test@example.invalid -c commit.gpgSign=false commit -qm test
		unset GIT_DIR GIT_WORK_TREE
		git clone -q "file://$1/origin.git" "$1/clone" && cd "$1/clone"
		make install dist VERSION=v1.2.3 PREFIX="$2/installed" ARCHES=$3 DIST="$1/dist"
		cd "$1/dist" && sha256sum --check SHA256SUMS
		dpkg-deb -x lena-exec_1.2.3_$3.deb "$2/deb"
		tar -C "$2" -xf lena-exec_1.2.3_linux_$3.tar.gz`, clone, bed.Outside, runtime.GOARCH)
	if got := build(t, clone, "dpkg-deb -f dist/*.deb Package Version"); got != "Package: lena-exec\nVersion: 1.2.3\n" {
		t.Errorf("control: %q", got)
	}
	if got := build(t, clone, "dpkg-deb -f dist/*.deb Depends"); got != "bash, ca-certificates\n" {
		t.Errorf("dependencies: %q", got)
	}
	bed.Write(".env", "CANARY")

	for _, prefix := range []string{"installed", "deb/usr", "lena-exec_1.2.3_linux_" + runtime.GOARCH} {
		prefix = filepath.Join(bed.Outside, prefix)
		program := prefix + "/bin/lena-exec"
		if got := bed.Capture(bed.Command(program, "--", "echo hi >out && cat out")); got != (testbed.Result{Stdout: "hi\n"}) {
			t.Errorf("%s: %+v", program, got)
		}
		got := bed.Capture(bed.Command(program, "--", "grep -r CAN ."))
		if got.Stdout != "" || len(bed.Log().Last().Where("event", "denial")) != 1 {
			t.Errorf("%s: %+v\n%s", program, got, bed.Log().Last())
		}
		if got := bed.Capture(bed.Command(program, "--version")); !strings.Contains(got.Stdout, "1.2.3") {
			t.Errorf("%s --version: %+v", program, got)
		}
		bed.Shell("cd " + prefix + "/share && zcat -f man/man1/lena-exec.1* | grep -q workspace && ls zsh/*/_lena-exec fish/*/lena-exec.fish")
		if got := bed.Shell(program + " __complete au"); !strings.HasPrefix(got, "audit") {
			t.Errorf("completing: %q", got)
		}
		if got := bed.Shell(program + " __complete --profile ''"); !strings.Contains(got, "read-only") {
			t.Errorf("completing a profile: %q", got)
		}
		bed.Shell(". " + prefix + "/share/bash-completion/completions/lena-exec && complete -p lena-exec")
		checkBinary(t, program)
	}
	if left := build(t, clone+"/clone", `make -s uninstall PREFIX="$1"; find "$1" -type f`, bed.Outside+"/installed"); left != "" {
		t.Errorf("left after uninstall:\n%s", left)
	}
}

func checkBinary(t *testing.T, program string) {
	t.Helper()
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.Section(".interp") != nil {
		t.Errorf("%s is not static", program)
	}
	if data, err := os.ReadFile(program); err != nil || strings.Contains(string(data), "go-md2man") {
		t.Errorf("%s holds the man page generator (%v)", program, err)
	}
}
