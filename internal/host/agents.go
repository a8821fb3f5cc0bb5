package host

import (
	"path/filepath"
	"slices"

	"lena-exec/internal/host/caches"
	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
)

// OpenAgents adds what programs need to use a key agent that is among the granted sockets.
func (m *Machine) OpenAgents(sockets []string, paths *workspace.Spec, env *environ.Spec) {
	if len(sockets) == 0 {
		return
	}
	if agent := m.Getenv("SSH_AUTH_SOCK"); filepath.IsAbs(agent) && slices.Contains(sockets, m.Resolve(agent).Path) {
		env.Allow = append(env.Allow, "SSH_AUTH_SOCK")
	}
	if caches.GnuPGAgent(sockets) == "" {
		return
	}
	for _, file := range caches.PublicKeys(m.Home, m.env) {
		if found := m.Resolve(file); file != "" && found.Exists && plantedLink(found, paths, untrusted(paths)) == "" {
			paths.Toolchains = append(paths.Toolchains, found.Path)
		}
	}
}
