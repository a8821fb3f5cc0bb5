package main

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"lena-exec/internal/clients/hook"
	"lena-exec/internal/host/environ"
	"lena-exec/internal/pipeline/wrapper"
	"lena-exec/internal/sandbox"
)

func init() { register(hookCommand) }

func hookCommand(a *app) *cobra.Command {
	var wired bool
	var launcher string
	cmd := &cobra.Command{
		Use:   "hook CLIENT",
		Short: "Judge a tool call for an agent client, in its own hook protocol",
		Long: `Judge a tool call for an agent client, in its own hook protocol.

CLIENT is claude, codex, gemini or opencode; "lena-exec init" sets this up.
The call comes on stdin and the answer goes to stdout. Every failure is a deny.`,
		ValidArgs: hook.Clients(),
		RunE: func(_ *cobra.Command, args []string) error {
			client, err := hook.ParseClient(strings.Join(args, " "))
			if err != nil {
				return block(err)
			}
			return block(hook.Serve(client, os.Stdin, os.Stdout, hook.Patience, func() (hook.Setup, error) {
				session, err := a.session()
				program, programErr := os.Executable()
				if err := errors.Join(err, programErr); err != nil {
					return hook.Setup{}, err
				}
				prefixed := client == hook.Claude && strings.Contains(environ.Get(a.env, wrapper.PrefixVariable), "lena-exec")
				return hook.Setup{Session: session, Wired: wired || prefixed, Wrap: func(runID, reason string) []string {
					argv := []string{cmp.Or(launcher, program)}
					if !a.nested() {
						argv = append(argv, "--workspace", session.Paths.Root())
						if launcher == "" {
							argv = append(argv, policyFlags(a.operator, session.Cwd)...)
						}
						argv = appendFlag(argv, "--run-id", cmp.Or(a.operator.RunID, runID))
					}
					return appendFlag(argv, "--reason", reason)
				}}, nil
			}))
		},
	}
	cmd.Flags().BoolVar(&wired, "wired", false, "the client's shell is lena-exec already, so commands need no rewriting")
	cmd.Flags().
		StringVar(&launcher, "launcher", "", "rewrite commands to run through this `SCRIPT`, which holds the flags")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return block(err) })
	return cmd
}

// block denies a call for which there is no answer in the client's own protocol.
func block(cause error) error {
	if cause == nil {
		return nil
	}
	_, _ = os.Stderr.WriteString(sandbox.Failure("denied: the hook failed: " + cause.Error()))
	return exitStatus(statusBlocksCall)
}
