package host

import (
	"path/filepath"
	"strings"

	"lena-exec/workspace"
	"lena-exec/workspace/lists"
)

// UnaskedPrograms is a glob for the programs that an agent client, its hooks or
// a shell's prompt look up on PATH and start by themselves, outside the sandbox.
const UnaskedPrograms = "{git,gh,ssh,sh,bash,zsh,env,rg,grep,ps,pgrep,which,uname,node,lena-exec}"

// ProgramDirsInWorkspace lists the directories of PATH in which a command could
// plant one, such as an activated .venv/bin. Each is relative to the workspace,
// and ends in a slash unless it is empty.
func (m *Machine) ProgramDirsInWorkspace() (dirs []string) {
	for _, dir := range filepath.SplitList(m.Getenv("PATH")) {
		if workspace.Within(dir, "/usr") && !workspace.Within(m.Root, "/usr") {
			continue // most of PATH, which needs no look at the disk
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(m.Root, dir) // where a client is started
		}
		for _, dir := range []string{filepath.Clean(dir), m.Resolve(dir).Path} {
			if workspace.Within(dir, m.Root) {
				dirs = lists.AppendNew(dirs, strings.TrimPrefix(dir[len(m.Root):]+"/", "/"))
			}
		}
	}
	return dirs
}
