package wiring

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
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
		if j.isLoss(change) {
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

// isLoss tells wiring that is gone from wiring that an earlier version spelled in another way.
func (j *job) isLoss(change Change) bool {
	if change.Path == workspace.RealPath(j.claudeSettings()) {
		return false // a start writes it
	}
	launcher := []byte("/clients/" + string(j.Client) + "/")
	isCodexTrust := filepath.Ext(change.Path) == ".toml"
	return isCodexTrust || bytes.Count(change.before, launcher) < bytes.Count(change.after, launcher)
}
