package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/workspace"
)

const systemConfigDir = "/etc/lena-exec"

// manifestNames are taken in any letter case.
var manifestNames = []string{"manifest.yaml", "manifest.yml", "tools.manifest.yaml", "tools.manifest.yml"}

func (l *loader) configDirs() []string { return []string{l.machine.ConfigDir(), systemConfigDir} }

// lookUp returns the user's manifest, else the machine's, else "".
func (l *loader) lookUp() (string, error) {
	for _, dir := range l.configDirs() {
		if !l.machine.Exists(l.machine.Resolve(filepath.Dir(dir)).Path + "/lena-exec") {
			continue
		}
		file, err := manifestIn(dir)
		switch {
		case err != nil:
			return "", err
		case file == "":
			continue
		case l.only == "" && l.isInWorkspace(file):
			return "", fmt.Errorf("the manifest %s lies inside the workspace, whose files must not choose "+
				"their own policy; if you trust it, name it with --manifest", file)
		}
		return file, nil
	}
	return "", nil
}

func (l *loader) isInWorkspace(file string) bool {
	found := l.machine.Resolve(file)
	inside := func(path string) bool { return workspace.Within(path, l.machine.Root) }
	return !l.machine.HoldsHome(l.machine.Root) && slices.ContainsFunc(append(found.Links, found.Path), inside)
}

// manifestIn returns the manifest in a directory of settings, or "". To pass
// over a file that was meant as one would leave the dev profile in force.
func manifestIn(dir string) (string, error) {
	names, err := namesIn(dir, manifestNames...)
	if err != nil {
		return "", fmt.Errorf("cannot read the manifest in %s: %w; make that a readable directory, or use --profile",
			dir, errors.Unwrap(err))
	}
	found := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.Contains(manifestNames, strings.ToLower(name))
	})
	switch {
	case len(found) > 1:
		return "", fmt.Errorf("there are two manifests, %[1]s/%s and %[1]s/%[3]s; remove one", dir, found[0], found[1])
	case len(found) == 1:
		return dir + "/" + found[0], nil
	}
	if i := slices.IndexFunc(names, isMisnamedManifest); i >= 0 {
		return "", fmt.Errorf("%q would be ignored; rename it manifest.yaml, or move it away", dir+"/"+names[i])
	}
	return "", nil
}

// namesIn lists dir. Of one that may only be passed through, it tries the usual names.
func namesIn(dir string, usual ...string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !errors.Is(err, fs.ErrPermission) {
		return names, err
	}
	for _, name := range usual {
		if _, err := os.Lstat(dir + "/" + name); err == nil {
			names = append(names, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return names, nil
}

// isMisnamedManifest finds manifest.yaml.txt and config.yml. It leaves alone
// what was put aside (manifest.yaml.bak) or is kept for --manifest (review.yaml).
func isMisnamedManifest(name string) bool {
	likely := []string{"manifest", "manifests", "tools.manifest", "tools", "config", "settings", "policy", "lena-exec"}
	return slices.Contains(likely, stemOf(name))
}

// stemOf is a name in lower case, without the endings that an editor or a slip gives a file of settings.
func stemOf(name string) string {
	stem := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), ".")
	for slices.Contains([]string{".yaml", ".yml", ".json", ".toml", ".conf", ".txt"}, filepath.Ext(stem)) {
		stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	}
	return stem
}
