//go:build clients

package clients

import (
	"strings"
	"testing"
)

func TestReleasedLaunchCommandsStillGuard(t *testing.T) {
	with(t, []client{claude(), codex(), gemini(), openCode()}, func(s *session) {
		c := s.client
		s.Upgrade()
		// The driver's own settings go back in, ahead of the wiring.
		for name, own := range c.settings {
			wiring := s.Read(s.Home + "/" + name)
			if strings.HasSuffix(name, ".json") {
				own, wiring = strings.TrimSuffix(own, "}")+",", strings.TrimPrefix(wiring, "{")
			}
			s.Write(s.Home+"/"+name, own+wiring)
		}
		s.expect(strings.TrimSpace(s.Read(s.Home+"/launch-"+c.name)),
			step{c.shell("cat src/notes.txt"), "plain-text"}, step{c.shell(hidden), denied}, step{c.read(s.Path(secretFile)), denied})
	})
}
