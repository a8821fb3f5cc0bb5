package pipeline

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline/shellargs"
	"lena-exec/parse"
	"lena-exec/workspace"
)

// ShellRequest turns a call in bash's style into a request, reading its script
// so that it can be judged first.
func (s *Session) ShellRequest(shell shellargs.Invocation, stdio [3]*os.File) (Request, error) {
	request := Request{Entry: audit.EntryCLI, Shell: &shell, Stdio: stdio}
	var text []byte
	var err error
	switch shell.Source {
	case shellargs.Inline:
		text = []byte(shell.Operand)
	case shellargs.Stdin:
		text, err = io.ReadAll(io.LimitReader(stdio[0], parse.MaxSize+1)) // the rules refuse more
	case shellargs.File:
		text, err = s.readScript(from(s.Cwd, shell.Operand), &request)
	}
	if denial, denied := errors.AsType[*workspace.Denial](err); denied {
		request.scriptDenial, err = denial, nil
	}
	request.Script = string(text)
	return request, err
}

// readScript also serves a script outside the workspace, where a CI runner
// keeps them, if the operator's side named it and it could be no secret.
func (s *Session) readScript(path string, request *Request) ([]byte, error) {
	text, err := s.Paths.ReadFile(workspace.Process, path, parse.MaxSize)
	denial, denied := errors.AsType[*workspace.Denial](err)
	if !denied || denial.Rule != workspace.RuleWithin || s.Nested || !isPlainPlace(denial.Path) {
		return text, err
	}
	wider, err := s.Policy.With(manifest.Grant{Read: []string{filepath.Dir(denial.Path)}, Literal: true})
	if err != nil {
		return nil, err
	}
	text, err = workspace.New(wider.Paths).ReadFile(workspace.Process, denial.Path, parse.MaxSize)
	if err == nil {
		request.scriptGrant = manifest.Grant{Read: []string{denial.Path}, Literal: true}
	}
	return text, err
}

// isPlainPlace leaves out hidden files and the system's own directories, where credentials tend to be.
func isPlainPlace(path string) bool {
	top, _, _ := strings.Cut(path[1:], "/")
	return !strings.Contains(path, "/.") && !slices.Contains([]string{"etc", "proc", "run", "dev", "sys"}, top)
}

// IsNotFound reports whether an error from ShellRequest means that there is no such script.
func IsNotFound(err error) bool { return errors.Is(err, fs.ErrNotExist) }
