package hook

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
	case "exit_plan_mode":
		return builtin{bookkeeping, "plan_filename", ""}
	case "get_internal_docs":
		return builtin{bookkeeping, "path", ""}
	case "ask_user", "write_todos", "update_topic", "complete_task", "enter_plan_mode", "invoke_agent",
		"list_background_processes", "read_background_output":
		return builtin{kind: bookkeeping}
	}
	return builtin{}
}
