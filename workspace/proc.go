package workspace

import (
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// processEntry splits /proc/PID/rest.
func processEntry(realPath string) (pid int, rest string, ok bool) {
	below, ok := strings.CutPrefix(realPath, "/proc/")
	if !ok {
		return 0, "", false
	}
	number, rest, _ := strings.Cut(below, "/")
	pid, err := strconv.Atoi(number)
	return pid, rest, err == nil
}

func otherProcess(realPath string) *Denial {
	file := path.Base(realPath)
	return &Denial{Rule: RuleWithin, Path: realPath, Why: "belongs to another process",
		Hint:  "a process's environment, memory and descriptors are its own",
		Probe: file != "environ" && file != "mem"}
}

// decideProc lets a process read facts about the machine, all of itself, and of others what ps shows.
func decideProc(access Access, e *Entry) *Denial {
	pid, rest, isProcess := processEntry(e.Path)
	if access != Read {
		denial := outside(e.Path)
		denial.Probe = isProcess && path.Base(rest) != "mem"
		return denial
	}
	if !isProcess {
		// The kernel's command line can carry provisioning secrets, and keys lists the account's keyrings.
		if e.Path == "/proc/cmdline" || e.Path == "/proc/keys" || !isPublic(e) {
			denial := outside(e.Path)
			denial.Probe = true
			return denial
		}
		return nil
	}
	file, relation := path.Base(rest), e.caller.Relation(pid)
	switch {
	case relation == Self:
		return nil
	case relation == Sibling && file != "environ" && file != "mem":
		return nil
	case relation == Stranger && shownByPs(file):
		return nil
	}
	return otherProcess(e.Path)
}

func shownByPs(file string) bool {
	switch file {
	case ".", "stat", "statm", "status", "comm", "cgroup", "wchan", "limits", "children",
		"mountinfo", "mounts", "loginuid", "oom_score", "oom_score_adj":
		return true
	}
	return false
}

// isStrayProc finds a second mount of /proc, where "self" would be the broker.
func isStrayProc(e *Entry) bool {
	var fs unix.Statfs_t
	return e.Type() == unix.S_IFREG && e.Stat.Size == 0 && unix.Fstatfs(e.FD, &fs) == nil &&
		fs.Type == unix.PROC_SUPER_MAGIC
}

// isPublic reports whether every account may read the file.
func isPublic(e *Entry) bool { return !e.Exists() || e.Stat.Mode&unix.S_IROTH != 0 }
