package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/pipeline"
	"lena-exec/workspace"
)

// ListCommittedSecrets names the secret files in the workspace's index and
// history, if there are any. A command that sets out to read them there can.
func ListCommittedSecrets(out io.Writer, session *pipeline.Session) {
	top := session.Paths.Root()
	if workspace.WorkTree(top) != top || session.Paths.Check(workspace.Process, workspace.Read, top+"/.git/HEAD") != nil {
		return // no repository that commands can read
	}
	history, err := pathsInHistory(session)
	if err != nil {
		_, _ = fmt.Fprintln(out, "Git's history could not be searched for secret files:", audit.Printable(err.Error()))
	}
	secrets := slices.Concat(session.Paths.TrackedSecrets(top), session.Paths.SecretsAmong(top, history))
	if len(secrets) == 0 {
		return
	}
	slices.Sort(secrets)
	_, _ = fmt.Fprintln(out, "These secret files are committed or staged. Everyday git commands hide them, but a\n"+
		"command can still read git's objects. Replace the credentials, and stop tracking the files:")
	for _, name := range slices.Compact(secrets) {
		_, _ = fmt.Fprintln(out, "  "+audit.Printable(name))
	}
}

// pathsInHistory asks git inside the sandbox, since the repository is not trusted.
func pathsInHistory(session *pipeline.Session) ([]string, error) {
	fd, err := unix.MemfdCreate("history", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	output := os.NewFile(uintptr(fd), "history")
	defer output.Close()
	result := session.Run(context.Background(), pipeline.Request{
		Entry:  audit.EntryCLI,
		Reason: "list committed secrets",
		Cwd:    session.Paths.Root(),
		Argv: []string{
			"git", "log", "--all", "--reflog", "--root", "--diff-merges=first-parent", "--no-show-signature",
			"--no-renames", "--diff-filter=A", "--name-only", "--format=", "-z",
		},
		Stdio:          [3]*os.File{nil, output, nil},
		DefaultTimeout: time.Minute,
	})
	listing, err := io.ReadAll(io.NewSectionReader(output, 0, 1<<30))
	if result.Status != 0 {
		err = errors.Join(result.Err, fmt.Errorf("git log ended with status %d", result.Status))
	}
	return strings.Split(string(listing), "\x00"), err
}
