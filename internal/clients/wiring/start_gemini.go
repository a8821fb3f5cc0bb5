package wiring

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/internal/clients/project"
	"lena-exec/internal/host/environ"
)

// startGemini has the folder untrusted while the settings are read, so that the
// project's are left out, and trusted afterwards, without which no hook runs.
// A relaunch would read them again.
func (s *starter) startGemini() error {
	s.args = []string{"--skip-trust"}
	s.env = append(s.env, "PATH="+s.dir()+":"+environ.Get(s.Env, "PATH"),
		"GEMINI_CLI_TRUST_WORKSPACE=false", "GEMINI_CLI_NO_RELAUNCH=true")
	loader := project.GeminiLoader(s.project.Paths, s.Env)
	if err := loader.Check(s.wired.Workspace, project.Pending{}); err != nil {
		return fmt.Errorf("%w; remove that import or symlink", err)
	}
	kept := s.project.Settings(".gemini/settings.json", project.Harmless{
		"model.name":       project.IsName,
		"context.fileName": func(value json.RawMessage) bool { return project.IsName(value) || project.IsList(value) },
	})
	s.setDefault("GEMINI_MODEL", kept.Text("model.name"))
	isLoaded := func(name string) bool { return slices.Contains(loader.Names, name) }
	others := slices.DeleteFunc(kept.Strings("context.fileName"), isLoaded)
	if !s.project.Add(others...) {
		return nil
	}
	// The imports have been followed. Escaped, Gemini does not follow them again.
	text := strings.NewReplacer(" @", ` \@`, "\t@", "\t\\@", "\n@", "\n\\@", "\r@", "\r\\@").
		Replace(s.project.Instructions(strings.Join(others, " or ")))
	file, err := s.hand("GEMINI.md", text)
	s.args = append(s.args, "--include-directories="+filepath.Dir(file))
	return err
}
