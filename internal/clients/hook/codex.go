package hook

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
