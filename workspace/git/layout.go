package git

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Role is what git takes a file for.
type Role uint8

// The roles, after gitrepository-layout(5) and git's source.
const (
	// Data is a file that git stores or shows but does not obey, or none of git's.
	Data Role = iota

	// These are never written.
	Hook
	RemoteFile // a URL outside the config file
	Unknown    // under .git, where a later git or an add-on may obey it

	// These are judged by content.
	Config
	Pointer          // a .git file or commondir: where the repository is
	WorktreePath     // where a linked worktree is
	Alternates       // other directories of objects
	RefTables        // the files that hold the refs
	Todo             // the steps of an unfinished rebase
	Strategy         // its merge program
	SequencerOptions // the same for an unfinished cherry-pick
	ApplyOptions     // options for an unfinished `git am`
	Conflicts        // files that rerere copies into the repository
	Index            // the tracked files
	PackIndex        // the packs of a multi-pack index
)

// String completes a sentence that starts with the file's path.
func (r Role) String() string {
	switch r {
	case Data:
		return "is data"
	case Hook:
		return "is a git hook"
	case RemoteFile:
		return "would give git a URL"
	case Unknown:
		return "is not one of git's known files"
	case Config:
		return "is git's configuration"
	case Index, PackIndex:
		return "lists files that git will open"
	case Pointer, WorktreePath, Alternates, RefTables:
		return "tells git where a repository is"
	}
	return "tells git how to go on with an unfinished operation"
}

// JudgedByContent reports whether [Site.Judge] decides what such a file may hold.
func (r Role) JudgedByContent() bool { return r >= Config }

// obeyed lists the files that git obeys, by their path in a git directory.
// The last component "*" stands for any name.
var obeyed = []struct {
	name string
	role Role
}{
	{"config", Config},
	{"gitdir", WorktreePath},
	{"objects/info/alternates", Alternates},
	{"objects/info/http-alternates", RemoteFile},
	{"reftable/tables.list", RefTables},
	{"remotes/*", RemoteFile},
	{"branches/*", RemoteFile},
	{"rebase-merge/git-rebase-todo", Todo},
	{"rebase-merge/strategy", Strategy},
	{"sequencer/opts", SequencerOptions}, // git accepts no exec line in sequencer/todo
	{"rebase-apply/apply-opt", ApplyOptions},
	{"MERGE_RR", Conflicts},
	{"index", Index},
	{"objects/pack/multi-pack-index", PackIndex},
}

// gitsOwnNames are the other entries of a git directory. info/attributes is
// data because it can only choose among the programs that the config names.
const gitsOwnNames = "head objects refs reftable packed-refs logs index info shallow description common " +
	"hooks remotes branches modules worktrees locked rebase-merge rebase-apply rebased-patches sequencer " +
	"rr-cache lost-found lfs"

// toolsNames are what git's scripts, editors and hook managers keep there as data.
const toolsNames = "subtree-cache filter-repo fast-import refs.bak gitk.cache cursor opencode gk " +
	"sourcetreeconfig git-cliff machete spr"

// RoleOf returns the role of the file at realPath. isRepository is usually
// [IsRepository]; another can show the tree as it will be after a change.
func RoleOf(realPath string, isRepository func(dir string) bool) Role {
	for at := realPath; len(at) > 1; at = path.Dir(at) {
		if strings.EqualFold(path.Base(at), "hooks") && isRepository(path.Dir(at)) {
			return Hook
		}
	}
	switch strings.ToLower(path.Base(realPath)) {
	case "config.worktree":
		return Config
	case ".git", "commondir":
		return Pointer
	}
	for _, file := range obeyed {
		if dir, matches := cutName(realPath, file.name); matches && isGitDir(dir, isRepository) {
			return file.role
		}
	}
	switch name, dir := strings.ToLower(path.Base(realPath)), path.Dir(realPath); {
	case strings.HasPrefix(name, "sharedindex.") && isGitDir(dir, isRepository):
		return Index
	case strings.HasSuffix(name, ".midx"):
		if top, matches := cutName(dir, "objects/pack/multi-pack-index.d"); matches && isRepository(top) {
			return PackIndex
		}
	}
	if InsideDotGit(realPath) && !isKnownName(topName(realPath, isRepository)) {
		return Unknown
	}
	return Data
}

// cutName returns the directory in which realPath has the relative name.
func cutName(realPath, name string) (dir string, matches bool) {
	if parent, anyName := strings.CutSuffix(name, "/*"); anyName {
		realPath, name = path.Dir(realPath), parent
	}
	at := len(realPath) - len(name)
	if at < 1 || realPath[at-1] != '/' || !strings.EqualFold(realPath[at:], name) {
		return "", false
	}
	return realPath[:at-1], true
}

// isGitDir also counts the directory in which a linked worktree keeps its own state.
func isGitDir(dir string, isRepository func(string) bool) bool {
	common, isLinked := cutName(dir, "worktrees/*")
	return (isLinked && isRepository(common)) || isRepository(dir)
}

// topName returns the entry of the nearest git directory that holds realPath, or "".
func topName(realPath string, isRepository func(string) bool) string {
	for at := realPath; len(at) > 1; at = path.Dir(at) {
		if dir := path.Dir(at); IsDotGit(dir) || isGitDir(dir, isRepository) {
			return path.Base(at)
		}
	}
	return ""
}

func isKnownName(name string) bool {
	lower := strings.ToLower(name)
	if listed(lower, gitsOwnNames) || listed(lower, toolsNames) {
		return true
	}
	// Such as ORIG_HEAD and COMMIT_EDITMSG.
	isRefOrMessage := strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-0123456789") == ""
	isText := endsInOneOf(lower, ".lock .pid .log .new .tmp .temp .bak .backup .orig .swp .swx ~ .txt .md .patch .diff") ||
		endsInOneOf(lower, "index .idx") // for GIT_INDEX_FILE
	return isRefOrMessage || isText || isTemporaryName(name)
}

// isTemporaryName knows the files that git, and `sed -i`, make for a moment.
func isTemporaryName(name string) bool {
	const starts = "index. index_ index- sharedindex next-index- shallow_ packed-refs. tmp .tmp sed " +
		"fast_import_crash_ ref_migration. addp- stash- lint-staged fsmonitor--daemon .probe- _git2_"
	for start := range strings.FieldsSeq(starts) {
		if strings.HasPrefix(name, start) {
			return true
		}
	}
	return isSymlinkTestName(name)
}

func isSymlinkTestName(name string) bool { return len(name) == len("tXXXXXX") && name[0] == 't' }

// IsSymlinkTest reports whether a link is the one with which git init tries out symlinks.
func IsSymlinkTest(realPath, target string) bool {
	return target == "testing" && isSymlinkTestName(path.Base(realPath))
}

// WouldFollow reports whether git would take a symlink at realPath for a part of a repository.
func WouldFollow(realPath string, isRepository func(dir string) bool) bool {
	if InsideDotGit(realPath) || CompletesRepository(realPath) || RoleOf(realPath, isRepository) != Data {
		return true
	}
	// A bare repository may also hold worktrees, with symlinks of their own.
	for at := realPath; len(at) > 1; at = path.Dir(at) {
		if IsGitsOwnName(path.Base(at)) && isRepository(path.Dir(at)) {
			return true
		}
	}
	return false
}

// IsGitsOwnName reports whether git uses an entry of this name in a git directory.
func IsGitsOwnName(name string) bool {
	return listed(strings.ToLower(name), gitsOwnNames+" config config.worktree commondir gitdir merge_rr")
}

// IsConfigName reports whether a file has the name of a repository's configuration.
func IsConfigName(realPath string) bool {
	base := path.Base(realPath)
	return strings.EqualFold(base, "config") || strings.EqualFold(base, "config.worktree")
}

// IsTodo reports whether a file's role is Todo. For nearly all others it makes no system call.
func IsTodo(realPath string) bool {
	return strings.HasSuffix(realPath, "/git-rebase-todo") && RoleOf(realPath, IsRepository) == Todo
}

// IsSample reports whether a file among the hooks is one that git never runs.
func IsSample(realPath string) bool { return strings.HasSuffix(realPath, ".sample") }

// IsDotGit reports whether a path's last component is ".git".
func IsDotGit(name string) bool { return strings.EqualFold(path.Base(name), ".git") }

// InsideDotGit reports whether any component of a path is ".git".
func InsideDotGit(realPath string) bool {
	return strings.Contains(strings.ToLower(realPath)+"/", "/.git/")
}

// IsRepository reports whether git would take dir for a git directory. If dir
// cannot be searched the answer is yes, since a command can change its mode.
func IsRepository(dir string) bool { return hasRepositoryParts(dir, "", mayExist) }

// CompletesRepository reports whether something new at realPath would turn its
// directory into a git directory.
func CompletesRepository(realPath string) bool {
	dir, name := path.Dir(realPath), path.Base(realPath)
	return listed(strings.ToLower(name), "objects refs head worktrees") &&
		!hasRepositoryParts(dir, "", exists) && hasRepositoryParts(dir, name, mayExist)
}

// hasRepositoryParts needs no HEAD beside "worktrees", since a linked worktree has its own.
func hasRepositoryParts(dir, newPart string, exists func(string) bool) bool {
	has := func(part string) bool { return strings.EqualFold(part, newPart) || exists(dir+"/"+part) }
	if IsDotGit(dir) {
		return true
	}
	return has("objects") && has("refs") && (has("HEAD") || has("worktrees"))
}

// AfterRename returns what [IsRepository] will say once the directory from is called to.
func AfterRename(from, to string) func(dir string) bool {
	completesParent := CompletesRepository(to)
	return func(dir string) bool {
		if completesParent && dir == path.Dir(to) {
			return true
		}
		if !within(dir, to) || IsDotGit(dir) {
			return IsRepository(dir)
		}
		source := from + dir[len(to):]
		if IsDotGit(source) {
			return exists(source + "/objects")
		}
		return IsRepository(source)
	}
}

func within(name, dir string) bool {
	return dir != "" && strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

func exists(name string) bool {
	var stat unix.Stat_t
	return unix.Lstat(name, &stat) == nil
}

func mayExist(name string) bool {
	var stat unix.Stat_t
	err := unix.Lstat(name, &stat)
	return !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR)
}
