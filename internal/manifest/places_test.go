package manifest

import (
	"slices"
	"strings"
	"testing"

	"lena-exec/workspace"
)

func TestWorkspaceDiscovery(t *testing.T) {
	m := newMachine(t)
	m.write("home/.git/HEAD", "dotfiles")
	m.write("home/repo/module/.git", "gitdir: /")
	m.write("home/repo/.git/hooks/.git/HEAD", "planted")
	m.write("home/repo/.vscode/.git/HEAD", "planted")
	m.write("home/.dotfiles/.git/HEAD", "x")
	m.write("temp/.git/HEAD", "planted")
	m.mkdir("home/repo/empty/.git")
	m.setenv("TMPDIR=" + m.dir + "/temp")
	for cwd, want := range map[string]string{
		"home/repo":            "home/repo",
		"home/repo/a/b":        "home/repo",
		"home/repo/module/x":   "home/repo/module",
		"home/repo/.git/hooks": "home/repo",
		"home/repo/.vscode":    "home/repo",
		"home/repo/empty":      "home/repo",
		"home/.dotfiles/x":     "home/.dotfiles",
		"home/plain/sub":       "home/plain/sub",
		"temp/project":         "temp/project",
	} {
		m.Cwd = m.mkdir(cwd)
		equal(t, "workspace from "+cwd, m.load().Paths.Root, m.dir+"/"+want)
	}
	for _, m.Cwd = range []string{"/", m.home, m.dir, m.link("to-home", m.home)} {
		m.fails("too wide", "--workspace")
	}
	m.Workspace = m.home
	equal(t, "a named home", m.load().Paths.Root, m.home)
	m.Workspace = m.link("to-repo", "home/repo")
	equal(t, "a symlinked workspace", m.load().Paths.Root, m.repo)
	m.Workspace = m.repo + "/absent"
	m.fails("no such file")
	m.Workspace = m.repo + "/.git/HEAD"
	m.fails("not a directory")
}

func TestGitCannotBePlantedAboveTheWorkspace(t *testing.T) {
	m := newMachine(t)
	m.Cwd, m.AllowWrite = m.mkdir("data/project"), []string{m.dir + "/data"}
	equal(t, "pinned", slices.Contains(m.load().Paths.OwnFiles, m.dir+"/data/.git"), true)
}

func TestPlantedSymlinksWidenNothing(t *testing.T) {
	m := newMachine(t)
	documents := m.mkdir("home/documents")
	m.link("home/repo/build", documents)
	m.link("home/repo/docs", ".")
	m.link("data/cache", documents)

	m.AllowWrite = []string{"build"}
	m.fails("--allow-write", "symlink")
	m.AllowWrite, m.AllowRead = []string{m.dir + "/data"}, []string{m.dir + "/data/cache"}
	m.fails("--allow-read", "symlink")
	m.AllowWrite, m.AllowRead, m.AuditLog = nil, nil, "build/log"
	m.fails("--audit-log", "symlink")
	m.AuditLog = ""
	if _, err := m.load().With(Grant{Read: []string{m.repo + "/build/x"}}); err == nil {
		t.Error("With followed the link")
	}
	literal, err := m.load().With(Grant{Write: []string{m.dir + "/data/cache"}, Literal: true})
	m.must(err)
	equal(t, "a literal grant", literal.Paths.Write.Granted, []string{m.dir + "/data/cache"})
	m.setenv("PATH="+m.repo+"/build:"+m.dir+"/data/cache", "VIRTUAL_ENV="+m.repo+"/build", "TMPDIR="+m.repo+"/build")
	m.AllowWrite = []string{m.dir + "/data"}
	paths := m.load().Paths
	equal(t, "toolchains", paths.Toolchains, nil)
	equal(t, "documents as a temp directory", slices.Contains(paths.Temp, documents), false)
	m.use("extends: dev\ntools: {write_file: {args: {path: {must_be_within: docs}}}}").fails("m.yaml:2:", "symlink")
}

func TestToolchains(t *testing.T) {
	m := newMachine(t)
	for _, dir := range []string{
		".pyenv/shims", ".cargo/bin", ".cargo/registry/cache", ".local/bin", ".local/share/keyrings", ".ssh", ".config/gh", "bin", "lib",
		"node/bin", "node/lib", "node/private", ".npm/_cacache", ".npm/_logs", ".m2/repository", "elsewhere/nvm",
	} {
		m.mkdir("home/" + dir)
	}
	m.link("home/.nvm", "elsewhere/nvm")
	m.write("home/.cargo/config.toml", "[registry]\ntoken = \"dummy\"\n")
	m.write("home/.config/go/env", "GOFLAGS=-mod=mod\n")
	m.setenv("JAVA_HOME="+m.home, "GOROOT=/", "RUSTUP_HOME="+m.home+"/.ssh", "ASDF_DATA_DIR="+m.home+"/.config",
		"PATH="+strings.ReplaceAll("~:~/bin:~/.local/bin:~/.pyenv/shims:~/node/bin:~/.ssh:~/absent:~/..:.:/usr/bin:/tmp:/proc", "~", m.home))
	var got []string
	for _, dir := range m.load().Paths.Toolchains {
		got = append(got, strings.TrimPrefix(dir, m.home+"/"))
	}
	slices.Sort(got)
	equal(t, "toolchains", got, []string{
		".cargo/bin", ".cargo/registry", ".local/bin", ".m2/repository", ".npm/_cacache", ".pyenv", "bin", "elsewhere/nvm", "node/bin", "node/lib",
	})
}

func TestSystemAndTempDirectories(t *testing.T) {
	m := newMachine(t)
	for _, dir := range []string{"/", m.home, m.dir, "relative"} {
		m.setenv("TMPDIR=" + dir)
		equal(t, "TMPDIR="+dir+" taken", slices.Contains(m.load().Paths.Temp, dir), false)
	}
	system := m.load().Paths.System
	for path, want := range map[string]bool{"/usr/bin": true, "/etc/hosts": true, "/root": false, "/home": false, "/run/secrets": false, "/var/log": false} {
		equal(t, path+" is system", workspace.WithinAny(path, system), want)
	}
}

func TestCachesArePrivateToWorkspaceAndPolicy(t *testing.T) {
	m := newMachine(t)
	dev := m.load().Paths
	m.AllowHost = []string{"example.com"}
	equal(t, "with a flag", m.load().Paths.Private, dev.Private)
	equal(t, "sealed from other workspaces", workspace.WithinAny(dev.Cache, dev.Sealed) && workspace.WithinAny(dev.State, dev.Sealed), true)

	seen := []string{dev.Cache}
	for _, change := range []func(){
		func() { m.Profile = "read-only" },
		func() { m.Profile = "pr-reviewer" },
		func() { m.Profile = ""; m.use("agent: dev\nextends: read-only") },
		func() { m.Manifest, m.Cwd = "", m.mkdir("other") },
	} {
		change()
		private := m.load().Paths.Cache
		equal(t, "cache shared", slices.Contains(seen, private), false)
		seen = append(seen, private)
	}
}

func TestWithoutAHome(t *testing.T) {
	m := newMachine(t)
	m.Env = nil
	equal(t, "HOME unset", m.load().Paths.Root, m.repo)
	m.Env = []string{"HOME=/"}
	equal(t, "HOME=/", m.load().Paths.Home, "")
	m.Env = []string{"HOME=" + m.dir + "/absent"}
	equal(t, "HOME missing", m.load().StateDir, m.dir+"/absent/.local/state/lena-exec")
}
