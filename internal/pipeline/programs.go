package pipeline

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/internal/host/environ"
	"lena-exec/internal/pipeline/shellargs"
	"lena-exec/internal/sandbox"
)

// maxArgument is the kernel's limit on one argument. A longer script goes through descriptor 3.
const maxArgument = 128<<10 - 1

const readLongScript = `IFS= read -r -d '' -u 3 __lena_script; exec 3<&-; eval "unset __lena_script; $__lena_script"`

// choosePrograms says what the supervisor executes. A non-nil lone is the one
// program that the script consists of.
func (in *invocation) choosePrograms(job *sandbox.Job, lone []string) error {
	if len(in.Argv) > 0 {
		path := in.lookPath(in.Argv[0])
		job.Programs = []sandbox.Program{{Path: path, Argv: in.Argv, Env: in.env}}
		if sh, err := RealShell("sh", nil); err == nil { // as execvp does for a script without #!
			argv := slices.Concat([]string{"sh", path}, in.Argv[1:])
			job.Programs = append(job.Programs, sandbox.Program{Path: sh, Argv: argv, Env: in.env, OnlyIfText: true})
		}
		return nil
	}
	shell := cmp.Or(in.Shell, &shellargs.Invocation{})
	name := cmp.Or(shell.Name, "bash")
	path, err := RealShell(name, in.session.Env)
	if err != nil {
		return err
	}
	argv := append([]string{name}, shell.Options...)
	switch {
	case shell.Source == shellargs.File:
		argv = append(argv, "--", shell.Operand)
	case shell.Source != shellargs.Inline:
		argv, job.Script = append(argv, "-s", "--"), in.Script
	case len(in.Script) > maxArgument:
		argv, job.Script, job.ScriptFD = append(argv, "-c", readLongScript), in.Script, 3
	default:
		argv = append(argv, "-c", "--", in.Script)
		if name == "bash" && len(shell.Options) == 0 {
			job.Programs = in.withoutBash(lone)
		}
	}
	job.Programs = append(job.Programs, sandbox.Program{Path: path, Argv: append(argv, shell.Params...), Env: in.env})
	return nil
}

// withoutBash starts a lone program as bash would, which saves starting bash.
// parse.Literal has seen to it that no variable makes bash do more. If the start fails, bash
// runs after all and says why.
func (in *invocation) withoutBash(argv []string) []sandbox.Program {
	if len(argv) == 0 || environ.Get(in.env, "PATH") == "" {
		return nil
	}
	path := in.lookPath(argv[0])
	if path == "" {
		return nil
	}
	env := environ.With(in.env, "_="+path, "SHLVL="+cmp.Or(environ.Get(in.env, "SHLVL"), "0"))
	return []sandbox.Program{{Path: path, Argv: argv, Env: env}}
}

// lookPath searches the command's PATH. It returns "" for a name that is not there.
func (in *invocation) lookPath(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	for dir := range strings.SplitSeq(cmp.Or(environ.Get(in.env, "PATH"), "/usr/local/bin:/usr/bin:/bin"), ":") {
		path := cmp.Or(dir, ".") + "/" + name
		if _, found := executable(from(in.Cwd, path)); found {
			return path
		}
	}
	return ""
}

// from makes a path absolute. It does not clean it: after a symlink, ".." is not what it seems.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

func executable(path string) (unix.Stat_t, bool) {
	var stat unix.Stat_t
	found := unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Mode&0o111 != 0
	return stat, found
}

// RealShell finds bash or sh, and not a lena-exec that stands in under that name.
func RealShell(name string, env []string) (string, error) {
	self, _ := executable("/proc/self/exe")
	dirs := append([]string{"/bin", "/usr/bin", "/usr/local/bin"}, filepath.SplitList(environ.Get(env, "PATH"))...)
	names := []string{name, name + ".real"}
	if name == "sh" {
		names = append(names, "dash", "bash")
	}
	for _, file := range names {
		for _, dir := range dirs {
			// By size, so that a copy is passed over as well as a link.
			if stat, found := executable(dir + "/" + file); found && filepath.IsAbs(dir) && stat.Size != self.Size {
				return dir + "/" + file, nil
			}
		}
	}
	return "", errors.New("cannot find bash; install it, or name a program and its arguments after --")
}
