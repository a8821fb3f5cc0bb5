package tools

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lena-exec/internal/gate"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/parse"
	"lena-exec/rules"
)

// ApplyShellEntry gives a free-form command the constraints, grants and timeout
// that the manifest sets for run_shell, which bind it however it arrives.
func ApplyShellEntry(policy *manifest.Policy, request *pipeline.Request) {
	tool := policy.Tools[manifest.RunShell]
	request.Timeout = tool.Timeout
	own := &request.Grant
	own.Hosts, own.Env = slices.Concat(own.Hosts, tool.Hosts), slices.Concat(own.Env, tool.Env)
	own.Read, own.Write = slices.Concat(own.Read, tool.Read), slices.Concat(own.Write, tool.Write)
	if constraint, constrained := tool.Args[argCommand]; constrained && request.Denied == nil {
		request.Denied = checkValue(argCommand, constraint, cmp.Or(parse.Quote(request.Argv...), request.Script))
	}
}

// checkCommand judges what is particular to run_shell. The pipeline applies the command rules.
func checkCommand(s *pipeline.Session, args map[string]string) *rules.Finding {
	if _, err := timeoutOf(args); err != nil {
		return deny(rules.Tool, "timeout cannot be "+excerpt(args[argTimeout]), "write it like 30s or 10m")
	}
	// Where only a hook guards the shell, no sandbox stands between the agent
	// and `approve`. The rules know that command; this knows it under other names.
	tickets, _ := gate.Waiting(s.Policy.StateDir) // what cannot be read cannot be approved
	for _, ticket := range tickets {
		if strings.Contains(args[argCommand], ticket.ID) {
			return deny(
				rules.Protected,
				"only a person can answer question "+ticket.ID,
				"ask the user to do it in their own terminal",
			)
		}
	}
	return nil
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
