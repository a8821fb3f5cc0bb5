package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lena-exec/audit"
	"lena-exec/internal/gate/approval"
	"lena-exec/internal/manifest"
	"lena-exec/internal/tools"
)

func init() { register(approveCommand) }

func approveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve [ID]",
		Short: "Let a command that waits for a person run once",
		Long: `Let a command that waits for a person run once, within 15 minutes. The agent
must then send the same command again. Without an ID, list the questions.

On a terminal, approve shows the command and asks first. It never works from
inside a sandbox.`,
		Example: `  lena-exec approve
  lena-exec approve 3f9c2a71b04e
  lena-exec approve --deny 3f9c2a71b04e`,
		Args: cobra.MaximumNArgs(1),
	}
	refuse := cmd.Flags().Bool("deny", false, "answer no")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		stateDir := manifest.StateDir(a.operator.Options)
		tickets, err := approval.Waiting(stateDir)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			listQuestions(tickets)
			return nil
		}
		i := slices.IndexFunc(tickets, func(t approval.Ticket) bool { return t.ID == args[0] })
		if i < 0 {
			return approval.ErrUnknown
		}
		fmt.Print(tickets[i].Text())
		answer := audit.Approved
		if *refuse || (!*yes && !confirmed()) {
			answer = audit.Refused
		}
		log, err := a.logOf(tickets[i])
		if err != nil {
			return err
		}
		if err := errors.Join(tools.Answer(stateDir, log, args[0], answer, "approve"), log.Close()); err != nil {
			return err
		}
		fmt.Println(answer)
		return nil
	}
	return cmd
}

// logOf opens the log that has the question, unless that is another process's descriptor.
func (a *app) logOf(ticket approval.Ticket) (log *audit.Log, err error) {
	config := ticket.Log
	if config.Path == "" || config.IsDescriptor() {
		if config, err = manifest.AuditConfig(a.operator.Options); err != nil {
			return nil, err
		}
	}
	return audit.Open(config, nil)
}

func listQuestions(tickets []approval.Ticket) {
	if len(tickets) == 0 {
		fmt.Println("no question is waiting")
	}
	for _, ticket := range tickets {
		fmt.Printf(
			"id:        %s (expires in %s)\n%s\n",
			ticket.ID,
			time.Until(ticket.Expires).Round(time.Second),
			ticket.Text(),
		)
	}
}

// confirmed asks on a terminal, because the id came from the agent, who may
// have told the person that it stands for something else.
func confirmed() bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return true
	}
	fmt.Print("Run this once? [y/N] ")
	reply, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(reply)))
}
