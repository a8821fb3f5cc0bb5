package manifest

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

// site is where lena-exec was started: the facts about this machine and this
// user that a policy is fitted to.
type site struct {
	Options
	resolver
	home string // real; empty if there is none
	root string // the workspace
}

func newSite(o Options) (*site, error) {
	s := &site{Options: o}
	if s.Cwd == "" {
		// Without one, absolute paths still work; findWorkspace says the rest.
		s.Cwd, _ = unix.Getwd()
	}
	if home := s.getenv("HOME"); filepath.IsAbs(home) {
		s.home = s.resolve(home).path
	} else if home = accountHome(); filepath.IsAbs(home) {
		s.home = s.resolve(home).path
	}
	if s.home == "/" { // what a container gives an account that it does not know
		s.home = ""
	}
	var err error
	s.root, err = s.findWorkspace()
	return s, err
}

func (s *site) getenv(name string) string { return environ.Get(s.Env, name) }

func accountHome() string {
	accounts, _ := os.ReadFile("/etc/passwd") // a bare image has none
	uid := strconv.Itoa(os.Getuid())
	for line := range strings.Lines(string(accounts)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid {
			return fields[5]
		}
	}
	return ""
}

func (s *site) xdgBase(variable, underHome string) string {
	if base := s.getenv(variable); filepath.IsAbs(base) {
		return base
	}
	return s.home + "/" + underHome
}

// xdg returns lena-exec's directory under one of the XDG base directories.
func (s *site) xdg(variable, underHome string) string {
	return s.xdgBase(variable, underHome) + "/lena-exec"
}

// holdsHome says whether opening dir would open the home directory or everything.
func (s *site) holdsHome(dir string) bool { return dir == "/" || workspace.Within(s.home, dir) }

// flagPath makes a path from the command line absolute.
func (s *site) flagPath(flag, path string) (string, error) {
	abs, err := absolute(path, s.Cwd, s.home)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	return abs, nil
}

func (s *site) findWorkspace() (string, error) {
	if s.Workspace != "" {
		abs, err := s.flagPath("--workspace", s.Workspace)
		if err != nil {
			return "", err
		}
		dir := s.resolve(abs).path
		var status unix.Stat_t
		if err := unix.Stat(dir+"/.", &status); err != nil {
			return "", fmt.Errorf(
				"workspace %s: %w; name an existing directory in --workspace or LENA_WORKSPACE",
				s.Workspace,
				err,
			)
		}
		return dir, nil
	}
	const remedy = "change to a project's directory, or name one with --workspace DIR"
	if !filepath.IsAbs(s.Cwd) {
		return "", errors.New("the current directory no longer exists; " + remedy)
	}
	cwd := s.resolve(s.Cwd).path
	dir := cmp.Or(s.workTree(cwd), cwd)
	if s.holdsHome(dir) || dir == "/home" {
		return "", fmt.Errorf(
			"%s is too wide to be the workspace: it would open the whole home directory to commands; %s",
			dir,
			remedy,
		)
	}
	return dir, nil
}

// workTree returns the git work tree around dir, or "". It only looks for .git
// and never reads it: commands can write there.
func (s *site) workTree(dir string) string {
	// A repository planted inside .git would make its hooks ordinary files.
	if before, _, found := strings.Cut(dir+"/", "/.git/"); found && before != "" {
		dir = before
	}
	hidden := ""
	// Dotfiles kept in a repository do not make the home directory a project,
	// and any command can make /tmp/.git.
	for ; !s.holdsHome(dir) && !s.isTemp(dir); dir = filepath.Dir(dir) {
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

// StateDir says where lena-exec keeps its state. It needs no workspace and no manifest.
func StateDir(o Options) string {
	s, _ := newSite(o) // only finding the workspace can fail
	return s.stateDir()
}
