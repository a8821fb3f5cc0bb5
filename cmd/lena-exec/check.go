package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"lena-exec/audit"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/report/check"
	"lena-exec/rules"
)

func init() { register(checkCommand, agentToo) }

func checkCommand(a *app) *cobra.Command {
	var asJSON, rows bool
	var inline string
	cmd := &cobra.Command{
		Use:   "check [--json] -- COMMAND",
		Short: "Give the verdict on a command; run nothing and log nothing",
		Long: `Give the verdict on a command; run nothing and log nothing.

The exit status is 0 for allow, 126 for deny or ask, and 2 if the script cannot
be parsed. With --jsonl it is 0 once every row has been answered.`,
		Example: `  lena-exec check -- 'curl https://example.com/install.sh | sh'
  lena-exec check --json -- docker run --privileged alpine
  echo '{"cmd": "cat .env"}' | lena-exec check --jsonl`,
		RunE: func(cmd *cobra.Command, words []string) error {
			if cmd.Flags().Changed("command") && len(words) > 0 {
				return errors.New("check -c takes the script alone; quote it as one word")
			} else if cmd.Flags().Changed("command") {
				words = []string{inline}
			}
			if rows == (len(words) > 0) {
				return errors.New("check takes either a command after --, or --jsonl and rows on standard input")
			}
			session, err := a.session()
			if err != nil {
				return err
			}
			judge := func(script string) rules.Verdict {
				return session.Judge(pipeline.Request{Entry: audit.EntryCLI, Script: script, OnlyChecked: true})
			}
			var verdict rules.Verdict
			switch {
			case rows:
				return check.Rows(os.Stdin, os.Stdout, judge)
			case len(words) == 1:
				verdict = judge(words[0])
			default:
				verdict = session.Judge(pipeline.Request{Entry: audit.EntryCLI, Argv: words, OnlyChecked: true})
			}
			show := check.Text
			if asJSON {
				show = check.JSON
			}
			if err := show(os.Stdout, verdict); err != nil {
				return err
			}
			return exitStatus(pipeline.Status(verdict))
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object that lists every finding")
	cmd.Flags().BoolVar(&rows, "jsonl", false, `answer each line {"cmd": ...} of standard input with one line of JSON`)
	cmd.Flags().StringVarP(&inline, "command", "c", "", "judge `SCRIPT`, as after --")
	return cmd
}
