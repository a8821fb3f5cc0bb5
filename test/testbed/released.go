package testbed

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

//go:embed testdata/released.txtar
var releasedHome []byte

// Upgrade gives the bed's home what the first release left there, with today's binary in that
// release's place: four clients' wiring, their launch commands (launch-CLIENT), manifest.yaml and a log.
func (b *Bed) Upgrade() {
	b.t.Helper()
	const home = "/home/user"
	b.Install(Binary(b.t), b.Home+"/bin/lena-exec")
	moved := strings.NewReplacer(home+"/app", b.Workspace, home, b.Home, codexTrust(home), codexTrust(b.Home))
	for _, file := range txtar.Parse(releasedHome).Files {
		content := string(file.Data)
		if !strings.Contains(file.Name, "audit.jsonl") { // the log's chain covers its paths
			content = moved.Replace(content)
		}
		b.Write(b.Home+"/"+file.Name, content)
	}
	b.Shell("cd ~/.local/state/lena-exec; chmod -R go= .; chmod +x clients/*/lena-exec clients/gemini/bash")
}

// codexTrust is Codex's digest of the released hook, which holds the home directory's path.
func codexTrust(home string) string {
	command := home + "/.local/state/lena-exec/clients/codex/lena-exec hook codex" +
		" || { echo 'lena-exec: denied: the hook could not run' >&2; exit 2; }"
	const definition = `{"event_name":"pre_tool_use","hooks":[{"async":false,"command":%q,"timeout":600,` +
		`"type":"command"}],"matcher":".*"}`
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, definition, command)))
}
