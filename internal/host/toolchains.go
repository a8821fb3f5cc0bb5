package host

import (
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/internal/host/caches"
	"lena-exec/workspace"
)

// toolchain is where a version manager or a package manager keeps programs and downloads.
type toolchain struct {
	variable string   // names the directory, if it has been moved
	usual    string   // under the home directory
	parts    []string // the parts to open, where the rest holds credentials; nil is all
}

var knownToolchains = []toolchain{
	{"PYENV_ROOT", ".pyenv", nil},
	{"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", nil},
	{"UV_TOOL_DIR", ".local/share/uv/tools", nil},
	{"PIPX_HOME", ".local/share/pipx", []string{"venvs", "shared"}},
	{"", ".local/pipx", []string{"venvs", "shared"}},
	{"", ".local/share/pypoetry/venv", nil},
	{"VIRTUAL_ENV", "", nil},
	{"CONDA_PREFIX", "", nil},
	{"MAMBA_ROOT_PREFIX", "", []string{"bin", "envs", "pkgs"}},
	{"", ".conda", []string{"envs", "pkgs"}},
	{"", "miniconda3", nil},
	{"", "miniforge3", nil},
	{"", "anaconda3", nil},
	{"NVM_DIR", ".nvm", nil},
	{"FNM_DIR", ".local/share/fnm", nil},
	{"VOLTA_HOME", ".volta", nil},
	{"PNPM_HOME", ".local/share/pnpm", nil},
	{"BUN_INSTALL", ".bun", []string{"bin", "install"}},
	{"PLAYWRIGHT_BROWSERS_PATH", "", nil},
	{"RUSTUP_HOME", ".rustup", nil},
	{"CARGO_HOME", ".cargo", []string{"bin", "env", "registry", "git"}},
	{"GOROOT", "", nil},
	{"GOPATH", "go", []string{"bin", "pkg/mod"}},
	{"GOMODCACHE", "", nil},
	{"JAVA_HOME", "", nil},
	{"SDKMAN_DIR", ".sdkman", nil},
	{"GRADLE_USER_HOME", ".gradle", []string{"jdks"}},
	{"DOTNET_ROOT", "", nil},
	{"NUGET_PACKAGES", ".nuget/packages", nil},
	{"RBENV_ROOT", ".rbenv", nil},
	{"GEM_HOME", "", []string{"bin", "gems", "specifications", "extensions"}},
	{"", ".gem/ruby", nil},
	{"", ".local/share/gem/ruby", nil},
	{"NODENV_ROOT", ".nodenv", nil},
	{"GOENV_ROOT", ".goenv", nil},
	{"JENV_ROOT", ".jenv", nil},
	{"", ".ghcup", nil},
	{"ASDF_DATA_DIR", ".asdf", nil},
	{"", ".tool-versions", nil},
	{"MISE_DATA_DIR", ".local/share/mise", nil},
	{"", ".local", []string{"bin", "lib"}},
}

// credentialDirs are never opened on the word of a variable or of PATH, nor is anything that holds one.
var credentialDirs = []string{
	".ssh", ".gnupg", ".password-store", ".local/share/keyrings",
	".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh",
	".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties",
	".claude", ".codex", ".gemini", ".cache/huggingface",
}

// toolchainFinder collects directories. Each costs a Landlock rule, so it keeps
// only those that exist and that nothing else covers.
type toolchainFinder struct {
	*Machine
	spec             *workspace.Spec
	untrusted, found []string
}

func (m *Machine) toolchains(spec *workspace.Spec) []string {
	f := toolchainFinder{Machine: m, spec: spec, untrusted: untrusted(spec)}
	for _, t := range knownToolchains {
		var dirs []string
		if t.variable != "" {
			dirs = filepath.SplitList(m.Getenv(t.variable))
		}
		if len(dirs) == 0 && t.usual != "" && m.Home != "" {
			dirs = []string{m.Home + "/" + t.usual}
		}
		for _, dir := range dirs {
			if t.parts == nil {
				f.add(dir)
			}
			for _, part := range t.parts {
				f.add(dir + "/" + part)
			}
		}
	}
	for _, path := range caches.Readable(m.Home, m.env) {
		f.add(path)
	}
	for _, dir := range filepath.SplitList(m.Getenv("PATH")) {
		f.addPrograms(dir)
	}
	return f.found
}

// addPrograms opens a directory of PATH and, if it is the bin of an
// installation, the libraries beside it.
func (f *toolchainFinder) addPrograms(dir string) {
	bin := f.add(dir)
	prefix, isBin := strings.CutSuffix(bin, "/bin")
	if !isBin || f.HoldsHome(filepath.Dir(bin)) || prefix == f.Home+"/.local" {
		return
	}
	for _, part := range [...]string{"lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"} {
		f.add(prefix + "/" + part)
	}
	// Go finds its compiler and its library by where it is.
	if f.Exists(bin+"/go") && f.Resolve(prefix+"/pkg/tool").Exists {
		f.add(prefix)
	}
}

// add returns the real path of dir if it was opened just now.
func (f *toolchainFinder) add(dir string) string {
	// Most of PATH is readable already, which needs no look at the disk.
	inUsr := workspace.Within(dir, "/usr") && !workspace.Within(f.Home, "/usr")
	if !filepath.IsAbs(dir) || inUsr || workspace.WithinAny(dir, f.found) {
		return ""
	}
	p := f.Resolve(dir)
	if !p.Exists || workspace.WithinAny(p.Path, f.found) || workspace.Within(p.Path, f.Root) || f.isTooWide(p.Path) {
		return ""
	}
	// A home directory under /opt or /usr is not part of the system.
	if workspace.WithinAny(p.Path, f.spec.System) && !workspace.Within(p.Path, f.Home) {
		return ""
	}
	// Else `ln -s ~/Documents node_modules/.bin` would open that to the next command.
	if plantedLink(p, f.spec, f.untrusted) != "" {
		return ""
	}
	f.found = append(slices.DeleteFunc(f.found, func(old string) bool { return workspace.Within(old, p.Path) }), p.Path)
	return p.Path
}

func (f *toolchainFinder) isTooWide(dir string) bool {
	if f.HoldsHome(dir) || slices.Contains(f.spec.Temp, dir) || workspace.Within(f.Root, dir) {
		return true
	}
	holdsOthersFiles := slices.Contains([]string{"/run", "/var", "/root"}, dir) || filepath.Dir(dir) == "/home"
	if holdsOthersFiles || workspace.WithinAny(dir, []string{"/proc", "/dev", "/run/secrets"}) {
		return true
	}
	rest, inHome := strings.CutPrefix(dir, f.Home+"/")
	return inHome && slices.ContainsFunc(credentialDirs, func(secret string) bool {
		// Programs that a client installs for itself are not its credentials.
		return workspace.Within(secret, rest) || (workspace.Within(rest, secret) && filepath.Base(rest) != "bin")
	})
}
