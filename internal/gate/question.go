package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lena-exec/audit"
	"lena-exec/parse"
)

// Question is one command that needs a person's yes.
type Question struct {
	Workspace string `json:"workspace"`
	Cwd       string `json:"cwd"`
	Tool      string `json:"tool"`
	Command   string `json:"command"` // the script, a quoted argv, or what Arguments returns
	Rule      string `json:"rule"`

	// The rest says who asks, and is no part of what is approved.
	Entry string `json:"entry"`
	RunID string `json:"run_id,omitempty"`
	PRID  string `json:"pr_id,omitempty"`
	// Log is where the question was logged, and Redacted is Command as it may
	// be logged: whoever answers knows neither the manifest nor its credentials.
	Log      audit.Config `json:"log"`
	Redacted string       `json:"redacted"`
}

// Text puts the question to a person. The agent wrote the command, so all that
// could hide a part of it (escapes, line breaks, direction marks) is spelled out.
func (q Question) Text() string {
	return fmt.Sprintf("tool:      %s\ncommand:   %s\ndirectory: %s\nrule:      %s\n",
		visible(q.Tool), visible(q.Command), visible(q.Cwd), visible(q.Rule))
}

func visible(text string) string {
	quoted := strconv.Quote(text)
	plain := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
	if quoted[1:len(quoted)-1] == plain && !strings.HasPrefix(text, `"`) {
		return text
	}
	return quoted
}

// subject identifies what is approved. It is taken before the question is
// stored, because JSON would fold bytes that are not UTF-8 into one character.
func (q Question) subject() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{q.Workspace, q.Cwd, q.Tool, q.Command, q.Rule}))
	return hex.EncodeToString(sum[:])
}

// Arguments spells a named tool's arguments as `lena-exec call` takes them.
func Arguments(args map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(args)) {
		words = append(words, parse.Quote(name)+"="+parse.Quote(args[name]))
	}
	return strings.Join(words, " ")
}
