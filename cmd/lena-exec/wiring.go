package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"lena-exec/internal/clients/hook"
	"lena-exec/internal/clients/wiring"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/report/doctor"
	"lena-exec/workspace"
)

// What init, start and doctor share.

func (a *app) account(client hook.Client) (wiring.Account, error) {
	home, homeErr := os.UserHomeDir()
	program, programErr := os.Executable()
	return wiring.Account{Client: client, Home: home, Env: a.env, Program: program}, errors.Join(homeErr, programErr)
}

func (a *app) projectOf(session *pipeline.Session) wiring.Project {
	root, policy := session.Paths.Root(), session.Policy
	return wiring.Project{
		Workspace: root,
		Flags:     append([]string{"--workspace", root}, policyFlags(a.operator, session.Cwd)...),
		Dirs:      []string{policy.StateDir, filepath.Dir(policy.Audit.Path), policy.Paths.Cache},
	}
}

func refuseRewritable(session *pipeline.Session, plan *wiring.Plan) error {
	for _, change := range plan.Changes {
		if session.Paths.Check(workspace.Tool, workspace.Write, change.Path) == nil {
			return fmt.Errorf("the agent could rewrite %s; keep it outside what commands may change", change.Path)
		}
	}
	return nil
}

// checkClients tries the wiring of each client that has any.
func (a *app) checkClients() (checked []doctor.Client) {
	for _, name := range hook.Clients() {
		account, err := a.account(hook.Client(name))
		if err != nil {
			return nil // without a home directory nothing is wired
		}
		if workspaces, err := wiring.Check(account); err != nil || len(workspaces) > 0 {
			checked = append(checked, doctor.Client{Name: name, Workspaces: workspaces, Err: err})
		}
	}
	return checked
}
