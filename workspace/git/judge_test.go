package git

import (
	"path"
	"slices"
	"strings"
	"testing"
)

// configOf turns "section.subsection.key=value" into a file.
func configOf(setting string) (name string, data []byte) {
	name, value, _ := strings.Cut(setting, "=")
	dot := strings.LastIndexByte(name, '.')
	e := Entry{header: name[:dot]}
	e.Section, e.Subsection, _ = strings.Cut(e.header, ".")
	return name, appendQuoted(append(appendHeader(nil, e), name[dot+1:]+"="...), value, escapedBytes)
}

// reach is a command that may use /w but for .env, and the host example.com.
type reach struct{}

func (reach) MayRead(name string) bool {
	return within(path.Clean(name), "/w") && path.Base(name) != ".env"
}
func (r reach) MayWrite(name string) bool              { return r.MayRead(name) }
func (reach) MayContact(host string, port uint16) bool { return host == "example.com" && port == 443 }
func (reach) InWorkspace(string) bool                  { return true }
func (reach) OwnRepository() (string, []byte)          { return "/w/.git", nil }

func judgeSettings(before, after []byte) error {
	return Site{Reach: reach{}, File: "/w/.git/modules/sub/config", Role: Config}.judgeSettings(before, after)
}

func TestActiveKeysCannotBeAddedOrRemoved(t *testing.T) {
	for _, setting := range []string{
		"core.hooksPath=x", "core.fsmonitor=x", "core.sshCommand=x", "core.gitProxy=x", "core.editor=x", "core.pager=x",
		"core.askPass=x", "core.alternateRefsCommand=x", "core.worktree=/", "core.protectNTFS=false", "core.fromTheFuture=x",
		"include.path=x", "includeIf.gitdir:/.path=x", "hook.lint.command=x", "hook.lint.event=pre-commit",
		"credential.helper=x", "credential.https://example.com.helper=x", "sequence.editor=x", "pager.log=x",
		"diff.external=x", "diff.d.command=x", "diff.d.textconv=x", "diff.tool=x", "merge.d.driver=x", "merge.guitool=x",
		"difftool.d.cmd=x", "mergetool.d.path=x", "filter.f.clean=x", "filter.f.smudge=x", "filter.f.process=x",
		"gpg.program=x", "gpg.ssh.program=x", "gpg.ssh.defaultKeyCommand=x", "interactive.diffFilter=x",
		"remote.o.uploadpack=x", "remote.o.receivepack=x", "remote.o.vcs=x", "remote.o.proxy=x",
		"remote.o.url=ext::x", "remote.o.pushurl=helper://x", "remote.o.url=--upload-pack=x", "branch.b.remote=ext::x",
		"submodule.s.update=!x", "submodule.s.url=ext::x", "protocol.allow=always", "protocol.ext.allow=user",
		"url.https://example.com/.insteadOf=x", "http.proxy=x", "http.https://example.com.sslVerify=false", "http.cookieFile=x",
		"uploadpack.packObjectsHook=x", "gc.recentObjectsHook=x", "gc.repackFilterTo=x", "init.templateDir=x",
		"trailer.t.cmd=x", "trailer.t.command=x", "tar.tgz.command=x", "imap.tunnel=x", "sendemail.smtpServer=/x",
		"sendemail.work.toCmd=x", "browser.b.cmd=x", "man.m.path=x", "help.browser=x", "instaweb.httpd=x", "guitool.g.cmd=x",
		"lfs.customtransfer.t.path=x", "lfs.extension.e.clean=x", "trace2.eventTarget=/x", "format.outputDirectory=/x",
		"commit.template=~/.netrc", "commit.template=../x", "extensions.refStorage=files:///x", "pull.twohead=/../x",
		"branch.b.mergeOptions=-s x", "addon.onSaveCommand=x",
		"core.pager=./cat", "core.pager=cat x", "core.pager=less -Fox", "core.pager=less -FkR", "core.pager=less +!x",
		"core.pager=less -R;x", "core.pager=on", "pager.log=less x",
		"alias.a=!x", "alias.a= !x", "alias.a.command=!x", "alias.a=-c core.pager=x log", "alias.a=--exec-path=. log",
		"alias.a=-p -c a.b=c log", "alias.a=config core.pager x", "alias.a=rebase -ix x", "alias.a=rebase --exe=x",
		`alias.a=rebase "--e"x\ec x`, "alias.a=bisect run x", "alias.a=submodule foreach x", "alias.a=grep -Ox y",
		"alias.a=fetch --upload-pack=x .", "alias.a=fetch ext::x", "alias.a=log --output=/x", `alias.a="log /../x"`,
		"alias.a=difftool -x x", "alias.a=clone -c a.b=c x", "alias.a=other-alias", "alias.a=commit -aF /x",
		"rebase.instructionFormat=%s%nexec x", "rebase.instructionFormat=%s%x0aexec x", "rebase.instructionFormat=%B",
		"rebase.instructionFormat=named", "rebase.instructionFormat=%s\nexec x", "core.commentString=exec x #",
		"core.commentChar=x", "remotes.origin=origin --upload-pack=x", "fetch.bundleURI=https://example.com/b",
		"fetch.all=true", "promisor.acceptFromServer=all", "submodule.alternateLocation=superproject", "attr.tree=x",
		"submodule.s.gitdir=/x", "core.excludesFile=~/.ignore", "mailmap.file=/x", "commit.template=.env",
		"maintenance.prefetch.enabled=true", "format.to=a@example.com", "filter.lfs.clean=git-lfs clean; x",
		"unknown.key=value", "gc.fromTheFuture=1", "project.tool=./x", "alias.a=push https://example.org/a",
	} {
		name, data := configOf(setting)
		for change, err := range map[string]error{
			"adding":   judgeSettings(nil, data),
			"removing": judgeSettings(data, nil),
		} {
			if err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(name)) {
				t.Errorf("%s %s: got %v, want an error that names the key", change, setting, err)
			}
		}
		if err := judgeSettings(data, append([]byte("[user]\nname = x\n"), data...)); err != nil {
			t.Errorf("keeping %s: %v", setting, err)
		}
	}
}

func TestInertKeysPass(t *testing.T) {
	for _, setting := range []string{
		"core.repositoryformatversion=0", "core.filemode=true", "core.bare=true", "core.logallrefupdates=true",
		"core.autocrlf=input", "core.quotePath=off", "core.sparseCheckout=true", "core.fsmonitor=false",
		"core.worktree=../../../sub", "core.excludesFile=.ignore", "extensions.objectFormat=sha256",
		"extensions.worktreeConfig=true", "extensions.refStorage=reftable", "user.name=A B", "user.email=a@example.com",
		"user.signingKey=ABC", "commit.gpgSign=false", "commit.template=.gitmessage", "gpg.format=ssh",
		"remote.o.url=https://example.com/a.git", "remote.o.url=git@example.com:a/b.git", "remote.o.url=../a::b",
		"remote.o.url=ssh://[::1]/a", "remote.o.url=example.com:a", "remote.o.fetch=+refs/heads/*:refs/remotes/o/*",
		"remote.o.promisor=true", "remote.o.gh-resolved=base", "branch.b.remote=.", "branch.b.merge=refs/heads/b",
		"branch.b.description=!important", "branch.b.mergeOptions=--no-ff", "submodule.s.url=../s", "submodule.s.active=true",
		"submodule.s.update=rebase", "protocol.file.allow=always", "protocol.version=2", "pager.log=false",
		"core.pager=cat", "core.pager=", "core.pager=less", "core.pager=less -FRX -S", "pager.diff=cat",
		"pull.rebase=true", "push.autoSetupRemote=true", "merge.conflictStyle=zdiff3", "diff.d.cachetextconv=true",
		"blame.ignoreRevsFile=.git-blame-ignore-revs", "gc.auto=0", "receive.denyCurrentBranch=ignore",
		"lfs.repositoryformatversion=0", "http.postBuffer=1000000", "project.ticket=ABC-1", "gitflow.prefix.feature=f/",
		"alias.st=status -sb", "alias.lg=log --graph --oneline --format='%h %s' -- .", "alias.undo=reset --soft HEAD~1",
		"alias.ps=-p status", "alias.ci=commit -s --amend", "alias.up=submodule update --init", "alias.rb=rebase -i",
		"rebase.instructionFormat=%s [%an]", "core.commentChar=;", "remotes.all=origin fork", "merge.ours.driver=true",
		"branch.b.vscode-merge-base=origin/main", "filter.lfs.process=git-lfs filter-process", "color.diff.old=red bold",
		"lfs.https://example.com/a.git/info/lfs.access=basic", "core.abbrev=12", "pack.compression=-1",
	} {
		_, data := configOf(setting)
		if err := judgeSettings(nil, data); err != nil {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

func TestChangesThatKeepEveryKey(t *testing.T) {
	const before = "[core]\npager = a\npager = b\n"
	for name, after := range map[string]string{
		"value":      "[core]\npager = a\npager = c\n",
		"order":      "[core]\npager = b\npager = a\n",
		"subsection": "[core \"\"]\npager = a\npager = b\n",
		"swallowed":  "[core]\nabbrev = \\\npager = a\npager = b\n",
		"bad syntax": before + "[",
	} {
		if judgeSettings([]byte(before), []byte(after)) == nil {
			t.Errorf("a change of %s passed", name)
		}
	}
}

const globalConfig = `
[user]
	name = "A \"B\" C"
	email = a@example.com
	signingKey = ABCD1234
[core]
	hooksPath = ~/hooks
	autocrlf
[commit]
	gpgSign = true
[github]
	token = CANARY
[url "https://CANARY@example.com/"]
	insteadOf = https://example.com/
[http]
	extraHeader = Authorization: CANARY
[credential]
	helper = !echo password=CANARY
[alias]
	st = status
	up = !upload CANARY
[safe]
	directory = *
[include]
	path = ~/.more
[includeIf "gitdir:~/work/"]
	path = .work
`

func TestPublicKeepsAllButCredentials(t *testing.T) {
	entries, err := ParseConfig(Public([]byte(globalConfig)))
	got := strings.NewReplacer("\n", "=", "\x00", "|").Replace(listing(entries))
	const want = `user.name=A "B" C|user.email=a@example.com|user.signingkey=ABCD1234|core.hookspath=~/hooks|` +
		`core.autocrlf|commit.gpgsign=true|url.https://example.com/.insteadof=https://example.com/|` +
		`alias.st=status|safe.directory=*|` +
		`include.path=~/.more|includeif.gitdir:~/work/.path=.work|`
	if err != nil || got != want {
		t.Errorf("got %s (%v)\nwant %s", got, err, want)
	}
}

func TestPointers(t *testing.T) {
	entries, err := ParseConfig([]byte(globalConfig))
	var programs Programs
	programs.add(entries)
	var includes []string
	for _, e := range entries {
		if isInclude(e) {
			includes = append(includes, e.Value)
		}
	}
	hooks := programs.HookDirs
	if err != nil || !slices.Equal(hooks, []string{"~/hooks"}) || !slices.Equal(includes, []string{"~/.more", ".work"}) {
		t.Errorf("got hooks %q and includes %q (%v)", hooks, includes, err)
	}
}
