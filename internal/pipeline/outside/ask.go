package outside

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
)

// Ask runs one of the operator's own programs for the operator, and returns all
// that it printed, even if it failed. argv must be fixed text. It runs in "/",
// without the variables that lead to what commands can write.
func Ask(ctx context.Context, paths *workspace.Policy, argv, env []string) (string, error) {
	c := &Command{argv: argv, paths: paths}
	c.env = environ.With(slices.DeleteFunc(c.withSafeSearchPaths(env), c.leadsToCommands), "PWD=/")
	if err := c.findProgram(); err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, c.path, argv[1:]...)
	command.Dir, command.Env, command.WaitDelay = "/", c.env, time.Second
	output, _ := command.CombinedOutput() // some tools tell their registry only in an error
	return string(output), ctx.Err()
}

// leadsToCommands knows variables such as NODE_OPTIONS=--require=/src/app/hook.js.
func (c *Command) leadsToCommands(entry string) bool {
	words := strings.FieldsFunc(entry, func(r rune) bool { return strings.ContainsRune(`=:, "'`, r) })
	return strings.Contains(entry, c.paths.Root()+"/") ||
		slices.ContainsFunc(words, func(word string) bool { return filepath.IsAbs(word) && c.isCommands(word) })
}
