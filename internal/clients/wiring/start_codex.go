package wiring

import (
	"maps"
	"slices"

	"lena-exec/internal/clients/project"
)

func (s *starter) startCodex() {
	kept := s.project.Settings(".codex/config.toml", project.Harmless{
		"model": project.IsName, "model_reasoning_effort": project.IsName, "model_reasoning_summary": project.IsName,
		"model_verbosity": project.IsName, "personality": project.IsName,
		"developer_instructions": project.IsText, "project_doc_fallback_filenames": project.IsList,
	})
	if text := kept.Text("developer_instructions"); text != "" {
		s.project.AddText(".codex/config.toml", text)
	}
	s.project.AddAbove(s.top(), "AGENTS.md")
	usual := []string{"AGENTS.override.md", "AGENTS.md"}
	s.project.AddFirst(slices.Concat(usual, kept.Strings("project_doc_fallback_filenames"), s.codex.OtherNames)...)
	s.args = s.codexFlags(s.wired)
	for _, key := range slices.Sorted(maps.Keys(kept)) {
		if key != "developer_instructions" && project.IsName(kept[key]) {
			s.args = append(s.args, "-c", key+"="+quoted(kept.Text(key)))
		}
	}
	// Codex takes a value that is no TOML as it stands, so prose needs no quoting, which could double its size.
	text := s.project.Instructions("AGENTS.md") + "\n" + s.codex.Instructions
	s.args = append(s.args, "-c", "developer_instructions="+text)
}
