package hook

import (
	"os"
	"slices"
	"strings"

	"lena-exec/internal/host/environ"
	"lena-exec/internal/sandbox/proc"
)

// clientAsks reports whether the client would put an "ask" to a person, or
// refuse if there is none. Codex would run the call.
func (j judge) clientAsks() bool {
	// From inside a sandbox the agent could pose as the client.
	if j.Session.Nested {
		return false
	}
	return j.client == Claude || (j.client == Gemini && geminiIsInteractive(j.Session.Env))
}

// geminiIsInteractive repeats Gemini's own test, of which it tells a hook
// nothing. Headless, it waits for an answer that cannot come.
func geminiIsInteractive(env []string) bool {
	if environ.Get(env, "CI") == "true" || environ.Get(env, "GITHUB_ACTIONS") == "true" {
		return false
	}
	pid := os.Getppid()
	for slices.Contains([]string{"sh", "bash", "dash"}, strings.TrimSpace(proc.Read(pid, "comm"))) {
		parent, _ := proc.Field(proc.Read(pid, "status"), "PPid", 10)
		pid = int(parent) // 0 is no process, and ends the loop
	}
	for _, fd := range []string{"0", "1"} {
		file := proc.Link(pid, "fd/"+fd)
		if !strings.HasPrefix(file, "/dev/pts/") && !strings.HasPrefix(file, "/dev/tty") {
			return false
		}
	}
	return !slices.ContainsFunc(strings.Split(proc.Read(pid, "cmdline"), "\x00"), func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return flag == "-p" || flag == "--prompt"
	})
}
