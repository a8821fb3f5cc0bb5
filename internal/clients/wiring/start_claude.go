package wiring

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"lena-exec/internal/clients/project"
)

// claudeHarmless tests each value's type too: over a wrong one, Claude Code drops the whole file.
func claudeHarmless() project.Harmless {
	return project.Harmless{
		"model": project.IsName, "language": project.IsName, "effortLevel": project.OneOf("low", "medium", "high"),
		"alwaysThinkingEnabled": project.IsSwitch, "includeCoAuthoredBy": project.IsSwitch,
		"includeGitInstructions": project.IsSwitch, "respectGitignore": project.IsSwitch,
		"attribution.commit": project.IsText, "attribution.pr": project.IsText,
		"permissions.allow": project.IsList, "permissions.ask": project.IsList, "permissions.deny": project.IsList,
	}
}

func (s *starter) startClaude() error {
	settings, settingsErr := s.claudeSettingsWithProjects()
	settingsFile, err := s.hand("settings.json", settings)
	if err := errors.Join(settingsErr, err); err != nil {
		return err
	}
	s.project.AddAbove("/", "CLAUDE.md")
	if !s.project.Add("CLAUDE.md", ".claude/CLAUDE.md") {
		s.project.Add("AGENTS.md")
	}
	s.project.Add(".claude/rules/**/*.md", "CLAUDE.local.md")
	s.args = []string{"--setting-sources", "user", "--settings", settingsFile}
	for _, prompt := range []string{"system-prompt", "subagent-system-prompt"} {
		// Claude Code takes only one such text, so the user's joins the project's.
		flag := "--append-" + prompt
		users := s.takeFlag(flag)
		if name := s.takeFlag(flag + "-file"); name != "" {
			content, err := os.ReadFile(name)
			if err != nil {
				return err
			}
			users += string(content)
		}
		file, err := s.hand(prompt+".md", s.project.Instructions("CLAUDE.md")+"\n"+users)
		if err != nil {
			return err
		}
		s.args = append(s.args, flag+"-file", file)
	}
	return nil
}

func (s *starter) claudeSettingsWithProjects() (string, error) {
	all, err := project.ParseJSON(s.claudeWiring())
	if err != nil {
		return "", err
	}
	permissions, attribution := map[string][]string{}, project.Settings{}
	for _, file := range []string{".claude/settings.json", ".claude/settings.local.json"} {
		kept := s.project.Settings(file, claudeHarmless())
		for name, value := range kept {
			switch group, key, _ := strings.Cut(name, "."); group {
			case "permissions":
				permissions[key] = append(permissions[key], kept.Strings(name)...)
			case "attribution":
				attribution[key] = value
			default:
				all[name] = value
			}
		}
	}
	// A project may spare the user a prompt only for the tools whose every effect lena-exec judges.
	permissions["allow"] = slices.DeleteFunc(permissions["allow"], func(rule string) bool {
		tool, _, _ := strings.Cut(rule, "(")
		isJudged := slices.Contains([]string{"Bash", "Read", "Edit", "Write", "Glob", "Grep", "WebFetch"}, tool)
		if !isJudged {
			s.project.LeftOut = append(s.project.LeftOut, "the project's permission for "+rule)
		}
		return !isJudged
	})
	maps.DeleteFunc(permissions, func(_ string, rules []string) bool { return len(rules) == 0 })
	all["permissions"], _ = json.Marshal(permissions) // strings, and what has just been parsed
	if len(attribution) > 0 {
		all["attribution"], _ = json.Marshal(attribution)
	}
	text, err := json.Marshal(all)
	return string(text), err
}
