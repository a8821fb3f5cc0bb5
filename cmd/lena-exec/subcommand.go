package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lena-exec/audit"
	"lena-exec/internal/pipeline"
)

// audience says who may call a subcommand. A call from inside a sandbox is
// served by a process with more rights than its caller has.
type audience int

const (
	// operatorOnly is refused, and logged, inside a sandbox: an agent must not approve, rewire or read the log.
	operatorOnly audience = iota
	// agentToo is for a subcommand that does nothing but what the pipeline lets it.
	agentToo
)

type subcommand struct {
	build    func(*app) *cobra.Command
	audience audience
}

var subcommands []subcommand

// register adds a subcommand. Each has a file of its own, whose init function calls this.
func register(build func(*app) *cobra.Command, audience audience) {
	subcommands = append(subcommands, subcommand{build, audience})
}

func (a *app) isSubcommand(word string) bool {
	switch word {
	case "--help", "-h", "--version", "help", "completion", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd:
		return true
	}
	hasName := func(sub subcommand) bool { return sub.build(a).Name() == word }
	return !strings.HasPrefix(word, "-") && slices.ContainsFunc(subcommands, hasName)
}

// addSubcommands also puts each behind the check of its audience.
func (a *app) addSubcommands(root *cobra.Command) {
	forAgents := []string{root.Name(), "help", "completion"}
	for _, sub := range subcommands {
		cmd := sub.build(a)
		root.AddCommand(cmd)
		if sub.audience == agentToo {
			forAgents = append(forAgents, cmd.Name())
		}
	}
	cobra.EnableTraverseRunHooks = true // or a subcommand's own PersistentPreRunE would replace this one
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		for cmd.HasParent() && cmd.Parent() != root {
			cmd = cmd.Parent()
		}
		if !a.nested() || slices.Contains(forAgents, cmd.Name()) {
			return nil
		}
		argv := append([]string{root.Name(), cmd.Name()}, args...)
		return a.submit(pipeline.Request{Entry: audit.EntryCLI, Argv: argv, Stdio: stdio(), OperatorOnly: true})
	}
}
