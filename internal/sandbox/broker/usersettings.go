package broker

import (
	"path"
	"slices"
	"strings"

	"lena-exec/internal/host/settings"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/workspace"
)

func (r *request) arguments() []string {
	return strings.Split(strings.TrimSuffix(proc.Read(r.TID, "cmdline"), "\x00"), "\x00")
}

// userSettings is one of the user's files for a package manager, a version manager or ssh.
func userSettings(r *request, e *workspace.Entry, denial *workspace.Denial) ([]byte, bool) {
	if r.broker.Paths.IsManifestsGlob(denial) {
		return nil, false
	}
	content, found := r.broker.User.StandIn(e.Path)
	if found && slices.Contains(r.broker.Terminate.Bundles, e.Path) {
		if extended, added := r.broker.withRoots(e.Path, content); added {
			return extended, true
		}
	}
	return content, found
}

// publicHalf is for ssh, which opens a private key to learn which of the agent's keys is meant.
func publicHalf(r *request, e *workspace.Entry, _ *workspace.Denial) ([]byte, bool) {
	user := r.broker.User
	if !user.HasAgent() || !strings.HasPrefix(r.program(), "ssh") {
		return nil, false
	}
	return user.StandIn(e.Path + ".pub")
}

// withAgentHint keeps the refusal of a private key from suggesting that the key be granted.
func withAgentHint(denial *workspace.Denial) *workspace.Denial {
	if !strings.Contains(denial.Path, "/.ssh/id_") || strings.HasSuffix(denial.Path, ".pub") {
		return denial
	}
	return &workspace.Denial{Rule: denial.Rule, Path: denial.Path, Why: denial.Why, Probe: denial.Probe,
		Hint: "ssh can use it through an agent: ask the operator to list ${SSH_AUTH_SOCK} in network.unix_sockets"}
}

// projectSettings is for the package manager alone, which would go on to its default registry without the file.
func projectSettings(r *request, e *workspace.Entry, denial *workspace.Denial) ([]byte, bool) {
	if !denial.IsSecret() || r.broker.Paths.IsManifestsGlob(denial) {
		return nil, false
	}
	file, isReader := settings.ByName(e.Path, r.arguments())
	if !isReader {
		return nil, false
	}
	text, err := e.Content(settings.MaxSize)
	if err != nil {
		return nil, false
	}
	file.Text = string(text)
	return r.broker.User.StandInFor(file)
}

// committedNeighbour is for a git whose workspace is a subdirectory: it compares the rest of the work tree too.
func committedNeighbour(r *request, e *workspace.Entry, _ *workspace.Denial) ([]byte, bool) {
	if !r.broker.Paths.IsBesideWorkspace(e.Path) || !r.isGit() {
		return nil, false
	}
	return r.broker.Paths.Committed(e)
}

// excludedNames is for searches under a profile that hides .git. Without it they would take in ignored files.
func excludedNames(r *request, e *workspace.Entry, denial *workspace.Denial) ([]byte, bool) {
	if denial.Rule != workspace.RuleDenyGlobs+"**/.git/**" || !strings.HasSuffix(e.Path, "/.git/info/exclude") {
		return nil, false
	}
	if !slices.Contains([]string{"rg", "fd", "fdfind", "ag"}, r.program()) {
		return nil, false
	}
	text, err := e.Content(workspace.MaxGitFile)
	return text, err == nil
}

// noteScript stands in for nothing. If the command fails, its scripts tell which variables it wanted.
func noteScript(r *request, e *workspace.Entry, denial *workspace.Denial) ([]byte, bool) {
	if user := r.broker.User; denial == nil && user.WantsScript(e.Path) {
		user.Reading(e.Path, r.program())
	}
	return nil, false
}

// noteGit lets a later note say which of git's withheld settings bore on the command.
func (r *request) noteGit() {
	if r.broker.Paths.WithheldFromGit().IsEmpty() {
		return
	}
	if argv := r.arguments(); path.Base(argv[0]) == "git" {
		r.broker.User.RunningGit(argv[1:])
	}
}
