package pipeline

import (
	"os"
	"strings"

	"lena-exec/audit"
	"lena-exec/audit/redact"
	"lena-exec/internal/manifest"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Helper is the hidden subcommand that does a built-in tool's work inside the sandbox.
const Helper = "__tool"

// checkRunnable judges what matters only when lena-exec itself does a built-in tool's work.
func (in *invocation) checkRunnable() *rules.Finding {
	if in.Tool == manifest.RunShell && in.Args[argCommand] == "" {
		return deny(rules.Tool, "the command is empty", "give a bash script as command")
	}
	if in.Tool != manifest.WriteFile {
		return nil
	}
	content, given := in.Args[ArgContent]
	if !given {
		return deny(rules.Tool, "write_file needs the argument content", "it takes content, path")
	}
	if in.overwritesCredential(content) {
		return deny(rules.Credential, "the content has "+redact.Mark+" where the file has a credential",
			"change only the lines that need it, with a command such as sed")
	}
	return nil
}

// overwritesCredential catches a model that read a file, with its credentials
// redacted, and now writes that text back.
func (in *invocation) overwritesCredential(content string) bool {
	const maxCompared = 16 << 20 // bytes
	marks := strings.Count(content, redact.Mark)
	if marks == 0 {
		return false
	}
	data, _ := in.paths.ReadFile(workspace.Tool, from(in.Cwd, in.Args[argPath]), maxCompared) // it may be a new file
	old := string(data)
	return marks > strings.Count(old, redact.Mark) && in.session.redact(old) != old
}

// prepareTool says what a call that has not been refused runs, and with which grants.
func (in *invocation) prepareTool() error {
	tool, args := in.policy.Tools[in.Tool], in.Args
	in.timeout = tool.Timeout
	switch {
	case in.Tool == manifest.RunShell:
		in.prepareShell()
	case in.Entry == audit.EntryHook:
		return nil // the client does the work
	case IsBuiltin(in.Tool):
		self, err := os.Executable()
		if err != nil {
			return err
		}
		in.Argv, in.Trusted = append([]string{self, Helper, in.Tool}, helperOperands(in.Tool, args)...), true
	default:
		in.Argv, _ = expand(tool, args) // checkArguments has seen that it can
		in.Trusted = true
	}
	return in.widen(tool.Grant)
}

func helperOperands(tool string, args map[string]string) []string {
	switch tool {
	case manifest.ReadFile:
		return []string{args[argPath], args[argOffset], args[argLimit]}
	case manifest.WriteFile:
		return []string{args[argPath]} // the content comes on stdin
	}
	return []string{args[argURL]}
}
