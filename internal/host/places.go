package host

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/workspace"
	"lena-exec/workspace/lists"
)

// systemDirs hold programs and public facts about the machine. Of /var and
// /run only these parts: the rest has logs, mail, databases and mounted secrets.
var systemDirs = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys",
	"/nix", "/gnu", "/snap", "/home/linuxbrew/.linuxbrew",
	"/var/lib/dpkg", "/var/lib/apt", "/var/lib/rpm", "/var/lib/pacman",
	"/var/lib/ca-certificates", "/var/lib/gems", "/var/lib/texmf",
	"/var/cache/fontconfig", "/var/cache/man",
	"/run/systemd/resolve", "/run/resolvconf",
}

// usualTempDirs are taken even if the home directory lies in one: it is as
// safe there as any other program's files.
func (m *Machine) usualTempDirs() []string {
	var dirs []string
	for _, dir := range [...]string{"/tmp", "/var/tmp", "/dev/shm"} {
		if p := m.Resolve(dir); p.Exists && p.Path != m.Home {
			dirs = lists.AppendNew(dirs, p.Path)
		}
	}
	return dirs
}

// namedTempDir returns where TMPDIR leads, if that may serve.
func (m *Machine) namedTempDir() (workspace.Resolved, bool) {
	named := m.Getenv("TMPDIR")
	if !filepath.IsAbs(named) {
		return workspace.Resolved{}, false
	}
	p := m.Resolve(named)
	return p, p.Exists && !m.HoldsHome(p.Path)
}

// BasePaths is the part of the path policy that no manifest changes.
func (m *Machine) BasePaths() workspace.Spec {
	spec := workspace.Spec{
		Root:  m.Root,
		Home:  m.Home,
		Temp:  m.usualTempDirs(),
		State: m.StateDir() + "/workspaces/" + shortHash(m.Root),
	}
	if p, usable := m.namedTempDir(); usable && plantedLink(p, &spec, []string{m.Root}) == "" {
		spec.Temp = lists.AppendNew(spec.Temp, p.Path)
	}
	spec.SearchPath = m.Getenv("PATH")
	gitConfigs := [...]string{
		m.Getenv("GIT_CONFIG_SYSTEM"),
		m.Getenv("GIT_CONFIG_GLOBAL"), m.xdgBase("XDG_CONFIG_HOME", ".config") + "/git/config", m.Home + "/.gitconfig",
	}
	for _, file := range gitConfigs {
		if filepath.IsAbs(file) && file != os.DevNull {
			spec.GitConfigs = append(spec.GitConfigs, file)
		}
	}
	return spec
}

func (m *Machine) isTemp(dir string) bool {
	named, _ := m.namedTempDir()
	return dir == named.Path || slices.Contains(m.usualTempDirs(), dir)
}

// OpenSystem adds the directories that processes read under any policy.
func (m *Machine) OpenSystem(spec *workspace.Spec) {
	for _, dir := range systemDirs {
		if found := m.Resolve(dir); found.Exists && found.Path != "/" && !workspace.WithinAny(found.Path, spec.System) {
			spec.System = append(spec.System, found.Path)
		}
	}
	spec.Toolchains = m.toolchains(spec)
}

// SealState puts lena-exec's state, caches and log (if that is a file) out of
// reach, but for the cache that belongs to the policy of that name and file.
func (m *Machine) SealState(spec *workspace.Spec, policyName, policyFile, log string) {
	stateDir := m.StateDir()
	cacheDir := m.Resolve(m.xdg("XDG_CACHE_HOME", ".cache")).Path
	// One cache for each policy: what a reviewer of hostile code leaves behind
	// must not be linked into the next build under dev.
	owner := []string{m.Root, policyName, policyFile, strings.Join(spec.Write.Within, "\x00")}
	spec.Cache = cacheDir + "/" + shortHash(owner...)
	spec.Private = []string{spec.Cache}
	spec.Sealed = append([]string{stateDir, cacheDir}, spec.Sealed...)
	if filepath.IsAbs(log) && !workspace.Within(log, stateDir) {
		spec.Sealed = append(spec.Sealed, log)
	}
}

// ProtectPolicy keeps commands from changing lena-exec itself and files: the
// manifests that were read, and those that would be if they existed.
func (m *Machine) ProtectPolicy(spec *workspace.Spec, files []string) {
	if binary, err := os.Executable(); err == nil { // without /proc no sandbox starts
		spec.OwnFiles = append(spec.OwnFiles, binary)
	}
	for _, file := range files {
		// Replacing a link on the way replaces the file.
		found := m.Resolve(file)
		spec.OwnFiles = lists.AppendNew(spec.OwnFiles, found.Path)
		for _, link := range found.Links {
			if workspace.WithinAny(link, untrusted(spec)) {
				spec.OwnFiles = lists.AppendNew(spec.OwnFiles, link)
			}
		}
	}
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// untrusted lists the directories whose symlinks a command or a pull request may have made.
func untrusted(spec *workspace.Spec) []string {
	return slices.Concat([]string{spec.Root}, spec.Write.Within, spec.Write.Granted)
}

// plantedLink returns a symlink on the way to p that a command or a pull
// request could have made, or "".
func plantedLink(p workspace.Resolved, spec *workspace.Spec, untrusted []string) string {
	for _, link := range p.Links {
		if workspace.WithinAny(link, untrusted) {
			return link
		}
		// In a temp directory, commands can remove just what they have made.
		inTemp := workspace.WithinAny(link, spec.Temp)
		if inTemp && workspace.New(*spec).Check(workspace.Process, workspace.Remove, link) == nil {
			return link
		}
	}
	return ""
}

// Resolver resolves the paths that the operator names, and minds who could have made each symlink.
type Resolver struct{ workspace.Resolver }

// Trusted resolves a path that the operator named. It refuses one that a
// symlink has redirected: else `ln -s ~/.ssh build` would turn the next
// --allow-write build into a grant of the user's keys.
func (r *Resolver) Trusted(path string, spec *workspace.Spec, untrusted []string) (string, error) {
	found := r.Resolve(path)
	if link := plantedLink(found, spec, untrusted); link != "" {
		return "", fmt.Errorf("%s is a symlink that a command or a pull request could have made; "+
			"if you mean %s, name that instead", link, found.Path)
	}
	return found.Path, nil
}

// GrantPaths adds absolute paths to what may be read, and read and written.
func (r *Resolver) GrantPaths(spec *workspace.Spec, read, write []string) error {
	suspect := untrusted(spec)
	for _, path := range write {
		suspect = append(suspect, r.Resolve(path).Path)
	}
	for i, path := range slices.Concat(read, write) {
		granted, err := r.Trusted(path, spec, suspect)
		if err != nil {
			return err
		}
		spec.Read.Granted = lists.AppendNew(slices.Clip(spec.Read.Granted), granted)
		if i >= len(read) {
			spec.Write.Granted = lists.AppendNew(slices.Clip(spec.Write.Granted), granted)
		}
	}
	// A .git planted above the workspace would make that directory the next one.
	for dir := filepath.Dir(spec.Root); dir != "/"; dir = filepath.Dir(dir) {
		writable := workspace.WithinAny(dir, spec.Write.Within) || workspace.WithinAny(dir, spec.Write.Granted)
		if writable && !r.Exists(dir+"/.git") {
			spec.OwnFiles = lists.AppendNew(slices.Clip(spec.OwnFiles), dir+"/.git")
		}
	}
	return nil
}
