package hook

import (
	"errors"
	"path/filepath"
	"strings"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline/wrapper"
	"lena-exec/parse"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// shell has a command judged, and sees to it that it runs through lena-exec: the
// rules alone are no boundary.
func (j judge) shell(tool builtin) (answer, error) {
	command, err := j.call.input.required(tool.target)
	if err == nil && strings.ContainsRune(command, 0) {
		err = errors.New("the command holds a NUL byte")
	}
	if err != nil {
		return j.refuse(err)
	}
	// Gemini would strip the "sh -c" off, and run a command that was not judged
	// here: perhaps the very one that a person has just turned down.
	stripped := j.client == Gemini && j.Wired && startsWithShell(command)
	if stripped {
		command = "command " + strings.TrimFunc(command, isSpace)
	}
	request := j.request(manifest.RunShell, map[string]string{audit.CommandArg: command})
	if dir := j.call.input.text(tool.detail); tool.detail != "" && dir != "" {
		request.Cwd = filepath.Clean(j.absolute(dir))
	}
	// An approval is for one directory, which the command will know by its real path.
	request.Cwd = workspace.RealPath(request.Cwd)
	result := j.Session.Admit(request)
	a, err := j.answerFor(request, result)
	if err != nil || a.decision == rules.Deny {
		return a, err
	}
	note := wrapper.Note{RunID: request.RunID, Reason: brief(j.Session.Redactor().Text(result.Reason))}
	if !j.Wired {
		a.input = j.call.input.with(tool.target, parse.Quote(append(j.Wrap(note.RunID, note.Reason), "-c", command)...))
		return a, nil
	}
	if stripped {
		a.input = j.call.input.with(tool.target, command)
	}
	if j.Session.Nested {
		return a, nil
	}
	return a, note.Leave(j.Session.Policy.StateDir, j.Session.Paths.Root(), command)
}

// brief makes a description fit for an argument.
func brief(reason string) string {
	const maxBytes = 2000
	return strings.ToValidUTF8(strings.ReplaceAll(reason[:min(len(reason), maxBytes)], "\x00", ""), "")
}

// startsWithShell is true of every command that Gemini unwraps.
func startsWithShell(command string) bool {
	command = strings.ToLower(strings.TrimFunc(command, isSpace))
	words := append(strings.FieldsFunc(command, isSpace), "", "")
	program := words[0]
	if strings.HasPrefix(program, `"`) || strings.HasPrefix(program, "'") {
		program, _, _ = strings.Cut(command[1:], command[:1])
	}
	switch strings.TrimSuffix(program[strings.LastIndexAny(program, `/\`)+1:], ".exe") {
	case "sh", "bash", "zsh":
		return words[1] == "-c"
	case "cmd", "powershell", "pwsh":
		return true
	}
	return false
}
