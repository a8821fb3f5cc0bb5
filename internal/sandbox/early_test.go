package sandbox

import (
	"strings"
	"testing"
)

func TestWhichCommandLinesStartASupervisorEarly(t *testing.T) {
	for line, want := range map[string]bool{
		"-- ls":                           true,
		"-lc ls":                          true,
		"--profile dev -- ls":             true,
		"--profile=dev -c ls":             true,
		"--entrypoint -- agent":           true,
		"":                                false,
		"-h":                              false,
		"--version":                       false,
		"check -- ls":                     false,
		"--profile dev check -- ls":       false,
		"--profile=dev hook claude -c ls": false,
	} {
		if got := runsCommand(strings.Fields("lena-exec " + line)); got != want {
			t.Errorf("lena-exec %s: got %v", line, got)
		}
	}
}
