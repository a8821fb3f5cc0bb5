// Package host knows what is on this machine: the home directory, the workspace,
// and the system, temp and toolchain directories that every policy opens.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
)

// Machine holds the facts about this machine and this user that a policy is fitted to.
type Machine struct {
	Resolver
	Cwd  string
	Home string // real; empty if there is none
	Root string // the workspace
	env  []string
}

// Inspect finds the home directory and the workspace. An empty cwd or
// namedWorkspace is inferred. Only finding the workspace can fail, and the rest
// of the Machine is usable even then.
func Inspect(env []string, cwd, namedWorkspace string) (*Machine, error) {
	m := &Machine{env: env, Cwd: cwd}
	if m.Cwd == "" {
		// Without one, absolute paths still work; inferWorkspace says the rest.
		m.Cwd, _ = unix.Getwd()
	}
	if home := m.Getenv("HOME"); filepath.IsAbs(home) {
		m.Home = m.Resolve(home).Path
	} else if home = AccountHome(); filepath.IsAbs(home) {
		m.Home = m.Resolve(home).Path
	}
	if m.Home == "/" { // what a container gives an account that it does not know
		m.Home = ""
	}
	var err error
	if namedWorkspace != "" {
		m.Root, err = m.checkWorkspace(namedWorkspace)
	} else {
		m.Root, err = m.inferWorkspace()
	}
	return m, err
}

// Getenv returns a variable of the operator's.
func (m *Machine) Getenv(name string) string { return environ.Get(m.env, name) }

// AccountHome returns the home directory that /etc/passwd gives this user, or "".
func AccountHome() string {
	accounts, _ := os.ReadFile("/etc/passwd") // a bare image has none
	uid := strconv.Itoa(os.Getuid())
	for line := range strings.Lines(string(accounts)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid {
			return fields[5]
		}
	}
	return ""
}

func (m *Machine) xdgBase(variable, underHome string) string {
	if base := m.Getenv(variable); filepath.IsAbs(base) {
		return base
	}
	return m.Home + "/" + underHome
}

// xdg returns lena-exec's directory under one of the XDG base directories.
func (m *Machine) xdg(variable, underHome string) string {
	return m.xdgBase(variable, underHome) + "/lena-exec"
}

// ConfigDir is where the user's manifest is looked for.
func (m *Machine) ConfigDir() string { return m.xdg("XDG_CONFIG_HOME", ".config") }

// StateDir is where lena-exec keeps its state.
func (m *Machine) StateDir() string { return m.Resolve(m.xdg("XDG_STATE_HOME", ".local/state")).Path }

// HoldsHome says whether opening dir would open the home directory or everything.
func (m *Machine) HoldsHome(dir string) bool { return dir == "/" || workspace.Within(m.Home, dir) }

// FlagPath makes a path from the command line absolute.
func (m *Machine) FlagPath(flag, path string) (string, error) {
	abs, err := Absolute(path, m.Cwd, m.Home)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	return abs, nil
}

func (m *Machine) checkWorkspace(named string) (string, error) {
	abs, err := m.FlagPath("--workspace", named)
	if err != nil {
		return "", err
	}
	dir := m.Resolve(abs).Path
	var status unix.Stat_t
	if err := unix.Stat(dir+"/.", &status); err != nil {
		return "", fmt.Errorf("workspace %s: %w; name an existing directory in --workspace or LENA_WORKSPACE", named, err)
	}
	return dir, nil
}

func (m *Machine) inferWorkspace() (string, error) {
	const remedy = "change to a project's directory, or name one with --workspace DIR"
	if !filepath.IsAbs(m.Cwd) {
		return "", errors.New("the current directory no longer exists; " + remedy)
	}
	cwd := m.Resolve(m.Cwd).Path
	dir := cmp.Or(m.workTree(cwd), cwd)
	if m.HoldsHome(dir) || dir == "/home" {
		return "", fmt.Errorf("%s is too wide to be the workspace: it would open the whole home directory to commands; %s",
			dir, remedy)
	}
	return dir, nil
}

// workTree returns the git work tree around dir, or "". It only looks for .git
// and never reads it: commands can write there.
func (m *Machine) workTree(dir string) string {
	// A repository planted inside .git would make its hooks ordinary files.
	if before, _, found := strings.Cut(dir+"/", "/.git/"); found && before != "" {
		dir = before
	}
	hidden := ""
	// Dotfiles kept in a repository do not make the home directory a project,
	// and any command can make /tmp/.git.
	for ; !m.HoldsHome(dir) && !m.isTemp(dir); dir = filepath.Dir(dir) {
		var status unix.Stat_t
		if err := unix.Stat(dir+"/.git/HEAD", &status); err != nil && !errors.Is(err, unix.ENOTDIR) {
			continue
		}
		// The same goes for one planted in .claude or .vscode.
		if !strings.HasPrefix(filepath.Base(dir), ".") {
			return dir
		}
		hidden = cmp.Or(hidden, dir)
	}
	return hidden
}
