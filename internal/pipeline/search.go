package pipeline

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"lena-exec/internal/host/environ"
	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/search"
	"lena-exec/parse"
	"lena-exec/workspace"
)

// searchPlan returns nil unless the job is only a recursive search, with programs that filter its output.
func (in *invocation) searchPlan(job *sandbox.Job) *search.Plan {
	text := in.Script + strings.Join(in.Argv, " ")
	if job.Agent || (!strings.Contains(text, "grep") && !strings.Contains(text, "rg")) {
		return nil
	}
	plan, lookIn := &search.Plan{Env: in.env}, in
	if len(in.Argv) > 0 {
		plan.Commands = []parse.PlainCommand{{Argv: in.Argv, Dir: in.Cwd}}
	} else {
		shell := job.Programs[len(job.Programs)-1]
		// Options such as -l have the shell run its profile, which may do anything.
		if len(shell.Argv) < 4 || !slices.Equal(shell.Argv[:3], []string{"bash", "-c", "--"}) {
			return nil
		}
		plan.Programs = []string{shell.Path}
		plan.Commands, lookIn = in.plainCommands()
	}
	if !search.IsSearch(plan.Commands) {
		return nil
	}
	for _, command := range plan.Commands {
		program := lookIn.lookPath(command.Argv[0])
		if !strings.HasPrefix(program, "/") {
			return nil
		}
		plan.Programs = append(plan.Programs, program)
	}
	return plan
}

// plainCommands looks inside a client's wrapper too. It also returns the invocation as that leaves its PATH.
func (in *invocation) plainCommands() ([]parse.PlainCommand, *invocation) {
	wrapped, isWrapped := parse.Unwrap(in.Script)
	if !isWrapped {
		return parse.Plain(in.Script, in.Cwd, in.env), in
	}
	commands := parse.Plain(wrapped.Command, in.Cwd, in.env)
	if !search.IsSearch(commands) {
		return nil, in
	}
	var snapshot []byte
	if wrapped.Snapshot != "" {
		const maxSnapshot = 1 << 20
		var err error
		snapshot, err = in.paths.ReadFile(workspace.Process, from(in.Cwd, wrapped.Snapshot), maxSnapshot)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, in
		}
	}
	setup, isPlain := parse.ReadSetup(in.Script, wrapped, string(snapshot))
	names := []string{"cd", "echo", "true", "pwd"}
	for i := range commands {
		names = append(names, commands[i].Argv[0])
		commands[i].NoInput = commands[i].NoInput || strings.Contains(in.Script, " < /dev/null && pwd -P")
	}
	if !isPlain || slices.ContainsFunc(names, func(name string) bool { return slices.Contains(setup.Defined, name) }) {
		return nil, in
	}
	inside := *in
	if setup.Path != "" {
		inside.env = environ.With(in.env, "PATH="+setup.Path)
	}
	return commands, &inside
}
