package hook

import (
	"fmt"

	"lena-exec/internal/manifest"
)

func claudeTool(name string) builtin {
	switch name {
	case "Bash", "Monitor":
		return builtin{shell, "command", ""}
	case "PowerShell":
		return builtin{kind: otherShell}
	case "Read":
		return builtin{read, "file_path", ""}
	case "NotebookRead":
		return builtin{read, "notebook_path", ""}
	case "LSP":
		return builtin{read, "filePath", ""}
	case "Write":
		return builtin{write, "file_path", "content"}
	case "MultiEdit":
		return builtin{edit, "file_path", "edits"}
	case "Edit":
		return builtin{edit, "file_path", "new_string"}
	case "NotebookEdit":
		return builtin{edit, "notebook_path", "new_source"}
	case "Glob", "LS":
		return builtin{list, "path", "pattern"}
	case "Grep":
		return builtin{search, "path", "glob"}
	case "WebFetch":
		return builtin{fetch, "url", ""}
	case "Artifact":
		return builtin{upload, "file_path", "file_paths"}
	case "SendUserFile", "SendFile":
		return builtin{upload, "files", ""}
	case "SendUserMessage", "Brief":
		return builtin{upload, "attachments", ""}
	case "Projects":
		return builtin{upload, "local_path", ""}
	case "Workflow":
		return builtin{upload, "scriptPath", ""}
	case "ExitPlanMode":
		return builtin{bookkeeping, "planFilePath", ""}
	case "Agent", "Task", "ListAgents", "AskUserQuestion", "EnterPlanMode", "TodoWrite", "ToolSearch",
		"TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop", "ReportFindings", "StructuredOutput":
		return builtin{kind: bookkeeping}
	}
	return builtin{}
}

// claudeWorktreeUses judges the calls for which Claude Code itself runs `git
// worktree`, outside the sandbox: each writes the workspace, though it names no path.
func (j judge) claudeWorktreeUses() ([]use, error) {
	changes := false
	switch input := j.call.input; j.call.tool {
	case "Agent", "Task":
		isolation, err := input.optional("isolation")
		if err != nil {
			return nil, err
		}
		if isolation != "" && isolation != "worktree" {
			return nil, fmt.Errorf("with isolation %q the subagent's calls would not be judged; leave it out", isolation)
		}
		changes = isolation != ""
	case "EnterWorktree":
		changes = input.text("path") == ""
	case "ExitWorktree":
		changes = input.text("action") != "keep"
	}
	if !changes {
		return nil, nil
	}
	return j.pathUses([]string{j.Session.Paths.Root() + "/.claude/worktrees"}, manifest.WriteFile)
}
