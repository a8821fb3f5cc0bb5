package main

import (
	"errors"
	"time"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/sandbox"
)

// sessionAnywhere is for a subcommand about all workspaces, which also works in the home directory.
func (a *app) sessionAnywhere() (*pipeline.Session, error) {
	if _, _, err := manifest.GrantStore(a.operator.Options); err != nil && a.operator.Workspace == "" {
		a.operator.Workspace = "/"
	}
	return a.session()
}

// logChore does a piece of housekeeping between a start and an end record, and not at all without the former.
func logChore(session *pipeline.Session, tool string, args map[string]string, work func() error) error {
	subject := sandbox.Subject{
		RunID: audit.NewID(), ID: audit.NewID(), Entry: audit.EntryCLI, Workspace: session.Paths.Root(),
		Tool: tool, Args: args,
	}
	start, began := subject.Record(audit.EventStart), time.Now()
	start.Decision = "allow"
	log, err := session.Log()
	if err == nil {
		err = log.Append(start)
	}
	if err != nil {
		return err
	}
	var result audit.Result
	if err = work(); err != nil {
		result.ExitCode, result.Error = sandbox.StatusFailed, err.Error()
	}
	result.Duration = audit.Duration(time.Since(began))
	return errors.Join(err, log.Append(subject.End(&result)), log.Sync())
}
