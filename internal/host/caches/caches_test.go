package caches

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
)

const goDownloads = "go/pkg/mod/cache/download/"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(content), 0o644))
}

func scratch(t *testing.T) (paths *workspace.Spec, home, private string) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	home, private = dir+"/home", dir+"/private"
	must(t, os.Mkdir(private, 0o700))
	return &workspace.Spec{
		Home: home, Cache: private, Private: []string{private}, Toolchains: []string{home + "/go", home + "/.cargo", home + "/.npm"},
		Write: workspace.Scope{Within: []string{dir + "/repo"}},
	}, home, private
}

func content(name string) string {
	data, _ := os.ReadFile(name)
	return string(data)
}

func TestRedirect(t *testing.T) {
	paths, home, private := scratch(t)
	inRepo := paths.Write.Within[0] + "/.npm"
	env := Redirect(paths, []string{"GOCACHE=" + home + "/build", "PIP_CACHE_DIR=" + home + "/pip", "npm_config_cache=" + inRepo, "GOENV=off", "MAVEN_OPTS=-Xmx1g"})
	for name, want := range map[string]string{
		"XDG_CACHE_HOME": private + "/xdg", "GOCACHE": private + "/xdg/go-build", "PIP_CACHE_DIR": private + "/xdg/pip", "UV_CACHE_DIR": "",
		"npm_config_cache": inRepo, "GOENV": "off", "MAVEN_OPTS": "-Xmx1g -Duser.home=" + private + "/maven", "GRADLE_RO_DEP_CACHE": "",
	} {
		if got := environ.Get(env, name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestSeedFollowsLaterDownloads(t *testing.T) {
	paths, home, private := scratch(t)
	write(t, home+"/"+goDownloads+"example.com/a/@v/v1.0.0.zip", "a")
	Seed(paths, nil, "ls")
	if entries, _ := os.ReadDir(private); len(entries) > 0 {
		t.Error("ls seeded something")
	}
	Seed(paths, nil, "go")
	// The command's own download is not replaced.
	write(t, private+"/"+goDownloads+"example.com/a/@v/v1.1.0.zip", "own")
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	write(t, home+"/"+goDownloads+"example.com/a/@v/v1.1.0.zip", "user's")
	write(t, home+"/"+goDownloads+"example.com/b/@v/v1.0.0.zip", "b")
	Seed(paths, nil, "go")
	for name, want := range map[string]string{"a/@v/v1.0.0.zip": "a", "a/@v/v1.1.0.zip": "own", "b/@v/v1.0.0.zip": "b"} {
		if got := content(private + "/" + goDownloads + "example.com/" + name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestSeedInAHostileDirectory(t *testing.T) {
	paths, home, private := scratch(t)
	write(t, home+"/.cargo/registry/cache/r/a-1.crate", "crate")
	write(t, home+"/.cargo/registry/index/r/config.json", "{}")
	write(t, home+"/outside/victim", "untouched")
	write(t, private+"/cargo/registry/index/r/other", "")
	must(t, os.Symlink(home+"/outside", private+"/cargo/registry/cache"))
	must(t, os.Link(home+"/outside/victim", private+"/cargo/registry/index/r/config.json"))
	must(t, os.Chtimes(home+"/outside/victim", time.Unix(1, 0), time.Unix(1, 0)))
	must(t, unix.Mkfifo(private+"/cargo/registry/index/"+stampName, 0o600))
	Seed(paths, nil, "cargo")
	if entries, _ := os.ReadDir(home + "/outside"); len(entries) != 1 || content(home+"/outside/victim") != "untouched" {
		t.Error("seeding wrote outside the private directory")
	}
	if content(private+"/cargo/registry/index/r/config.json") != "{}" {
		t.Error("the rest was not seeded")
	}
}

func TestSeedCopiesOnlyWhatCommandsMayRead(t *testing.T) {
	paths, home, private := scratch(t)
	repo := paths.Write.Within[0]
	write(t, home+"/documents/diary", "secret")
	write(t, repo+"/.cargo/git/db/.env", "secret")
	must(t, os.Mkdir(repo+"/.cargo/registry", 0o755))
	must(t, os.Symlink(home+"/documents", repo+"/.cargo/registry/index"))
	paths.System = []string{repo}
	Seed(paths, []string{"CARGO_HOME=" + repo + "/.cargo"}, "cargo")
	if entries, _ := os.ReadDir(private); len(entries) > 0 {
		t.Errorf("seeded %v", entries)
	}
}
