package git

import (
	"path/filepath"
	"strings"
)

// isInert reports whether a setting can neither run a program nor redirect git
// when the user next runs git outside the sandbox.
//
// In a section that exists to name programs, places or connections, only the
// keys known to be harmless pass. Other sections, custom ones included, are
// open, except for keys that are named like the dangerous ones. So a key that
// a later git or an add-on brings is most likely refused.
func isInert(e Entry) bool {
	if verdict, decided := judgeValue(e); decided {
		return verdict
	}
	if harmless, closed := closedSection(e.Section); closed {
		return listed(e.Key, harmless)
	}
	// "!" is git's mark for a shell command, as in submodule.NAME.update.
	return !namesProgramOrPlace(e.Key) && !strings.HasPrefix(e.Value, "!")
}

// judgeValue decides the settings that are harmless only with some values.
func judgeValue(e Entry) (inert, decided bool) {
	switch e.Section {
	case "alias":
		return isPlainAlias(e.Value), true
	case "pager":
		return isBoolean(e.Value), true // otherwise it is the pager to run
	}
	switch e.Section + "." + e.Key {
	case "core.fsmonitor":
		return isBoolean(e.Value), true // otherwise it is the hook to run
	case "remote.url", "remote.pushurl", "remote.pushdefault", "branch.remote", "branch.pushremote", "submodule.url":
		return isPlainRemote(e.Value), true
	case "branch.mergeoptions":
		return isPlainAlias("merge " + e.Value), true
	case "pull.twohead", "pull.octopus": // any other strategy is a program, git-merge-NAME
		return listed(e.Value, "ort recursive resolve octopus ours subtree"), true
	case "extensions.refstorage": // a URI would move the refs
		return listed(e.Value, "files reftable"), true
	case "protocol.allow": // "ext" URLs are commands, and a bare protocol.allow covers them
		return e.Value == "never" || listed(e.Subsection, nativeSchemes), true
	case "commit.template", "format.signaturefile": // their text is published
		return filepath.IsLocal(e.Value) && !strings.ContainsAny(e.Value[:1], "~%:"), true
	case "branch.description", "remote.fetch", "submodule.active", "submodule.path":
		return true, true // free text and patterns
	}
	return false, false
}

// closedSection returns the harmless keys of a section in which all others are refused.
func closedSection(section string) (harmless string, closed bool) {
	switch section {
	case "core": // hooksPath, sshCommand, gitProxy, editor, pager, askPass, ...
		return harmlessCoreKeys, true
	case "credential": // helper
		return "username usehttppath interactive", true
	case "http": // proxies, trust, cookie files and headers divert or expose credentials
		return "postbuffer lowspeedlimit lowspeedtime maxrequests minsessions version useragent", true
	case "gpg": // program, defaultKeyCommand, whose signatures to trust
		return "format", true
	case "filter": // clean, smudge, process
		return "required", true
	case "difftool", "mergetool": // cmd, path
		return "prompt trustexitcode keepbackup keeptemporaries hideresolved", true
	case "sendemail": // smtpServer may be a program; ccCmd, toCmd, headerCmd
		return "to cc from annotate confirm thread chainreplyto suppresscc", true
	case "lfs": // custom transfer agents, extensions, storage, endpoints
		return "repositoryformatversion access locksverify fetchinclude fetchexclude concurrenttransfers", true
	case "extensions": // each changes how git reads the repository
		return "objectformat compatobjectformat partialclone preciousobjects relativeworktrees worktreeconfig noop", true
	case "include", "includeif", // more config, from a file that nobody judged
		"hook", "browser", "man", "guitool", "instaweb", "web", "imap", "gitcvs", // programs to run
		"trace2", // files to write
		"url":    // silently sends every remote elsewhere
		return "", true
	}
	return "", false
}

const harmlessCoreKeys = "abbrev attributesfile autocrlf bare bigfilethreshold checkroundtripencoding checkstat " +
	"commentchar commentstring commitgraph compression createobject deltabasecachelimit eol excludesfile filemode " +
	"filesreflocktimeout fscache fsmonitorhookversion fsync fsyncmethod fsyncobjectfiles hidedotfiles ignorecase " +
	"ignorestat logallrefupdates longpaths loosecompression maxtreedepth multipackindex notesref packedgitlimit " +
	"packedgitwindowsize packedrefstimeout precomposeunicode preloadindex quotepath repositoryformatversion " +
	"safecrlf sharedrepository sparsecheckout sparsecheckoutcone splitindex symlinks trustctime untrackedcache " +
	"usereplacerefs warnambiguousrefs whitespace"

// namesProgramOrPlace knows the endings of such keys as diff.external,
// merge.NAME.driver, remote.NAME.uploadpack, gc.recentObjectsHook and init.templateDir.
func namesProgramOrPlace(key string) bool {
	const endings = "cmd command program helper hook hooks exec script shell editor pager browser viewer tool " +
		"driver external textconv difffilter uploadpack receivepack vcs proxy tunnel askpass " +
		"path dir directory filterto"
	return endsInOneOf(key, endings) && key != "cachetextconv"
}

func endsInOneOf(key, endings string) bool {
	for ending := range strings.FieldsSeq(endings) {
		if strings.HasSuffix(key, ending) {
			return true
		}
	}
	return false
}

const nativeSchemes = "file git http https ssh ftp ftps git+ssh ssh+git"

// isPlainRemote refuses an option, and the two spellings that make git run a
// remote helper: "NAME::address" and "NAME://address".
func isPlainRemote(remote string) bool {
	scheme, rest, _ := strings.Cut(remote, ":")
	switch {
	case strings.HasPrefix(remote, "-"):
		return false
	case strings.ContainsAny(scheme, "/@["): // a path, or user@host:path
		return true
	case strings.HasPrefix(rest, "//"):
		return listed(scheme, nativeSchemes)
	}
	return !strings.HasPrefix(rest, ":")
}

func isBoolean(value string) bool {
	return value == "" || listed(strings.ToLower(value), "true false yes no on off 1 0")
}

// listed reports whether word is one of a list's space-separated words.
func listed(word, list string) bool {
	for candidate := range strings.FieldsSeq(list) {
		if candidate == word {
			return true
		}
	}
	return false
}
