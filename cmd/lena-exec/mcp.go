package main

import (
	"github.com/spf13/cobra"

	"lena-exec/internal/tools/mcpserver"
)

func init() { register(mcpCommand, agentToo) }

func mcpCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve the manifest's tools to an MCP client on stdin and stdout",
		Example: `  lena-exec mcp --manifest reviewer.yaml --run-id review-42
  claude mcp add lena-exec -- lena-exec mcp --workspace "$PWD"`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			session, err := a.session()
			if err != nil {
				return err
			}
			ctx, stop := untilSignalled()
			defer stop()
			return mcpserver.Serve(ctx, session, version)
		},
	}
}
