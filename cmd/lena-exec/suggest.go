package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"lena-exec/audit"
	"lena-exec/internal/report/suggest"
)

func init() { register(suggestCommand, operatorOnly) }

func suggestCommand(a *app) *cobra.Command {
	r := &logReader{app: a, denied: true}
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Turn a run's denials into a manifest addition, for you to review",
		Long: `Print the smallest addition to the manifest that would allow what a run was
denied. Without --run-id or --since, that is the last run with a denial, or the
last day if runs are not named. Secrets, protected files and engine sockets
are never proposed.`,
		Example: "  lena-exec suggest --run-id pr-42 > wider.yaml",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return r.read(func(log *audit.Snapshot, filter audit.Filter) error {
				suggestion, err := suggest.FromLog(log, filter, a.operator.Options)
				if err != nil {
					return err
				}
				fmt.Fprint(os.Stderr, suggestion.Remarks())
				_, err = fmt.Print(suggestion.Manifest())
				return err
			})
		},
	}
	r.addSince(cmd)
	return cmd
}
