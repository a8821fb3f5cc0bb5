// Package wrapper lets a command run as an agent client sends it: with the few
// files that the client's wrapper script needs, and with what the client told
// the hook about it.
package wrapper

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"lena-exec/internal/host/environ"
	"lena-exec/internal/manifest"
	"lena-exec/parse"
)

// Grant returns the files that script needs because it is a client's
// wrapper. The model can forge a wrapper, so each path must have the name and
// the place that the client gives it. env must be the client's, never that of
// a nested call.
func Grant(script string, env []string, home string) manifest.Grant {
	wrapped, ok := parse.Unwrap(script)
	if !ok {
		return manifest.Grant{}
	}
	// Literal, since a command may put a symlink at a name that it was granted.
	grant := manifest.Grant{Literal: true}
	snapshots := filepath.Join(ClaudeHome(env, home), "shell-snapshots")
	if path, ok := placed(wrapped.Snapshot, "snapshot-*.sh", snapshots); ok {
		grant.Read = append(grant.Read, path)
		// The snapshot redefines grep, find and rg to run the client's own program.
		if program, err := filepath.EvalSymlinks(environ.Get(env, "CLAUDE_CODE_EXECPATH")); err == nil && isProgram(program) {
			grant.Read = append(grant.Read, program)
		}
	}
	temps := TempDirs(env)
	if path, ok := placed(wrapped.CwdFile, "claude-*-cwd", temps...); ok && isFree(path) {
		grant.Write = append(grant.Write, path)
	}
	if dir, ok := placed(filepath.Dir(wrapped.PidFile), "gemini-shell-*", temps...); ok {
		if path := filepath.Join(dir, "bgpids.tmp"); isFree(path) {
			grant.Write = append(grant.Write, path)
		}
	}
	return grant
}

// placed reports whether a path has a name that fits pattern and lies directly
// in one of dirs, and spells it with that directory's real path.
func placed(untrustedPath, pattern string, dirs ...string) (string, bool) {
	dir, name := filepath.Split(untrustedPath)
	if fits, _ := filepath.Match(pattern, name); !fits || !filepath.IsAbs(dir) {
		return "", false
	}
	dir, err := filepath.EvalSymlinks(dir)
	return filepath.Join(dir, name), err == nil && slices.ContainsFunc(dirs, func(expected string) bool {
		expected, err := filepath.EvalSymlinks(expected)
		return err == nil && expected == dir
	})
}

// isFree keeps a forged wrapper from the file of another conversation.
func isFree(path string) bool {
	_, err := os.Lstat(path)
	return os.IsNotExist(err)
}

func isProgram(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// PrefixVariable names the program that Claude Code hands each shell command to.
const PrefixVariable = "CLAUDE_CODE_SHELL_PREFIX"

// ClaudeHome is the directory of Claude Code's settings and transcripts.
func ClaudeHome(env []string, home string) string {
	return cmp.Or(environ.Get(env, "CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
}

// TempDirs lists the directories in which a client may keep temp files.
func TempDirs(env []string) []string {
	dirs := []string{environ.Get(env, "CLAUDE_CODE_TMPDIR"), environ.Get(env, "TMPDIR"), "/tmp"}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}
