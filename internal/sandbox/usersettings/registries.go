package usersettings

import (
	"slices"
	"strings"

	"lena-exec/internal/host/settings"
)

// noteInstaller remembers if a program that starts is a package manager.
func (s *Server) noteInstaller(program string) {
	switch strings.TrimRight(program, "0123456789.") {
	case "npm", "npx", "pnpm", "yarn", "bun", "deno", "pip", "pipx", "uv", "uvx", "poetry", "pdm", "conda", "go",
		"cargo", "mvn", "mvnw", "gradle", "gradlew", "gem", "bundle", "composer", "dotnet":
		s.installs.Store(true)
	}
}

// MayBeRegistry guesses whether a refused HOST[:PORT] is a package registry, for the hint.
func (s *Server) MayBeRegistry(entry string) bool {
	isIt := func(r settings.Registry) bool { return strings.HasPrefix(settings.Host(r.URL)+":", entry+":") }
	s.readSources.Do(func() { s.sources = settings.User{Env: s.hostEnv}.Sources(s.spec.Files) })
	return s.spec.RunsPip || s.installs.Load() || slices.ContainsFunc(s.sources, isIt)
}
