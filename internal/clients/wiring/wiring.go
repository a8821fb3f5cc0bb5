// Package wiring connects an agent client to lena-exec, and disconnects it.
//
// The client's settings name one launcher, a short script in the state
// directory that holds the flags of each workspace that has been wired. So the
// settings stay the same from one workspace to the next, and no command can
// change what they lead to.
package wiring

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"lena-exec/internal/clients/hook"
	"lena-exec/internal/host/environ"
	"lena-exec/parse"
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
	// First, so that no setting ever names a launcher that is not there.
	if err := j.own(j.launcher(), 0o700, j.launcherScript()); err != nil {
		return nil, err
	}
	if err := j.editClient(); err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(j.record, "", "  ")
	if err != nil {
		return nil, err
	}
	j.Launch = fmt.Sprintf("cd %[1]s && LENA_WORKSPACE=%[1]s %s", parse.Quote(project.Workspace), j.launch(project))
	return &j.Plan, j.own(j.recordPath(), 0o600, string(data)+"\n")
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
	if err := j.own(j.launcher(), 0, ""); err != nil {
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
	case hook.Gemini:
		return j.editGemini()
	default:
		return j.editOpenCode()
	}
}

// launch starts the client so that it loads no configuration of the project's,
// which could otherwise switch the wiring off.
func (j *job) launch(project Project) string {
	switch j.Client {
	case hook.Claude:
		return parse.Quote("claude", "--setting-sources", "user", "--settings", j.claudeSettings())
	case hook.Codex:
		return j.codexLaunch(project)
	case hook.Gemini:
		return j.geminiLaunch()
	default:
		return "OPENCODE_DISABLE_PROJECT_CONFIG=1 opencode"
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
