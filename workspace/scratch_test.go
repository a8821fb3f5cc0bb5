package workspace

import (
	"os"
	"path/filepath"
	"testing"
)

// machine is a scratch directory with one place of each kind.
type machine struct {
	t    testing.TB
	top  string
	spec Spec
}

func newMachine(t testing.TB) *machine {
	top := RealPath(t.TempDir())
	work := Scope{Within: []string{top + "/work"}}
	m := &machine{t: t, top: top, spec: Spec{
		Root: top + "/work", Home: top + "/home", Read: work, Write: work,
		System:     []string{top + "/system", "/etc"},
		Toolchains: []string{top + "/home/toolchain"},
		Temp:       []string{top + "/tmp"},
		Private:    []string{top + "/home/state/cache"},
		Sealed:     []string{top + "/home/state", top + "/work/log"},
		OwnFiles:   []string{top + "/work/policy/manifest.yaml"},
		State:      top + "/home/state",
	}}
	for _, dir := range []string{"work", "tmp", "home/state/cache"} {
		m.must(os.MkdirAll(m.path(dir), 0o755))
	}
	return m
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// path leaves an absolute name as it is.
func (m *machine) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return m.top + "/" + name
}

func (m *machine) write(name, text string) {
	m.t.Helper()
	m.must(os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	m.must(os.WriteFile(m.path(name), []byte(text), 0o644))
}

// locate finds a place, without following a symlink there.
func (m *machine) locate(name string) *Entry {
	m.t.Helper()
	e, err := LocateOwn(m.path(name), MayBeAbsent)
	m.must(err)
	m.t.Cleanup(e.Close)
	return e
}

const allowed = "allowed"

func ruleOf(denial *Denial) string {
	if denial == nil {
		return allowed
	}
	return denial.Rule
}
