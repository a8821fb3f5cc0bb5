package wrapper

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"time"

	"lena-exec/parse"
)

// Note is what a client tells its hook about a command, and not its shell. The
// hook leaves it in the state directory, and the command takes it from there.
// It is only ever logged, so a note that is lost costs no more than that.
type Note struct {
	RunID  string // the client's conversation
	Reason string // the model's description of the command
}

// noteLifetime leaves a person time to answer the client's prompt.
const noteLifetime = time.Hour

// Leave keeps the note for the next run of command in workspace.
func (n Note) Leave(stateDir, workspace, command string) error {
	path := notePath(stateDir, workspace, command)
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Commands that a person turned down never take theirs.
	others, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > noteLifetime {
			_ = os.Remove(filepath.Join(dir, other.Name())) // another hook may have been quicker
		}
	}
	return os.WriteFile(path, []byte(n.RunID+"\x00"+n.Reason), 0o600)
}

// TakeNote removes and returns the note for a script, wrapped or not.
func TakeNote(stateDir, workspace, script string) Note {
	if wrapped, ok := parse.Unwrap(script); ok {
		script = wrapped.Command
	}
	path := notePath(stateDir, workspace, script)
	data, err := os.ReadFile(path)
	if err != nil {
		return Note{}
	}
	_ = os.Remove(path) // the same command, run twice at once, shares one note
	runID, reason, _ := strings.Cut(string(data), "\x00")
	return Note{RunID: runID, Reason: reason}
}

func notePath(stateDir, workspace, command string) string {
	sum := sha256.Sum256([]byte(workspace + "\x00" + strings.TrimSpace(command)))
	return filepath.Join(stateDir, "notes", hex.EncodeToString(sum[:16]))
}
