package wiring

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"

	"lena-exec/internal/pipeline/wrapper"
)

func (j *job) editClaude() error {
	if strings.Contains(j.launcher(), " -") {
		return errors.New(`the state directory's path holds " -", where Claude Code would cut it; ` +
			"set XDG_STATE_HOME to another")
	}
	j.Notes = append(j.Notes, `Claude Code also starts your stdio MCP servers, and your hooks that have no "args", `+
		"through the prefix: they run in the sandbox.")
	if err := j.own(j.claudeSettings(), 0o600, j.claudeWiring()); err != nil {
		return err
	}
	return j.editSettings(filepath.Join(wrapper.ClaudeHome(j.Env, j.Home), "settings.json"), func(s *settings) error {
		if !j.undo && s.literal("disableAllHooks") == "true" {
			return errors.New("disableAllHooks would leave the file tools unguarded; remove it")
		}
		if err := j.putPrefix(s); err != nil {
			return err
		}
		_, err := j.putHook(s, "PreToolUse", j.claudeHook())
		return err
	})
}

func (j *job) claudeHook() hookGroup {
	// With args a hook skips the prefix, which would put it in the sandbox.
	// The shell has its whole path, since PATH may lead into the workspace.
	handler := hookHandler{Type: "command", Command: "/usr/bin/env", Args: []string{"/bin/sh", "-c", j.hookCommand()}}
	return hookGroup{"*", []hookHandler{handler}}
}

// claudeWiring is the content of claudeSettings.
func (j *job) claudeWiring() string {
	const format = `{"disableAllHooks": false, "env": {%q: %s}, "hooks": {"PreToolUse": [%s]}, "enabledPlugins": {%s}}`
	return fmt.Sprintf(format+"\n", wrapper.PrefixVariable, quoted(j.launcher()),
		hujson.Value{Value: encode(j.claudeHook(), 0)}, j.pluginsSwitchedOff())
}

// pluginsSwitchedOff returns the members of enabledPlugins.
func (j *job) pluginsSwitchedOff() string {
	plugins := languageServerPlugins(wrapper.ClaudeHome(j.Env, j.Home))
	if len(plugins) > 0 {
		j.Notes = append(j.Notes, "`lena-exec start` switches off the plugins whose language servers would run "+
			"outside the sandbox: "+strings.Join(plugins, ", ")+".")
	}
	var members []string
	for _, id := range plugins {
		members = append(members, quoted(id)+": false")
	}
	return strings.Join(members, ", ")
}

// claudeSettings holds the wiring once more, for --settings: over one
// comment or wrong value, Claude Code runs without any of the user's settings.
// It runs a hook that stands in both files once.
func (j *job) claudeSettings() string { return filepath.Join(j.dir(), "settings.json") }

func (j *job) putPrefix(s *settings) error {
	current := s.literal("env", wrapper.PrefixVariable)
	ours := strings.HasSuffix(current, "/clients/claude/lena-exec")
	switch {
	case !j.undo:
		if !ours {
			j.record.Prefix = current
		}
		return s.set(j.launcher(), "env", wrapper.PrefixVariable)
	case ours && j.record.Prefix != "":
		return s.set(j.record.Prefix, "env", wrapper.PrefixVariable)
	case ours:
		s.remove("env", wrapper.PrefixVariable)
	}
	return nil
}
