package broker

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/relay"
	"lena-exec/workspace"
)

// openHidden answers an open of a file that may not be read.
func (r *request) openHidden(e *workspace.Entry, flags int, denial *workspace.Denial) error {
	if writes(flags) {
		return r.deny("write", denial)
	}
	if content, found := r.standIn(e, denial); found {
		return r.giveContent(e, content, flags)
	}
	if strings.HasPrefix(e.Path, "/proc/") && (denial.Probe || listsProcesses(r.program())) {
		return unix.EACCES // ps tries several for each process, and expects this
	}
	if e.Path == "/etc/shadow" && r.broker.accountReader.Load() == int64(r.TID) {
		denial.Probe = true // Perl's getpwuid tries it after /etc/passwd
	}
	err := r.deny("read", denial)
	if denial.Probe {
		return unix.ENOENT // programs complain of a dotfile that is closed, not of one that is missing
	}
	return err
}

func listsProcesses(program string) bool {
	return program == "ps" || program == "pgrep" || program == "pkill" || program == "top"
}

// standIn returns harmless content to give in place of a hidden file that programs cannot do without.
func (r *request) standIn(e *workspace.Entry, denial *workspace.Denial) ([]byte, bool) {
	paths := r.broker.Paths
	if text, found := paths.UserGitConfig(e.Path); found {
		return []byte(text), true
	}
	if masked, found := workspace.MaskedConfig(e, denial); found {
		return masked, true
	}
	switch {
	case e.Path == "/etc/passwd":
		r.broker.accountReader.Store(int64(r.TID))
		return accounts(e), true
	case strings.HasPrefix(e.Path, "/proc/") && path.Base(e.Path) == "cmdline":
		return nil, true // other programs' arguments can hold credentials; ps then shows their names
	case denial.IsSecret() && r.isGit():
		return paths.Committed(e) // git compares a tracked file whose times have changed
	}
	return r.resolverStandIn(e)
}

// resolverStandIn returns a resolv.conf that sends lookups to the broker. It is
// the one stand-in that is also given for a file that may be read.
func (r *request) resolverStandIn(e *workspace.Entry) ([]byte, bool) {
	if todo, isTodo := workspace.RebaseTodo(e); isTodo {
		return todo, true
	}
	return relay.ResolvConf(e.Path)
}

// isGit reports whether the caller is a git that no command could have written.
func (r *request) isGit() bool {
	program := proc.Link(r.TID, "exe")
	return path.Base(program) == "git" && r.broker.Paths.Check(workspace.Process, workspace.Write, program) != nil
}

// accounts keeps root, nobody and the current user.
func accounts(passwd *workspace.Entry) (kept []byte) {
	const maxSize = 64 << 20
	content, _ := passwd.Content(maxSize)
	for line := range strings.Lines(string(content)) {
		fields := strings.Split(line, ":")
		if len(fields) != 7 {
			continue
		}
		if name, uid := fields[0], fields[2]; name == "root" || name == "nobody" || uid == strconv.Itoa(os.Getuid()) {
			fields[1] = "x" // on old systems, the password's hash
			kept = append(kept, strings.Join(fields, ":")...)
		}
	}
	return kept
}

// giveContent answers an open of e with a file in memory.
func (r *request) giveContent(e *workspace.Entry, content []byte, flags int) error {
	fd, err := proc.MemoryFile(content)
	if err == nil {
		_ = unix.Fchmod(fd, e.Stat.Mode&0o777) // git config gives the new file the mode of the one it read
	}
	return r.give(fd, err, flags)
}
