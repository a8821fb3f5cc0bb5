package wiring

import (
	"encoding/json"
	"fmt"
	"strings"

	"lena-exec/internal/clients/project"
	"lena-exec/internal/host/environ"
)

func (s *starter) startOpenCode() error {
	const variable = "OPENCODE_CONFIG_CONTENT"
	config, err := project.ParseJSON(environ.Get(s.Env, variable))
	if err != nil || config == nil {
		return fmt.Errorf("%s holds no JSON object; mend or unset it", variable)
	}
	s.project.AddAbove(s.top(), "AGENTS.md")
	s.project.AddFirst("AGENTS.md", "CLAUDE.md")
	isDenial := project.OneOf("deny")
	harmless := project.Harmless{
		"model": project.IsName, "small_model": project.IsName, "instructions": project.IsList,
		"permission.bash": isDenial, "permission.edit": isDenial, "permission.webfetch": isDenial,
		"permission.websearch": isDenial, "share": project.OneOf("disabled"),
	}
	denials := project.Settings{}
	files := []string{".opencode/opencode.jsonc", ".opencode/opencode.json", "opencode.jsonc", "opencode.json"}
	for _, file := range files {
		kept := s.project.Settings(file, harmless)
		for _, pattern := range kept.Strings("instructions") {
			if !s.project.Add(pattern) {
				s.project.LeftOut = append(s.project.LeftOut, file+": "+pattern+" is no file in the workspace")
			}
		}
		for name, value := range kept {
			if tool, isPermission := strings.CutPrefix(name, "permission."); isPermission {
				denials[tool] = value
			} else if name != "instructions" && config[name] == nil {
				config[name] = value
			}
		}
	}
	file, err := s.hand("instructions.md", s.project.Instructions("AGENTS.md"))
	config["instructions"], _ = json.Marshal(append(config.Strings("instructions"), file)) // strings always encode
	text, _ := json.Marshal(config)
	s.env = append(s.env, "OPENCODE_DISABLE_PROJECT_CONFIG=1", variable+"="+string(text))
	if len(denials) > 0 {
		text, _ = json.Marshal(denials)
		s.setDefault("OPENCODE_PERMISSION", string(text))
	}
	return err
}
