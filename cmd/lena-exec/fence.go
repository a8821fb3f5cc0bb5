package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"lena-exec/internal/tools/fence"
)

func init() { register(fenceCommand, agentToo) }

func fenceCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fence",
		Short:   "Wrap untrusted text from stdin in a delimiter that it cannot close",
		Example: `  git diff main...HEAD | lena-exec fence --label diff`,
	}
	label := cmd.Flags().String("label", "text", "`TEXT` that tells the model what is inside")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return errors.New("fence reads stdin: use `lena-exec fence --label NAME < FILE`")
		}
		return fence.Copy(os.Stdout, *label, os.Stdin)
	}
	return cmd
}
