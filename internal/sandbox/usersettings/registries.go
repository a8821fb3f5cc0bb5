package usersettings

import (
	"path"
	"slices"
	"strings"

	"lena-exec/internal/host/settings"
)

// NoteInstaller remembers if a program that starts is a package manager.
func (s *Server) NoteInstaller(argv []string) {
	const mostWords = 3 // as in python3 -m pip
	for _, word := range argv[:min(len(argv), mostWords)] {
		switch strings.TrimRight(path.Base(word), "0123456789.") {
		case "npm", "npx", "pnpm", "yarn", "bun", "deno", "pip", "pipx", "uv", "uvx", "poetry", "pdm", "conda", "go",
			"cargo", "mvn", "mvnw", "gradle", "gradlew", "gem", "bundle", "composer", "dotnet":
			s.installs.Store(true)
		}
	}
}

// MayBeRegistry guesses whether a refused HOST[:PORT] is a package registry, for the hint.
func (s *Server) MayBeRegistry(entry string) bool {
	isIt := func(r settings.Registry) bool { return strings.HasPrefix(settings.Host(r.URL)+":", entry+":") }
	s.readSources.Do(func() { s.sources = settings.User{Env: s.hostEnv}.Sources(s.spec.Files) })
	return s.installs.Load() || slices.ContainsFunc(s.sources, isIt)
}
