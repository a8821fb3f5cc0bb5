package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/workspace"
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
func (s *site) usualTempDirs() []string {
	var dirs []string
	for _, dir := range [...]string{"/tmp", "/var/tmp", "/dev/shm"} {
		if p := s.resolve(dir); p.exists && p.path != s.home {
			dirs = appendNew(dirs, p.path)
		}
	}
	return dirs
}

// namedTempDir returns where TMPDIR leads, if that may serve.
func (s *site) namedTempDir() (place, bool) {
	named := s.getenv("TMPDIR")
	if !filepath.IsAbs(named) {
		return place{}, false
	}
	p := s.resolve(named)
	return p, p.exists && !s.holdsHome(p.path)
}

// ground is the part of the path policy that no manifest changes.
func (s *site) ground() workspace.Spec {
	spec := workspace.Spec{
		Root:  s.root,
		Home:  s.home,
		Temp:  s.usualTempDirs(),
		State: s.stateDir() + "/workspaces/" + shortHash(s.root),
	}
	if p, usable := s.namedTempDir(); usable && plantedLink(p, &spec, []string{s.root}) == "" {
		spec.Temp = appendNew(spec.Temp, p.path)
	}
	for _, file := range [...]string{s.getenv("GIT_CONFIG_GLOBAL"), s.xdgBase("XDG_CONFIG_HOME", ".config") + "/git/config", s.home + "/.gitconfig"} {
		if filepath.IsAbs(file) && file != os.DevNull {
			spec.GitConfigs = append(spec.GitConfigs, file)
		}
	}
	return spec
}

func (s *site) isTemp(dir string) bool {
	named, _ := s.namedTempDir()
	return dir == named.path || slices.Contains(s.usualTempDirs(), dir)
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// fillPaths adds what the machine decides to what the manifest said. files are
// the manifests that were read, and those that would be if they existed.
func (s *site) fillPaths(p *Policy, files []string) {
	spec := &p.Paths
	for _, dir := range systemDirs {
		if found := s.resolve(dir); found.exists && found.path != "/" && !workspace.WithinAny(found.path, spec.System) {
			spec.System = append(spec.System, found.path)
		}
	}
	spec.Toolchains = s.toolchains(spec)

	p.StateDir = s.stateDir()
	cacheDir := s.resolve(s.xdg("XDG_CACHE_HOME", ".cache")).path
	// One cache for each policy: what a reviewer of hostile code leaves behind
	// must not be linked into the next build under dev.
	owner := []string{s.root, p.Name, p.File, strings.Join(spec.Write.Within, "\x00")}
	spec.Private = []string{cacheDir + "/" + shortHash(owner...)}
	spec.Sealed = []string{p.StateDir, cacheDir}
	if log := p.Audit.Path; !isDescriptor(log) && !workspace.Within(log, p.StateDir) {
		spec.Sealed = append(spec.Sealed, log)
	}

	if binary, err := os.Executable(); err == nil { // without /proc no sandbox starts
		spec.Pinned = append(spec.Pinned, binary)
	}
	for _, file := range files {
		// Replacing a link on the way replaces the file.
		found := s.resolve(file)
		spec.Pinned = appendNew(spec.Pinned, found.path)
		for _, link := range found.links {
			if workspace.WithinAny(link, untrusted(spec)) {
				spec.Pinned = appendNew(spec.Pinned, link)
			}
		}
	}
}

func (s *site) stateDir() string { return s.resolve(s.xdg("XDG_STATE_HOME", ".local/state")).path }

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
func plantedLink(p place, spec *workspace.Spec, untrusted []string) string {
	for _, link := range p.links {
		// In a temp directory, commands can remove just what they have made.
		if workspace.WithinAny(link, untrusted) ||
			(workspace.WithinAny(link, spec.Temp) && workspace.New(*spec).Check(workspace.Process, workspace.Remove, link) == nil) {
			return link
		}
	}
	return ""
}

// trusted resolves a path that the operator named. It refuses one that a
// symlink has redirected: else `ln -s ~/.ssh build` would turn the next
// --allow-write build into a grant of the user's keys.
func (r *resolver) trusted(path string, spec *workspace.Spec, untrusted []string) (string, error) {
	found := r.resolve(path)
	if link := plantedLink(found, spec, untrusted); link != "" {
		return "", fmt.Errorf(
			"%s is a symlink that a command or a pull request could have made; if you mean %s, name that instead",
			link,
			found.path,
		)
	}
	return found.path, nil
}

// grantPaths adds absolute paths to what may be read, and read and written.
func grantPaths(spec *workspace.Spec, r *resolver, read, write []string) error {
	suspect := untrusted(spec)
	for _, path := range write {
		suspect = append(suspect, r.resolve(path).path)
	}
	for i, path := range slices.Concat(read, write) {
		granted, err := r.trusted(path, spec, suspect)
		if err != nil {
			return err
		}
		spec.Read.Granted = appendNew(slices.Clip(spec.Read.Granted), granted)
		if i >= len(read) {
			spec.Write.Granted = appendNew(slices.Clip(spec.Write.Granted), granted)
		}
	}
	// A .git planted above the workspace would make that directory the next one.
	for dir := filepath.Dir(spec.Root); dir != "/"; dir = filepath.Dir(dir) {
		if (workspace.WithinAny(dir, spec.Write.Within) || workspace.WithinAny(dir, spec.Write.Granted)) &&
			!r.look(dir+"/.git").exists {
			spec.Pinned = appendNew(slices.Clip(spec.Pinned), dir+"/.git")
		}
	}
	return nil
}
