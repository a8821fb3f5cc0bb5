package wiring

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// claudePlugin is a plugin's own manifest, or its entry in a marketplace.
type claudePlugin struct {
	Name       string          `json:"name"`
	LSPServers json.RawMessage `json:"lspServers"`
}

// languageServerPlugins lists, as NAME@MARKETPLACE, the plugins for which Claude
// Code would start a language server. It does that outside the sandbox when a
// file is edited, and the server runs the workspace's code (build.rs, a
// compiler in node_modules). No one setting switches them all off.
func languageServerPlugins(claudeHome string) []string {
	found := map[string]bool{}
	var installed struct {
		Plugins map[string][]struct{ InstallPath string }
	}
	readJSON(filepath.Join(claudeHome, "plugins", "installed_plugins.json"), &installed)
	for id, copies := range installed.Plugins {
		for _, installation := range copies {
			var plugin claudePlugin
			readJSON(filepath.Join(installation.InstallPath, ".claude-plugin", "plugin.json"), &plugin)
			_, err := os.Stat(filepath.Join(installation.InstallPath, ".lsp.json"))
			if err == nil || plugin.LSPServers != nil {
				found[id] = true
			}
		}
	}
	// A marketplace may declare the servers itself, which also covers a later install.
	var marketplaces map[string]struct{ InstallLocation string }
	readJSON(filepath.Join(claudeHome, "plugins", "known_marketplaces.json"), &marketplaces)
	for name, marketplace := range marketplaces {
		var catalogue struct{ Plugins []claudePlugin }
		readJSON(filepath.Join(marketplace.InstallLocation, ".claude-plugin", "marketplace.json"), &catalogue)
		for _, plugin := range catalogue.Plugins {
			if plugin.LSPServers != nil {
				found[plugin.Name+"@"+name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// readJSON leaves out what is missing or does not parse: Claude Code cannot load that either.
func readJSON[T any](file string, into *T) {
	if data, err := os.ReadFile(file); err == nil {
		_ = json.Unmarshal(data, into)
	}
}
