package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"

	"lena-exec/internal/host/environ"
)

func openCodeTool(name string) builtin {
	switch name {
	case "bash":
		return builtin{shell, "command", "workdir"}
	case "read", "lsp":
		return builtin{read, "filePath", ""}
	case "write":
		return builtin{write, "filePath", "content"}
	case "edit":
		return builtin{edit, "filePath", "newString"}
	case "multiedit":
		return builtin{edit, "filePath", "edits"}
	case "apply_patch", "patch":
		return builtin{patch, "patchText", ""}
	case "glob", "list":
		return builtin{list, "path", "pattern"}
	case "grep":
		return builtin{search, "path", "include"}
	case "webfetch":
		return builtin{fetch, "url", ""}
	case "task", "question", "todowrite", "todoread", "plan_enter", "plan_exit", "invalid":
		return builtin{kind: bookkeeping}
	}
	return builtin{}
}

// checkOpenCodePrograms refuses a file tool after which OpenCode would start a
// formatter or a language server. It takes those from the workspace
// (vendor/bin/pint), and runs them outside the sandbox. A plugin that has
// switched them off says so; for any other, the user's settings tell.
func (j judge) checkOpenCodePrograms(tool builtin) error {
	starters := []string{"lsp", "formatter"}
	switch {
	case j.call.envelope.text("own_programs") == "off":
		return nil
	case tool.kind == read:
		starters = []string{"lsp"}
	case tool.kind != write && tool.kind != edit && tool.kind != patch:
		return nil
	}
	settings := j.openCodeSettings()
	for _, key := range starters {
		if !slices.Contains([]string{"", "false", "null"}, string(settings[key])) {
			return errors.New("OpenCode's " + key + " setting would run the workspace's programs outside the sandbox; " +
				"ask the user to run `lena-exec init opencode` again and restart OpenCode")
		}
	}
	return nil
}

// openCodeSettings returns the top-level keys of the user's settings, each from the last place that has it.
func (j judge) openCodeSettings() fields {
	getenv := func(name string) string { return environ.Get(j.Session.Env, name) }
	dir := cmp.Or(getenv("XDG_CONFIG_HOME"), j.Session.Paths.Home()+"/.config") + "/opencode"
	files := []string{dir + "/config.json", dir + "/opencode.json", dir + "/opencode.jsonc", getenv("OPENCODE_CONFIG")}
	for _, dir := range []string{j.Session.Paths.Home() + "/.opencode", getenv("OPENCODE_CONFIG_DIR")} {
		if filepath.IsAbs(dir) {
			files = append(files, dir+"/opencode.json", dir+"/opencode.jsonc")
		}
	}
	settings := fields{}
	merge := func(text []byte) {
		// OpenCode takes no settings from a file that is missing or does not parse.
		if plain, err := hujson.Standardize(bytes.TrimPrefix(text, []byte("\ufeff"))); err == nil {
			_ = json.Unmarshal(plain, &settings)
		}
	}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		merge(text)
	}
	merge([]byte(getenv("OPENCODE_CONFIG_CONTENT")))
	return settings
}
