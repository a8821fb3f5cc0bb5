package wiring

import (
	_ "embed"
	"path/filepath"
	"strings"
)

//go:embed opencode.js
var openCodePlugin string

func (j *job) editOpenCode() error {
	j.Notes = append(j.Notes,
		"OpenCode's formatters and language servers are switched off: it would run them outside the sandbox.",
		"With --pure, OpenCode loads no plugin and is unguarded.")
	path := filepath.Join(j.dirFrom("XDG_CONFIG_HOME", ".config"), "opencode", "plugins", "lena-exec.js")
	return j.own(path, 0o600, strings.Replace(openCodePlugin, `"LAUNCHER"`, quoted(j.launcher()), 1))
}
