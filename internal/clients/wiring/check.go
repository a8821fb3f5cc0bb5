package wiring

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"lena-exec/internal/host/environ"
)

// Check tries the client's wiring, and returns the workspaces that it serves: none if it is not wired.
func Check(account Account) (workspaces []string, err error) {
	j, err := newJob(account)
	if err != nil || len(j.record.Projects) == 0 {
		return nil, err
	}
	for _, project := range j.record.Projects {
		workspaces = append(workspaces, project.Workspace)
	}
	if err := j.editClient(); err != nil {
		return workspaces, err
	}
	remedy := "run `lena-exec init " + string(j.Client) + "` again"
	for _, change := range j.Changes {
		// A file of lena-exec's own may differ, if an earlier version wrote it. A start writes claudeSettings.
		isLost := !change.own || !strings.Contains(string(change.before), hookFailed)
		if isLost && change.Path != j.claudeSettings() {
			return workspaces, fmt.Errorf("%s lacks the wiring; %s", change.Path, remedy)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	trial := exec.CommandContext(ctx, j.launcher(), "hook", "--help")
	trial.Env = environ.With(j.Env, "LENA_WORKSPACE=")
	if said, err := trial.CombinedOutput(); err != nil {
		return workspaces, fmt.Errorf("its hook does not start, so every tool call is refused (%s); %s",
			cmp.Or(strings.TrimSpace(string(said)), err.Error()), remedy)
	}
	return workspaces, nil
}
