package hook

import "encoding/json"

func copilotTool(name string) builtin {
	switch name {
	case "bash":
		return builtin{shell, "command", ""}
	case "powershell", "write_bash", "write_powershell", "local_shell":
		return builtin{kind: otherShell}
	case "view":
		return builtin{read, "path", ""}
	case "create":
		return builtin{write, "path", "file_text"}
	case "edit":
		return builtin{edit, "path", "new_str"}
	case "apply_patch":
		return builtin{patch, "input", ""}
	case "glob":
		return builtin{list, "paths", "pattern"}
	case "grep", "rg":
		return builtin{search, "paths", "glob"}
	case "web_fetch":
		return builtin{fetch, "url", ""}
	case "read_bash", "stop_bash", "list_bash", "task", "read_agent", "list_agents", "write_agent", "ask_user",
		"report_intent", "task_complete", "update_todo", "exit_plan_mode", "fetch_copilot_cli_documentation":
		return builtin{kind: bookkeeping}
	}
	return builtin{}
}

// fromCopilot gives Copilot's call the other clients' keys.
func fromCopilot(envelope fields) fields {
	input := envelope["toolArgs"]
	if text := envelope.text("toolArgs"); json.Valid([]byte(text)) {
		input = json.RawMessage(text) // an object, encoded once more
	} else if text != "" && envelope.text("toolName") == "apply_patch" {
		input, _ = json.Marshal(fields{"input": input}) // it was JSON a moment ago
	}
	return fields{
		"session_id": envelope["sessionId"], "cwd": envelope["cwd"], "tool_name": envelope["toolName"], "tool_input": input,
	}
}
