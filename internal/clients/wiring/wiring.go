// Package wiring connects an agent client to lena-exec, and disconnects it.
//
// The client's settings name one launcher, a short script in the state
// directory that holds the flags of each workspace that has been wired. So the
// settings stay the same from one workspace to the next, and no command can
// change what they lead to.
package wiring

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"lena-exec/internal/clients/hook"
	"lena-exec/internal/host/environ"
	"lena-exec/parse"
	"lena-exec/workspace"
)

// Account is the user whose client is wired.
type Account struct {
	Client  hook.Client
	Home    string
	Env     []string
	Program string // lena-exec
}

// Project is one workspace, with the flags that apply there.
type Project struct {
	Workspace string   `json:"workspace"`
	Flags     []string `json:"flags"`
	// Dirs are where lena-exec itself writes: its state, log and caches.
	Dirs []string `json:"-"`
}

// record is what a later run must know of the earlier ones.
type record struct {
	Projects []Project `json:"pins"` // the latest last
	// Prefix is the CLAUDE_CODE_SHELL_PREFIX that ours replaced.
	Prefix string `json:"replaced_prefix,omitempty"`
	// Created lists the settings files that did not exist.
	Created []string `json:"created,omitempty"`
}

// job builds the plan for one client.
type job struct {
	Account
	Plan
	record record
	undo   bool
	codex  codexConfig
	// codexKey is Codex's name for our entry in its hooks.json.
	codexKey string
}

// Install plans to wire the client, for project's workspace and all earlier ones.
func Install(account Account, project Project) (*Plan, error) {
	j, err := newJob(account)
	if err != nil {
		return nil, err
	}
	isSame := func(earlier Project) bool { return earlier.Workspace == project.Workspace }
	j.record.Projects = append(slices.DeleteFunc(j.record.Projects, isSame), project)
	j.Launch = fmt.Sprintf("cd %s && %s", parse.Quote(project.Workspace), j.startCommand())
	return &j.Plan, j.wire()
}

// startCommand names lena-exec by its whole path unless PATH leads to this one.
func (j *job) startCommand() string {
	program := j.Program
	if found, err := exec.LookPath("lena-exec"); err == nil && workspace.RealPath(found) == program {
		program = "lena-exec"
	}
	return parse.Quote(program, "start", string(j.Client))
}

// wire plans the wiring for the recorded workspaces.
func (j *job) wire() error {
	// First, so that no setting ever names a launcher that is not there.
	if err := j.own(j.launcher(), 0o700, j.launcherScript()); err != nil {
		return err
	}
	if err := j.editClient(); err != nil {
		return err
	}
	data, err := json.MarshalIndent(j.record, "", "  ")
	if err != nil {
		return err
	}
	return j.own(j.recordPath(), 0o600, string(data)+"\n")
}

// Remove plans to undo every Install for the client.
func Remove(account Account) (*Plan, error) {
	j, err := newJob(account)
	if err != nil {
		return nil, err
	}
	j.undo = true
	if err := j.editClient(); err != nil {
		return nil, err
	}
	if err := errors.Join(j.removeHanded(), j.own(j.launcher(), 0, "")); err != nil {
		return nil, err
	}
	return &j.Plan, j.own(j.recordPath(), 0, "")
}

func newJob(account Account) (*job, error) {
	j := &job{Account: account}
	saved, err := load(j.recordPath())
	if err == nil && saved.before != nil {
		err = json.Unmarshal(saved.before, &j.record)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; delete it and run init again", j.recordPath(), err)
	}
	return j, nil
}

func (j *job) editClient() error {
	switch j.Client {
	case hook.Claude:
		return j.editClaude()
	case hook.Codex:
		return j.editCodex()
	case hook.Copilot:
		return j.editCopilot()
	case hook.Gemini:
		return j.editGemini()
	default:
		return j.editOpenCode()
	}
}

func (j *job) dir() string {
	return filepath.Join(j.dirFrom("XDG_STATE_HOME", ".local/state"), "lena-exec", "clients", string(j.Client))
}

func (j *job) recordPath() string { return filepath.Join(j.dir(), "wiring.json") }

// dirFrom returns the directory that a variable names, or else one in the home directory.
func (j *job) dirFrom(variable, inHome string) string {
	if dir := environ.Get(j.Env, variable); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(j.Home, inHome)
}
