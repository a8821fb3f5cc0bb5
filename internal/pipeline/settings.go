package pipeline

import (
	"maps"
	"slices"
	"strings"

	"lena-exec/internal/host"
	"lena-exec/internal/host/environ"
	"lena-exec/internal/sandbox/usersettings"
)

// userSettings gathers what the supervisor cannot read for itself, once it is confined.
func (in *invocation) userSettings() usersettings.Spec {
	spec := usersettings.Spec{Files: in.session.settings, RunsPip: strings.Contains(in.commandText(), "-m pip")}
	for _, name := range slices.Sorted(maps.Keys(in.withheld)) {
		if name == "SSH_AUTH_SOCK" || len(environ.Credentials([]string{name + "=" + in.withheld[name]})) > 0 ||
			slices.Contains(in.policy.Env.Reserved, name) {
			spec.Withheld = append(spec.Withheld, name)
		}
	}
	if len(spec.Withheld) > 0 {
		spec.Command = in.commandText()
	}
	if in.session.Nested {
		return spec
	}
	paths, network := &in.policy.Paths, &in.policy.Network
	user := settingsUser(paths, in.session.Env)
	spec.Files = user.Find()
	// The known hosts can be large, and most commands have no use for them.
	hasPeers := len(network.Allow)+len(network.UnixSockets) > 0
	if hasPeers || strings.Contains(in.commandText(), "ssh") {
		spec.Files = append(spec.Files, user.FindSSH()...)
	}
	if !hasPeers {
		return spec
	}
	if home := host.AccountHome(); home != user.Home { // ssh does not go by $HOME
		user.Home = home
		spec.Files = append(spec.Files, user.FindSSH()...)
	}
	return spec
}

func (in *invocation) commandText() string { return in.Script + " " + strings.Join(in.Argv, " ") }
