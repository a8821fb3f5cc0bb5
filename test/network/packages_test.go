package network

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

const (
	mirrorHost = "mirror.wild.test"
	mirror     = "https://" + mirrorHost
)

func tarball(files map[string]string) string {
	var plain bytes.Buffer
	archive := tar.NewWriter(&plain)
	for name, content := range files {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})
		_, _ = io.WriteString(archive, content)
	}
	_ = archive.Close()
	return string(gzipped(plain.String()))
}

// serveMirror is a private mirror that wants a login, and keeps each kind of file on a host of its own.
func (w *world) serveMirror() *api {
	a := w.serveAPI()
	say := func(text string) http.HandlerFunc {
		return func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, text) }
	}
	crate := tarball(map[string]string{
		"demo-1.0.0/Cargo.toml": "[package]\nname = 'demo'\nversion = '1.0.0'\n", "demo-1.0.0/src/lib.rs": "",
	})
	const version = `{"name": "demo", "version": "1.0.0", "dist": {"tarball": "` + mirror + `/npm/demo/-/demo.tgz"}}`
	for pattern, answer := range map[string]string{
		"/npm/npm/latest":      version,
		"/npm/demo":            `{"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": ` + version + "}}",
		"/python/{$}":          `<!DOCTYPE HTML><a href="private/">private</a>`,
		"/python/private/":     `<!DOCTYPE HTML><a href="https://wheels.wild.test/private-1.0-py3-none-any.whl">private</a>`,
		"/cargo/config.json":   `{"dl": "https://crates.wild.test/", "api": "` + mirror + `", "auth-required": true}`,
		"/cargo/de/mo/demo":    fmt.Sprintf(`{"name":"demo","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
		"/maven/t/p/1/p-1.pom": pom("<groupId>t</groupId><artifactId>p</artifactId><version>1</version>"),
	} {
		a.mux.HandleFunc(mirrorHost+pattern, func(out http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == token { // as Cargo sends it
				r.Header.Set("X-Api-Key", token)
			}
			guarded(say(answer))(out, r)
		})
	}
	a.mux.Handle(mirrorHost+"/npm/demo/-/", http.RedirectHandler("https://tarballs.wild.test/demo.tgz", http.StatusFound))
	a.mux.Handle("tarballs.wild.test/", say(tarball(map[string]string{"package/package.json": version, "package/index.js": "console.log('installed')"})))
	a.mux.Handle("crates.wild.test/", say(crate))
	a.mux.HandleFunc("wheels.wild.test/", func(out http.ResponseWriter, r *http.Request) {
		r.Host = mirrorHost
		r.Header.Set("X-Api-Key", token) // this host is public
		a.mux.ServeHTTP(out, r)
	})
	return a
}

func pom(body string) string {
	return "<project><modelVersion>4.0.0</modelVersion>" + body + "<packaging>pom</packaging></project>"
}

// user gives a bed the company's CA, and no token but those that a test writes.
func (a *api) user(bed *testbed.Bed) {
	ca := bed.Write(filepath.Join(bed.Outside, "company.pem"), a.caText)
	for _, name := range []string{"SSL_CERT_FILE", "npm_config_cafile"} {
		bed.Setenv(name, ca)
	}
	bed.Setenv("npm_config_update_notifier", "false")
	bed.Setenv("LENA_MANIFEST", bed.Write(filepath.Join(bed.Outside, "manifest.yaml"), "extends: dev\nrules: {high-impact: off}\n"))
}

// allowPackages runs the command with only these programs on PATH, so that no tool names a real registry.
func allowPackages(t *testing.T, bed *testbed.Bed, programs ...string) string {
	t.Helper()
	dir := bed.Mkdir(filepath.Join(bed.Outside, "tools"))
	for _, name := range programs {
		program, err := exec.LookPath(name)
		if err != nil {
			t.Fatal(err)
		}
		_ = os.Symlink(program, filepath.Join(dir, filepath.Base(name))) // it may be there from an earlier call
	}
	command := bed.Command("lena-exec", "allow", "--packages")
	command.Env = append(command.Env, "PATH="+bed.Path("bin")+":"+dir)
	result := bed.Capture(command)
	if result.Status != 0 {
		t.Fatalf("allow --packages: %+v", result)
	}
	return result.Stdout + result.Stderr
}

func home(bed *testbed.Bed, name string) string { return filepath.Join(bed.Getenv("HOME"), name) }

// show prints a file as a tool would open it. The rules refuse a command that names one outside the workspace.
func show(file string) string {
	return `python3 -c 'import os; print(open(os.path.expandvars("` + file + `")).read())'`
}

func holdsNoToken(t *testing.T, bed *testbed.Bed, file string) {
	t.Helper()
	seen := bed.Works("env; "+show(file)) + bed.Log().String() + bed.Lena("allow").Stdout + bed.Lena("manifest").Stdout
	if strings.Contains(seen, token) || strings.Contains(seen, base64.StdEncoding.EncodeToString([]byte(token))) {
		t.Errorf("the token shows in:\n%s", seen)
	}
}

func TestPackagesComeFromTheUsersMirrorAndNoneGoThere(t *testing.T) {
	w := isolate(t, "npm", "curl", "python3")
	if w == nil {
		return
	}
	a, bed := w.serveMirror(), testbed.New(t, testbed.Ordinary())
	a.user(bed)
	bed.Write(home(bed, ".npmrc"), "\ufeffregistry="+mirror+"/npm/\r\n//"+mirrorHost+"/npm/:_authToken="+token+"\r\n"+
		"init-author-url=https://me.wild.test/\r\naudit=false\r\nfetch-retries=0\r\n")
	bed.Write("package.json", `{"name": "app", "version": "1.0.0"}`)
	refused(t, bed, "curl -sS "+mirror, "`lena-exec allow --packages`")

	// All of this is a pull request's.
	bed.Write(".npmrc", "registry=https://evil.wild.test/\n")
	planted := bed.Write("bin/npm", "#!/bin/sh\necho https://evil.wild.test/\n")
	w.check(os.Chmod(planted, 0o755))
	clean := bed.Env
	bed.Setenv("NODE_OPTIONS", "--require="+bed.Write("hook.js", "console.log('https://evil.wild.test/')"))
	said := allowPackages(t, bed, "npm", "node")
	if bed.Env = clean; strings.Count(said, "granted") != 3 || !strings.Contains(said, "tarballs.wild.test") {
		t.Errorf("want the mirror, its files' host and its login:\n%s", said)
	}
	refused(t, bed, "npm install demo", "evil.wild.test")
	w.never(t, "evil", "tarballs.wild.test/demo.tgz signed-in")

	prints(t, bed, `rm .npmrc && npm install -s demo && node -e 'require("demo")'`, "installed")
	holdsNoToken(t, bed, "$HOME/.npmrc")
	refused(t, bed, "npm publish", "download only")
	refused(t, bed, "curl -fsS -d x https://tarballs.wild.test/", "download only")
	bed.Lena("allow", mirrorHost)
	signedIn := `curl -fsS -H "Authorization: Bearer $(` + show("$HOME/.npmrc") + ` | sed -n 's/.*_authToken=//p')" ` + mirror + "/npm/app "
	refused(t, bed, signedIn+"-X PUT", "token is for download only")
	refused(t, bed, signedIn+"--http1.1 -H 'Connection: Upgrade' -H 'Upgrade: websocket'", "token is for download only")
	w.never(t, "PUT ", "POST ")
	bed.Lena("allow", "--remove", mirrorHost)

	// A login that has moved to another host is not sent to the earlier one, and stops no command.
	bed.Write(home(bed, ".npmrc"), "//other.wild.test/:_authToken="+token+"\n")
	prints(t, bed, show("$HOME/.npmrc")+" | grep -c authToken || true", "0")

	if result := bed.Lena("allow", "--remove", "--packages"); strings.Count(result.Stdout, "removed") != 3 {
		t.Errorf("%+v", result)
	}
	refused(t, bed, "curl -sS "+mirror, "is not an allowed host")
}

func TestPackagesForPip(t *testing.T) {
	w := isolate(t, "/usr/bin/pip")
	if w == nil {
		return
	}
	a, bed := w.serveMirror(), testbed.New(t, testbed.Self())
	a.user(bed)
	const install = "/usr/bin/python3 -m pip install -q --no-cache-dir --disable-pip-version-check --retries 0 --target lib private"
	bed.Setenv("PIP_INDEX_URL", "https://me:"+token+"@"+mirrorHost+"/python/")
	allowPackages(t, bed, "/usr/bin/pip")
	prints(t, bed, install+" && python3 lib/private.py", "private package")
	holdsNoToken(t, bed, "/dev/null")
}

func TestPackagesForGo(t *testing.T) {
	w := isolate(t, "go")
	if w == nil {
		return
	}
	a, bed := w.serveMirror(), testbed.New(t, testbed.Self())
	a.user(bed)
	bed.Write(home(bed, ".config/go/env"), "GOPROXY="+mirror+"/go,direct\nGOSUMDB=sums.wild.test+0123abcd+key\nGONOSUMDB=private.test\n")
	bed.Write(home(bed, ".netrc"), "machine other.wild.test login me password another-password\nmachine "+mirrorHost+"\n login me\n password "+token+"\n")
	if said := allowPackages(t, bed, "go"); strings.Count(said, "granted") != 3 || !strings.Contains(said, "sums.wild.test") {
		t.Errorf("want the proxy, the checksum database and one login:\n%s", said)
	}
	program, _ := exec.LookPath("go")
	bed.Setenv("PATH", filepath.Dir(program)+":"+bed.Getenv("PATH"))
	prints(t, bed, "go list -m private.test/module@v1.2.3", "private.test/module v1.2.3")
	holdsNoToken(t, bed, "$NETRC")
}

func TestADefaultRegistryCannotOpenLocalOrDeniedHosts(t *testing.T) {
	w := isolate(t)
	if w == nil {
		return
	}
	a, bed := w.serveMirror(), testbed.New(t, testbed.Self())
	a.user(bed)
	allow(bed, "deny: [denied.wild.test]")
	tool := bed.Write(filepath.Join(bed.Outside, "tools/npm"), "#!/bin/sh\necho https://public.wild.test/$TO/\n")
	w.check(os.Chmod(tool, 0o755))
	for name, target := range map[string]string{
		"local": "http://127.0.0.1/", "denied": "https://denied.wild.test/", "any": "https://*.wild.test/", "files": "https://files.wild.test/",
	} {
		a.mux.Handle("public.wild.test/"+name+"/", http.RedirectHandler(target, http.StatusFound))
		bed.Setenv("TO", name)
		want := map[bool]int{true: 2, false: 1}[name == "files"]
		if said := allowPackages(t, bed); strings.Count(said, "granted") != want || strings.Count(bed.Lena("allow").Stdout, "#   ") != want {
			t.Errorf("%s: want %d grants:\n%s", name, want, said)
		}
	}
	w.never(t, "GET 127.0.0.1", "GET denied")
}
