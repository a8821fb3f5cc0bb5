package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/tools"
	"lena-exec/internal/tools/builtin"
)

func init() {
	register(callCommand, agentToo)
	register(helperCommand, operatorOnly)
}

func callCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL [KEY=VALUE...]",
		Short: "Call one tool of the manifest",
		Long: `Call one tool of the manifest: judged by its constraints, run in the sandbox,
and logged. The output comes when the tool has ended, with credentials redacted.

read_file, write_file, http_get and run_shell are built in. Another tool runs
the argv in its run:, or is only judged if it has none.`,
		Example: `  lena-exec call read_file path=README.md
  lena-exec call post_comment pr_id=42 --stdin body < review.md`,
		Args: cobra.MinimumNArgs(1),
	}
	fromStdin := cmd.Flags().String("stdin", "", "take the value of the argument `KEY` from stdin")
	cmd.RunE = func(_ *cobra.Command, words []string) error {
		session, err := a.session()
		if err != nil {
			return err
		}
		call := tools.Call{Entry: audit.EntryCLI, Tool: words[0]}
		for _, word := range words[1:] {
			if name, value, paired := strings.Cut(word, "="); paired {
				call.Add(name, value)
			} else {
				call.Reject("an argument has no name", "write each as KEY=VALUE")
			}
		}
		if *fromStdin != "" {
			value, err := io.ReadAll(io.LimitReader(os.Stdin, pipeline.MaxArguments+1))
			if err != nil {
				return err
			}
			call.Add(*fromStdin, string(value))
		}
		ctx, stop := untilSignalled()
		defer stop()
		interrupted := make(chan os.Signal, 1)
		signal.Notify(interrupted, syscall.SIGINT)
		outcome, err := tools.Run(ctx, session, call)
		if err != nil {
			return err
		}
		_, err = os.Stdout.WriteString(outcome.Stdout.Content)
		_, _ = os.Stderr.WriteString(outcome.Stderr.Content)
		if outcome.Stdout.Cut {
			fmt.Fprintf(os.Stderr, "lena-exec: the output was cut at %d MiB; ask for less at a time\n", tools.MaxOutput>>20)
		}
		// The tool can die of Ctrl-C before this process has heard of it.
		signal.Stop(interrupted) // which waits for one that is on its way to the channel
		if wasInterrupted := len(interrupted) > 0 && outcome.Status > 128; wasInterrupted || outcome.DieOf == syscall.SIGINT {
			return exitStatus(-syscall.SIGINT) // or the caller's loop would go on after Ctrl-C
		}
		return cmp.Or[error](err, exitStatus(outcome.Status))
	}
	return cmd
}

func untilSignalled() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}

// helperCommand is what a built-in tool runs inside the sandbox.
func helperCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use: pipeline.Helper, Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			switch {
			case len(args) == 4 && args[0] == manifest.ReadFile:
				err = builtin.ReadFile(os.Stdout, args[1], args[2], args[3])
			case len(args) == 2 && args[0] == manifest.WriteFile:
				err = builtin.WriteFile(args[1], os.Stdin)
			case len(args) == 2 && args[0] == manifest.HTTPGet:
				err = builtin.HTTPGet(os.Stdout, args[1])
			default:
				return errors.New("use `lena-exec call`")
			}
			if err != nil {
				fmt.Fprintf(os.Stderr, "%s: %s\n", args[0], audit.Printable(err.Error()))
				return exitStatus(1)
			}
			return nil
		},
	}
}
