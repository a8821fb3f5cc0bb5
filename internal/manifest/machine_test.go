package manifest

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"lena-exec/internal/host/environ"
)

// machine is a scratch home and a git work tree, with Options that point at them.
type machine struct {
	testing.TB
	Options
	dir, home, repo string
}

func newMachine(t testing.TB) *machine {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := &machine{TB: t, dir: dir, home: dir + "/home", repo: dir + "/home/repo"}
	m.Cwd, m.Env = m.repo, []string{"HOME=" + m.home}
	m.write("home/repo/.git/HEAD", "ref: refs/heads/main\n")
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) mkdir(name string) string {
	m.must(os.MkdirAll(m.dir+"/"+name, 0o755))
	return m.dir + "/" + name
}

func (m *machine) write(name, content string) string {
	m.mkdir(filepath.Dir(name))
	m.must(os.WriteFile(m.dir+"/"+name, []byte(content), 0o644))
	return m.dir + "/" + name
}

func (m *machine) link(name, target string) string {
	m.mkdir(filepath.Dir(name))
	m.must(os.Symlink(target, m.dir+"/"+name))
	return m.dir + "/" + name
}

func (m *machine) setenv(entries ...string) { m.Env = environ.With(m.Env, entries...) }

func (m *machine) use(manifest string) *machine {
	m.Manifest = m.write("m.yaml", manifest)
	return m
}

func (m *machine) load() *Policy {
	m.Helper()
	p, err := Load(m.Options)
	m.must(err)
	return p
}

func (m *machine) fails(fragments ...string) {
	m.Helper()
	p, err := Load(m.Options)
	if err == nil || p != nil {
		m.Fatalf("Load gave a policy, want only an error with %q", fragments)
	}
	for _, fragment := range fragments {
		if !strings.Contains(err.Error(), fragment) {
			m.Errorf("error %q lacks %q", err, fragment)
		}
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}
