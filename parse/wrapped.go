// Package parse turns shell text into the commands that it runs and the flows between them.
package parse

// Wrapped is what an agent client's wrapper script holds. The text may be
// forged, so the paths are claims that the caller must check.
type Wrapped struct {
	Client   string // "claude" or "gemini"
	Command  string // the model's own command
	Snapshot string // the file that the wrapper sources, if any
	CwdFile  string // the file to which it writes the last working directory, if any
	PidFile  string // the file to which it writes the pids of background jobs, if any
}

// Unwrap recognises a client's wrapper around the model's command.
func Unwrap(script string) (Wrapped, bool) { return Wrapped{}, false }
