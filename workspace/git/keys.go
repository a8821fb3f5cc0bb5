package git

import "strings"

// A row lists settings that cannot make the user's git run a program, read
// another directory or contact a host, as long as their value has its shape.
type row struct {
	// sections and keys are lists of words, in lower case. "remote.*" stands
	// for [remote "NAME"], and the key "*" for every key.
	sections, keys string
	shape          shape
	reason         string
}

// harmless holds all that a command may set; the first row that matches counts.
// It follows git-config(1) of git 2.56 and git-lfs-config(5) of Git LFS 3.7.
//
// Some that look harmless are missing on purpose: core.protectNTFS and
// core.protectHFS (let a checkout write into .git), core.preferSymlinkRefs,
// fetch.bundleURI and promisor.* (further hosts), submodule.NAME.gitdir and
// submodule.alternateLocation (other directories), format.to and sendemail.to
// (where patches are mailed).
var harmless = []row{
	{"user author committer", "name email useconfigonly", line, "identity"},
	{"user", "signingkey", line, "names a key for the user's own signing program"},
	{"gpg", "format mintrustlevel", word, "chooses among the user's own programs"},

	{"core", "commentchar commentstring", commentMark, "starts lines of a rebase's todo list"},
	{"core", "fsmonitor", boolean, "any other value is a program"},
	{"core", "worktree", submoduleTree, "every submodule has one"},
	{"core", "attributesfile excludesfile", projectFile, "patterns"},
	{"core", "abbrev autocrlf bare bigfilethreshold checkroundtripencoding checkstat commitgraph compression " +
		"configlocktimeout createobject deltabasecachelimit eol filemode filesreflocktimeout fscache " +
		"fsmonitorhookversion fsync fsyncmethod fsyncobjectfiles hidedotfiles ignorecase ignorestat lockfilepid " +
		"logallrefupdates longpaths loosecompression maxtreedepth multipackindex notesref packedgitlimit " +
		"packedgitwindowsize packedrefstimeout precomposeunicode preloadindex quotepath repositoryformatversion " +
		"safecrlf sharedrepository sparsecheckout sparsecheckoutcone splitindex symlinks trustctime " +
		"untrackedcache usereplacerefs warnambiguousrefs whitespace", line, "how files are stored and compared"},
	{"extensions", "refstorage", refFormat, "a URI would move the refs"},
	{"extensions", "partialclone", remote, "judged with the remotes"},
	{"extensions", "compatobjectformat noop noop-v1 objectformat preciousobjects relativeworktrees worktreeconfig",
		word, "the repository's format"},

	{"remote.*", "url pushurl lfsurl lfspushurl", remote, "judged with the remotes"},
	{"remote", "pushdefault lfsdefault lfspushdefault", remote, "judged with the remotes"},
	{"remotes", "*", remoteGroup, "judged with the remotes"},
	{"remote.*", "fetch push followremotehead mirror negotiationinclude negotiationrestrict partialclonefilter " +
		"promisor prune prunetags skipdefaultupdate skipfetchall tagopt", line, "what is transferred"},
	{"remote.*", "gh-resolved glab-resolved glab-resolved-base glab-resolved-head", word, "notes of gh and glab"},
	{"branch.*", "remote pushremote", remote, "judged with the remotes"},
	{"branch.*", "mergeoptions", mergeOptions, "a strategy is a program"},
	{"branch.*", "description", text, "prose"},
	{"branch.*", "merge rebase deletemerged", line, "what the branch follows"},
	{"branch.*", "*", word, "notes of editors and review tools, which go with the branch"},
	{"branch", "autosetupmerge autosetuprebase sort", line, "preferences"},
	{"submodule.*", "url", remote, "judged with the remotes"},
	{"submodule.*", "update", updateMethod, "\"!\" would start a command"},
	{"submodule.*", "active branch fetchrecursesubmodules ignore path shallow", line, "what is checked out"},
	{"submodule", "active fetchjobs propagatebranches recurse", line, "what is checked out"},
	{"protocol", "version", word, "the wire format"},
	{"protocol protocol.*", "allow", nativeProtocol, "an \"ext\" URL is a command"},
	{"fetch", "all", off, "would contact every remote"},
	{"fetch", "followremotehead fsckobjects negotiationalgorithm output parallel prune prunetags " +
		"recursesubmodules showforcedupdates unpacklimit writecommitgraph", word, "how to fetch"},
	{"pull", "twohead octopus", strategy, "any other strategy is a program"},
	{"pull", "autostash ff rebase", word, "how to pull"},
	{"push", "autosetupremote default followtags gpgsign negotiate recursesubmodules usebitmaps useforceifincludes",
		word, "how to push"},
	{"http http.*", "keepalivecount keepaliveidle keepaliveinterval lowspeedlimit lowspeedtime maxrequests " +
		"maxretries maxretrytime minsessions postbuffer retryafter useragent version", line, "tuning"},
	{"credential credential.*", "interactive usehttppath username", line, "no helper, and no password"},
	{"clone", "defaultremotename filtersubmodules rejectshallow", word, "how to clone"},
	{"transfer", "advertisesid credentialsinurl fsckobjects hiderefs unpacklimit", line, "checks and limits"},
	{"receive", "advertiseatomic advertisepushoptions autogc denycurrentbranch denydeletecurrent denydeletes " +
		"denynonfastforwards fsckobjects hiderefs keepalive maxinputsize shallowupdate unpacklimit " +
		"updateserverinfo", line, "what a local remote accepts"},
	{"uploadpack", "allowanysha1inwant allowfilter allowreachablesha1inwant allowrefinwant allowtipsha1inwant " +
		"hiderefs keepalive", line, "what a local remote offers"},

	{"filter.lfs", "clean smudge process", lfsFilter, "the user's own git-lfs"},
	{"filter.*", "required", boolean, "names no program"},
	{"lfs", "url pushurl", remote, "judged with the remotes"},
	{"lfs lfs.*", "access activitytimeout allowincompletepush basictransfersonly batch concurrenttransfers " +
		"dialtimeout fetchexclude fetchinclude fetchrecentalways fetchrecentcommitsdays fetchrecentrefsdays " +
		"fetchrecentremoterefs keepalive locksverify maxretries pruneoffsetdays pruneverifyremotealways " +
		"repositoryformatversion setlockablereadonly skipdownloaderrors tlstimeout", line, "what LFS fetches"},

	{"alias", "*", plainAlias, "abbreviates an everyday command"},
	{"alias.*", "command", plainAlias, "abbreviates an everyday command"},
	{"core", "pager", plainPager, "only shows the output"},
	{"pager", "*", pagerOrBoolean, "only shows the output"},
	{"rebase", "instructionformat", todoFormat, "a line break would start an exec line"},
	{"rebase", "abbreviatecommands autosquash autostash backend forkpoint maxlabellength missingcommitscheck " +
		"rebasemerges reschedulefailedexec stat updaterefs", word, "how to rebase"},
	{"merge", "autostash branchdesc conflictstyle defaulttoupstream directoryrenames ff log renamelimit renames " +
		"renormalize stat suppressdest verbosity verifysignatures", line, "how to merge"},
	{"merge.*", "driver", doNothing, "keeps our side"},
	{"merge.*", "name", line, "a label"},
	{"difftool difftool.* mergetool mergetool.*", "guidefault hideresolved keepbackup keeptemporaries prompt " +
		"trustexitcode writetotemp", word, "names no program"},
	{"commit", "template", projectFile, "its text is published"},
	{"commit", "cleanup gpgsign status verbose", word, "how to commit"},
	{"tag", "forcesignannotated gpgsign sort", line, "how to tag"},
	{"trailer trailer.*", "ifexists ifmissing key separators where", line, "wording of messages"},
	{"i18n", "commitencoding logoutputencoding", encoding, "leaves line breaks as they are"},
	{"add am apply checkout clean mailinfo rerere revert stash worktree", "autoupdate defaultremote enabled guess " +
		"guessremote ignoreerrors ignorewhitespace index keepcr messageid reference requireforce scissors " +
		"showincludeuntracked showpatch showstat threeway thresholdforparallelism userelativepaths whitespace " +
		"workers", line, "switches of everyday commands"},
	{"notes notes.*", "amend displayref mergestrategy rebase rewritemode rewriteref", line, "which notes are kept"},
	{"init", "defaultbranch defaultobjectformat defaultrefformat", word, "names no template"},
	{"feature", "experimental manyfiles", boolean, "sets of defaults"},

	{"advice color color.* column pretty versionsort", "*", text, "appearance"},
	{"diff", "orderfile", projectFile, "patterns"},
	{"diff", "algorithm autorefreshindex colormoved colormovedws compactionheuristic context dirstat dstprefix " +
		"ignoresubmodules indentheuristic interhunkcontext mnemonicprefix noprefix relative renamelimit renames " +
		"srcprefix statgraphwidth statnamewidth submodule suppressblankempty wordregex wserrorhighlight",
		line, "appearance"},
	{"diff.*", "algorithm binary cachetextconv funcname wordregex xfuncname", text, "names no program"},
	{"blame", "ignorerevsfile", projectFile, "a list of commits"},
	{"mailmap", "file", projectFile, "a list of names"},
	{"blame", "blankboundary coloring date markignoredlines markunblamablelines showemail showroot",
		line, "appearance"},
	{"log", "abbrevcommit date decorate diffmerges excludedecoration follow graphcolors graphindent " +
		"initialdecorationset mailmap showroot showsignature", line, "appearance"},
	{"status", "aheadbehind branch comparebranches displaycommentprefix relativepaths renamelimit renames short " +
		"showstash showuntrackedfiles submodulesummary", line, "appearance"},
	{"grep", "column extendedregexp fallbacktonoindex fullname linenumber patterntype threads", word, "appearance"},
	{"format", "signaturefile", projectFile, "its text is published"},
	{"format", "attach commitlistformat coverfromdescription coverletter encodeemailheaders filenamemaxlength " +
		"forceinbodyfrom from mboxrd noprefix notes numbered pretty signature signoff subjectprefix thread " +
		"useautobase", text, "appearance"},
	{"sendemail", "annotate chainreplyto from suppresscc thread", line, "names no server or recipient"},
	{"help interactive", "autocorrect singlekey", word, "prompts"},

	{"gc gc.*", "aggressivedepth aggressivewindow auto autodetach autopacklimit bigpackthreshold cruftpacks " +
		"logexpiry maxcruftsize packrefs pruneexpire reflogexpire reflogexpireunreachable rerereresolved " +
		"rerereunresolved worktreepruneexpire writecommitgraph", line, "when to tidy up"},
	{"maintenance", "auto autodetach", boolean, "starts no task that fetches"},
	{"pack repack", "allowpackreuse compression deltacachelimit deltacachesize depth indexversion packkeptobjects " +
		"packsizelimit readreverseindex threads updateserverinfo usebitmaps usedeltabaseoffset usepathwalk " +
		"usesparse window windowmemory writebitmaphashcache writebitmaplookuptable writebitmaps " +
		"writereverseindex", word, "tuning"},
	{"commitgraph index sparse splitindex", "changedpaths changedpathsversion expectfilesoutsideofpatterns " +
		"generationversion maxnewfilters maxpercentchange readchangedpaths recordendofindexentries " +
		"recordoffsettable sharedindexexpire skiphash sparse threads version", word, "tuning"},
	{"safe", "directory", line, "git ignores it in a repository's own file"},

	{"gitflow.branch gitflow.prefix", "*", word, "names of branches"},
	{"project project.*", "*", word, "a project's own notes, which no part of git reads"},
}

// shapeOf returns the shape that a setting's value must have, if it is listed.
func shapeOf(e Entry) (s shape, found bool) {
	general := e.Section
	if e.header != e.Section {
		general += ".*"
	}
	for _, row := range harmless {
		inSection := listed(general, row.sections) || listed(e.header, row.sections)
		if inSection && (row.keys == "*" || listed(e.Key, row.keys)) {
			return row.shape, true
		}
	}
	return 0, false
}

// isHarmless reports whether a setting is listed, with a value of the right shape.
func isHarmless(e Entry, site Site) bool {
	shape, found := shapeOf(e)
	return found && shape.fits(e, site)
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
