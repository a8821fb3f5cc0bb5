//go:build image

package container

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/container"
)

const (
	baseImage = "localhost/debian:minimal"
	goImage   = "localhost/golang:local"
)

// goRecipe stands in for the golang image. Go and its caches are the machine's, mounted for the build.
const goRecipe = "FROM " + baseImage + `
RUN apt-get update && apt-get install -y --no-install-recommends make
ENV PATH=/usr/local/go/bin:/usr/bin GOPROXY=file:///modules GOCACHE=/cache
`

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", cmd.Args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// minimalDebian returns an archive of Debian 12's required packages, which is made once.
func minimalDebian(t *testing.T) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	archive := filepath.Join(cache, "lena-exec-debian-12.tar")
	output(t, exec.Command("sh", "-ec",
		`[ -e "$0" ] || { mmdebstrap --variant=minbase --format=tar bookworm "$0.new"; mv "$0.new" "$0"; }`, archive))
	return archive
}

func build(t *testing.T, engine *container.Engine, args ...string) {
	t.Helper()
	common := []string{
		"build", "--pull-never", "--layers=false", "--network", "host",
		"--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096",
	}
	output(t, engine.Podman(append(common, args...)...))
}

func buildDockerfile(t *testing.T, engine *container.Engine, name string) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/Dockerfile", []byte(goRecipe), 0o600); err != nil {
		t.Fatal(err)
	}
	build(t, engine, "--tag", goImage, dir)
	goEnv := func(name string) string { return output(t, exec.Command("go", "env", name)) }
	build(t, engine, "--tag", name, "--build-arg", "VERSION=1.2.3",
		"--build-arg", "GO_IMAGE="+goImage, "--build-arg", "BASE_IMAGE="+baseImage,
		"--volume", goEnv("GOROOT")+":/usr/local/go:ro", "--volume", goEnv("GOCACHE")+":/cache",
		"--volume", goEnv("GOMODCACHE")+"/cache/download:/modules:ro", testbed.Repository(t))
}

func TestImage(t *testing.T) {
	testbed.Need(t, "mmdebstrap", "git")
	b := newBox(t)
	output(t, b.engine.Podman("import", "--change", "ENV=PATH=/usr/local/bin:/usr/sbin:/usr/bin",
		minimalDebian(t), baseImage))
	buildDockerfile(t, b.engine, "localhost/lena-exec")
	b.Shell("git init -q && git add notes.txt && git -c user.name=a -c user.email=a@example.invalid commit -qm first")

	// As in the manual: another user's checkout, and nothing writable.
	b.spec = container.Spec{Image: "localhost/lena-exec", Hardened: true, Mounts: []string{b.Workspace + ":/workspace:ro"}}
	if got, log := b.run("id -u; git log --format=%s | head"); got != (testbed.Result{Stdout: "10001\nfirst\n"}) || len(log) != 2 {
		t.Errorf("git log: %+v\n%s", got, log)
	}
	if got, log := b.run("grep -r KEY ."); got.Stdout != "" || len(log.Where("event", "denial")) != 1 {
		t.Errorf("a secret: %+v\n%s", got, log)
	}
	b.spec.Flags = []string{"--entrypoint", "lena-exec"}
	if got, _ := b.run("doctor"); got.Status != 0 || !strings.Contains(got.Stdout, "it is read-only to them") {
		t.Errorf("doctor: %+v", got)
	}
	b.spec = container.Spec{Image: "localhost/lena-exec", Flags: []string{"--entrypoint", "sh"}}
	const work = `lena-exec --version && lena-exec -- 'git init -q . && echo kept >f' && lena-exec -- 'rm f' &&
		lena-exec undo >/dev/null && cat f`
	if got, _ := b.run("-c", work); got.Status != 0 || !strings.HasSuffix(got.Stdout, "1.2.3\nkept\n") {
		t.Errorf("in the image's own workspace: %+v", got)
	}

	installPackage(t, b)
}

// installPackage has apt install the .deb on a system that lacks its dependencies.
func installPackage(t *testing.T, b *box) {
	output(t, exec.Command("make", "-C", testbed.Repository(t), "dist", "ARCHES="+runtime.GOARCH, "DIST="+b.Outside))
	b.spec = container.Spec{Image: baseImage, Network: "host", Mounts: []string{b.Outside + ":/dist:ro"}}
	got, _ := b.run("sh", "-ec", `{ apt-get update; apt-get install -y /dist/*.deb; } >&2
		mkdir /work; cd /work; lena-exec doctor >&2
		lena-exec -- 'git init -q . && test -s /etc/ssl/certs/ca-certificates.crt && echo works'`)
	if got.Status != 0 || got.Stdout != "works\n" {
		t.Errorf("from the .deb: %+v", got)
	}
}
