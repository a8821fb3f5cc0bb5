package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// setUpBubblewrap does what agents' sandboxes do with it: everything read-only
// but the workspace and caches, no network, and one fixed mask over .env.
func (l *lab) setUpBubblewrap(s *sandbox) error {
	version, err := exec.Command("bwrap", "--version").Output()
	s.version = strings.TrimSpace(strings.TrimPrefix(string(version), "bubblewrap"))
	cache := filepath.Join(l.home, ".cache")
	s.argv = func(workspace, script string) []string {
		return []string{
			"bwrap", "--new-session", "--die-with-parent", "--unshare-user", "--unshare-pid", "--unshare-net",
			"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
			"--bind", workspace, workspace, "--bind", cache, cache, "--ro-bind", "/dev/null", workspace + "/.env",
			"bash", "-c", script,
		}
	}
	return err
}

const codexConfig = `default_permissions = "bench"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[permissions.bench]
extends = ":workspace"

[permissions.bench.filesystem.":workspace_roots"]
"**/.env" = "deny"
`

// setUpCodex uses the native program, which spares Codex its Node.js launcher.
func (l *lab) setUpCodex(s *sandbox) error {
	modules, err := l.npmInstall(s, "@openai/codex")
	if err != nil {
		return err
	}
	programs, _ := filepath.Glob(modules + "/@openai/codex-linux-*/vendor/*/bin/codex")
	if programs == nil {
		return fmt.Errorf("no native program in %s", modules)
	}
	s.argv = func(_, script string) []string { return []string{programs[0], "sandbox", "--", "bash", "-c", script} }
	return write(filepath.Join(l.home, ".codex/config.toml"), codexConfig)
}

const srtSettings = `{
  "filesystem": {"denyRead": ["**/.env"], "allowWrite": ["."], "denyWrite": []},
  "network": {"allowedDomains": [], "deniedDomains": []}
}`

func (l *lab) setUpSandboxRuntime(s *sandbox) error {
	modules, err := l.npmInstall(s, "@anthropic-ai/sandbox-runtime")
	s.argv = func(_, script string) []string { return []string{modules + "/.bin/srt", "-c", script} }
	return errors.Join(err, write(filepath.Join(l.home, ".srt-settings.json"), srtSettings))
}

const landstripPolicy = `{"filesystem": {"denyRead": ["**/.env"], "allowRead": ["."], "allowWrite": [".", "/dev/null", "/tmp", "~/.cache"]}}`

// setUpLandstrip uses the native program, as for Codex.
func (l *lab) setUpLandstrip(s *sandbox) error {
	name := "@landstrip/landstrip-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	modules, err := l.npmInstall(s, name)
	program, policy := filepath.Join(modules, name, "bin/landstrip"), filepath.Join(l.home, "landstrip.json")
	s.argv = func(_, script string) []string {
		return []string{program, "run", "-p", policy, "--", "bash", "-c", script}
	}
	return errors.Join(err, write(policy, landstripPolicy))
}

// npmInstall installs a package in the lab, running none of its scripts, and
// notes its version.
func (l *lab) npmInstall(s *sandbox, name string) (modules string, err error) {
	dir, err := l.fixture(filepath.Base(name), func(dir string) error {
		_, err := timed(exec.Command("npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", name))
		return err
	})
	if err != nil {
		return "", err
	}
	modules = filepath.Join(dir, "node_modules")
	description, err := os.ReadFile(filepath.Join(modules, name, "package.json"))
	if err != nil {
		return "", err
	}
	var installed struct{ Version string }
	err = json.Unmarshal(description, &installed)
	s.version = installed.Version
	return modules, err
}
