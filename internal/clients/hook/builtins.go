package hook

// kind is what a client's tool does.
type kind uint8

const (
	named       kind = iota // whatever the manifest says of a tool of that name
	bookkeeping             // touches nothing; a subagent's own calls come to the hook
	shell                   // runs a bash command
	otherShell              // runs a command in a way that cannot be confined
	read                    // reads a file
	write                   // replaces a file
	edit                    // changes a file and shows part of it
	patch                   // changes the files that a patch names
	list                    // names the files in a directory
	search                  // reads the files in a directory
	readGlobs               // reads the files that globs match
	fetch                   // gets the URLs in a text
	upload                  // a named tool that also reads files
)

// builtin describes one of a client's own tools.
type builtin struct {
	kind   kind
	target string // the argument that holds the command, path, patch or URL
	detail string // shell: its directory; write, edit: the new text; list, search: its glob; upload, fetch: more targets
}

func (c Client) builtin(tool string) builtin {
	switch c {
	case Claude:
		return claudeTool(tool)
	case Codex:
		return codexTool(tool)
	case Gemini:
		return geminiTool(tool)
	default:
		return openCodeTool(tool)
	}
}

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
	case "Projects":
		return builtin{upload, "local_path", ""}
	case "Workflow":
		return builtin{upload, "scriptPath", ""}
	case "Agent", "Task", "ListAgents", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "TodoWrite", "ToolSearch",
		"TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop", "ReportFindings", "StructuredOutput":
		return builtin{kind: bookkeeping}
	}
	return builtin{}
}

func codexTool(name string) builtin {
	switch name {
	case "Bash":
		return builtin{shell, "command", ""}
	case "exec_command", "shell", "shell_command", "local_shell":
		return builtin{kind: otherShell} // Codex reports these as Bash, and takes a rewrite only then
	case "view_image":
		return builtin{read, "path", ""}
	case "apply_patch":
		return builtin{patch, "command", ""}
	case "update_plan", "request_user_input", "spawn_agent", "wait_agent", "close_agent", "list_agent_models":
		return builtin{kind: bookkeeping}
	}
	return builtin{}
}

func geminiTool(name string) builtin {
	switch name {
	case "run_shell_command":
		return builtin{shell, "command", "dir_path"}
	case "read_file":
		return builtin{read, "file_path", ""}
	case "write_file":
		return builtin{write, "file_path", "content"}
	case "replace":
		return builtin{edit, "file_path", "new_string"}
	case "glob", "list_directory":
		return builtin{list, "dir_path", "pattern"}
	case "grep_search", "search_file_content":
		return builtin{search, "dir_path", "include_pattern"}
	case "read_many_files":
		return builtin{readGlobs, "include", ""}
	case "web_fetch":
		return builtin{fetch, "prompt", "url"}
	case "ask_user", "write_todos", "update_topic", "complete_task", "enter_plan_mode", "exit_plan_mode", "invoke_agent",
		"get_internal_docs", "list_background_processes", "read_background_output":
		return builtin{kind: bookkeeping}
	}
	return builtin{}
}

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
