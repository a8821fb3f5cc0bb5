package pipeline

import (
	"strconv"
	"strings"
	"time"

	"lena-exec/internal/gate"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// checkShell judges what is particular to run_shell's arguments. The rules judge the command itself.
func (in *invocation) checkShell(args map[string]string) *rules.Finding {
	if _, err := timeoutOf(args); err != nil {
		return deny(rules.Tool, "timeout cannot be "+Excerpt(args[argTimeout]), "write it like 30s or 10m")
	}
	// Where only a hook guards the shell, no sandbox stands between the agent
	// and `approve`. The rules know that command; this knows it under other names.
	tickets, _ := gate.Waiting(in.policy.StateDir) // what cannot be read cannot be approved
	for _, ticket := range tickets {
		if strings.Contains(args[argCommand], ticket.ID) {
			what := "only a person can answer question " + ticket.ID
			return deny(rules.Protected, what, "ask the user to do it in their own terminal")
		}
	}
	return nil
}

// prepareShell turns a call of run_shell into the command that it stands for.
func (in *invocation) prepareShell() {
	in.Script = in.Args[argCommand]
	if dir, given := in.Args[argCwd]; given {
		in.Cwd = workspace.RealPath(from(in.Cwd, dir))
	}
	wanted, _ := timeoutOf(in.Args) // checkShell has read it
	in.timeout = shorter(in.timeout, wanted)
}

// timeoutOf reads run_shell's timeout. A bare number is seconds.
func timeoutOf(args map[string]string) (time.Duration, error) {
	text := args[argTimeout]
	if text == "" {
		return 0, nil
	}
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	timeout, err := time.ParseDuration(text)
	if err == nil && timeout <= 0 {
		err = strconv.ErrRange
	}
	return timeout, err
}
