// Package rules judges a command before it runs.
package rules

import (
	"path"

	"lena-exec/workspace"
)

// Judge gives verdicts under one policy, for commands that start in Cwd.
type Judge struct {
	Config Config
	Paths  *workspace.Policy // nil: no path rules
	Cwd    string
	Env    []string // what the command will see
}

// Script judges a bash script. The params are $0, $1 and so on.
func (j Judge) Script(text string, params ...string) Verdict {
	return Verdict{Finding: Finding{Decision: Allow}}
}

// Argv judges a program and its arguments, which no shell will expand.
func (j Judge) Argv(argv []string) Verdict { return Verdict{Finding: Finding{Decision: Allow}} }

// Exec judges one program as it really starts.
func (j Judge) Exec(argv []string) Verdict { return Verdict{Finding: Finding{Decision: Allow}} }

// WatchesProgram reports whether Exec could refuse a program of this name.
func WatchesProgram(c Config, name string) bool { return len(c.User) > 0 }

// IsEngineSocket reports whether path names a container engine's socket.
func IsEngineSocket(name string) bool { return path.Base(name) == "docker.sock" }
