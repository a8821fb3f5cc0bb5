package wiring

import (
	"errors"
	"path/filepath"
	"strings"

	"lena-exec/internal/clients"
)

func (j *job) editClaude() error {
	if strings.Contains(j.launcher(), " -") {
		return errors.New(`the state directory's path holds " -", where Claude Code would cut it; set XDG_STATE_HOME to another`)
	}
	return j.editSettings(filepath.Join(clients.ClaudeHome(j.Env, j.Home), "settings.json"), func(s *settings) error {
		if !j.undo && s.literal("disableAllHooks") == "true" {
			return errors.New("disableAllHooks would leave the file tools unguarded; remove it")
		}
		if err := j.putPrefix(s); err != nil {
			return err
		}
		// With args a hook skips the prefix, which would put it in the sandbox.
		_, err := j.putHook(s, "PreToolUse", hookGroup{"*", []hookHandler{
			{Type: "command", Command: "/usr/bin/env", Args: []string{"sh", "-c", j.hookCommand()}},
		}})
		j.Notes = append(j.Notes, "Claude Code also starts your stdio MCP servers, and your hooks that have no \"args\", through the prefix: they run in the sandbox.")
		return err
	})
}

func (j *job) putPrefix(s *settings) error {
	current := s.literal("env", clients.PrefixVariable)
	ours := strings.HasSuffix(current, "/clients/claude/lena-exec")
	switch {
	case !j.undo:
		if !ours {
			j.record.Prefix = current
		}
		return s.set(j.launcher(), "env", clients.PrefixVariable)
	case ours && j.record.Prefix != "":
		return s.set(j.record.Prefix, "env", clients.PrefixVariable)
	case ours:
		s.remove("env", clients.PrefixVariable)
	}
	return nil
}
