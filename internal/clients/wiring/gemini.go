package wiring

import (
	"errors"
	"path/filepath"
	"strings"
)

func (j *job) editGemini() error {
	// It expands variables in its settings, whatever the quotes.
	if strings.ContainsAny(j.dir(), ":$") {
		return errors.New("the state directory's path holds : or $, which Gemini CLI would misread; " +
			"set XDG_STATE_HOME to another")
	}
	file := filepath.Join(j.dirFrom("GEMINI_CLI_HOME", ""), ".gemini", "settings.json")
	return j.editSettings(file, func(s *settings) error {
		if !j.undo && geminiHookIsOff(s) {
			return errors.New("hooksConfig switches the hook off, which would leave the file tools unguarded; remove that")
		}
		handler := hookHandler{Name: "lena-exec", Type: "command", Command: j.hookCommand()}
		_, err := j.putHook(s, "BeforeTool", hookGroup{".*", []hookHandler{handler}})
		return err
	})
}

func geminiHookIsOff(s *settings) bool {
	disabled := s.find("hooksConfig", "disabled")
	isListed := disabled != nil && strings.Contains(disabled.String(), `"lena-exec"`)
	return isListed || s.literal("hooksConfig", "enabled") == "false"
}
