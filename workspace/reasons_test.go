package workspace

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// These tests cover what needs a layout or a policy of its own, and so does not fit the table of TestDecide.

func (m *machine) expectAccess(access Access, name, why string) {
	m.t.Helper()
	m.expect(name, New(m.spec).Check(Process, access, m.path(name)), why)
}

func TestReasonForACommittedFile(t *testing.T) {
	m := newMachine(t)
	m.spec.Read.Deny = []string{"customers"}
	m.write("work/.npmrc", "text")
	for name, why := range map[string]string{
		"work/gone.go":        allowed,
		"work/customers/gone": "is a secret file",
		"work/.npmrc":         allowed,
		"work/gone/.npmrc":    "may have been a secret file",
		cache + ".npmrc":      allowed,
	} {
		m.expect(name, New(m.spec).CommittedDenial(m.path(name)), why)
	}
}

func TestReasonForALink(t *testing.T) {
	m := newMachine(t)
	m.write("work/app/values", "text")
	m.symlink("values", "work/app/.env")
	m.symlink("values", "work/app/plain")
	m.symlink("loop", "work/loop")
	m.expectAccess(Read, "work/app/plain", allowed)
	m.expectAccess(Read, "work/app/.env", "is a secret file")
	m.expectAccess(Read, "work/loop", "cannot be resolved: "+unix.ELOOP.Error())
}

func TestReasonForGitsFiles(t *testing.T) {
	m := newMachine(t)
	m.write("work/.git", "gitdir: elsewhere")
	m.write("work/sub/.git", "gitdir: elsewhere")
	m.expectAccess(Remove, "work/.git", "is the workspace's repository")
	m.expectAccess(Remove, "work/sub/.git", allowed)

	m.write("work/small/.git/config", plainConfig)
	m.write("work/large/.git/config", plainConfig+strings.Repeat("\n", MaxGitFile))
	m.expectAccess(Read, "work/small/.git/config", allowed)
	m.expectAccess(Read, "work/large/.git/config", "may hold a credential")
}

func TestReasonInTheCommandsCache(t *testing.T) {
	m := newMachine(t)
	m.mkdir(cache + "folder")
	m.expectAccess(Remove, cache+"folder", allowed)
	m.expectAccess(Remove, "home/state/cache", "is one of the sandbox's own roots")
	m.expectAccess(Write, cache+".mcp.json", allowed)
}

func TestReasonForGlobsThatDenyWriting(t *testing.T) {
	m := newMachine(t)
	m.spec.Write.Deny = []string{"*.frozen", "locked/**"}
	m.write("work/file.frozen", "text")
	m.mkdir("work/folder.frozen", "work/locked/folder")
	m.expectAccess(Write, "work/file.frozen", "may not be changed")
	m.expectAccess(Alter, "work/folder.frozen", allowed)
	m.expectAccess(Remove, "work/locked/folder", "may not be changed")
}

func TestReasonInANarrowedWorkspaceAmongSystemFiles(t *testing.T) {
	m := newMachine(t)
	m.spec.System = []string{m.top}
	m.spec.Read.Within = []string{m.path("work/src")}
	m.write("work/src/a", "text")
	m.write("work/b", "text")
	m.expectAccess(Read, "work/src/a", allowed)
	m.expectAccess(Read, "work/b", "is outside the workspace")
}

func TestReasonForAFileOfProc(t *testing.T) {
	m := newMachine(t)
	policy, e := New(m.spec), m.locate("/proc/cpuinfo")
	m.expect("as it is", policy.Decide(Process, Read, e), allowed)

	ownersOnly := *e
	ownersOnly.Stat.Mode &^= unix.S_IROTH
	m.expect("if only root could read it", policy.Decide(Process, Read, &ownersOnly), "is outside the workspace")

	mounted := *e
	mounted.Path = m.path("work/proc/cpuinfo")
	m.expect("in a second mount", policy.Decide(Process, Read, &mounted), "is outside the workspace")
}

func TestReasonForALinkOfAProcess(t *testing.T) {
	m := newMachine(t)
	process := "/proc/" + strconv.Itoa(os.Getpid()) // a stranger too, when a path is checked by name
	m.expectAccess(Read, process+"/status", allowed)
	m.expectAccess(Read, process+"/cwd", "belongs to another process")
}
