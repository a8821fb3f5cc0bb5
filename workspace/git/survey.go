package git

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/workspace/lists"
)

// Files reads what a Survey needs. Whatever cannot be read counts as empty.
type Files interface {
	RealPath(name string) string
	SmallFile(name string) []byte
	List(dir string) []os.DirEntry
}

// Survey follows git's files to what they point at.
type Survey struct {
	Files
	Root, Home string   // the workspace and the user's home
	Temp       []string // directories that all programs share
}

// Facts is what a policy needs from git's files outside the workspace.
type Facts struct {
	// CommonDir is the repository of a workspace that has no .git directory of its own.
	CommonDir string
	// Pointed holds the hooks, scripts and includes that the system's, the user's or an
	// enclosing repository's configuration names.
	Pointed []string
	// Everywhere is what the system's and the user's configuration name in every repository.
	Everywhere Programs
	// UserConfigs maps each of the user's configuration files to its text
	// without credentials, and the ignore and attributes files to theirs.
	UserConfigs map[string]string
	// Withheld is what those files lose.
	Withheld Withheld
	// Needed holds what else git reads or runs outside the workspace: the hooks and
	// certificates that those files name, borrowed objects, ignore files further up.
	Needed []string
	// Above is the top of the work tree, if the workspace is a subdirectory of one.
	Above string
}

// Programs are paths as a config file spells them: perhaps relative to the work tree.
type Programs struct{ HookDirs, Scripts []string }

func (p *Programs) add(entries []Entry) {
	for _, e := range entries {
		if e.Name() == "core.hookspath" && e.Value != "" {
			p.HookDirs = append(p.HookDirs, e.Value)
		} else if namesProgram(e) {
			p.Scripts = append(p.Scripts, scriptsIn(e.Value)...)
		}
	}
}

const (
	maxIncludeDepth = 10 // git's own limit
	optionalPrefix  = ":(optional)"
)

// SystemConfigs returns the system-wide files of each git on searchPath.
func (s Survey) SystemConfigs(searchPath string) []string {
	files := []string{"/etc/gitconfig"}
	for _, dir := range filepath.SplitList(searchPath) {
		if !path.IsAbs(dir) || dir == "/usr/bin" || dir == "/bin" || !exists(dir+"/git") {
			continue
		}
		// A package manager may link the program into another prefix.
		for _, program := range []string{dir + "/git", s.RealPath(dir + "/git")} {
			if file := path.Join(program, "../../etc/gitconfig"); !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// Gather reads the system's and the user's configuration files, and the repositories around the workspace.
func (s Survey) Gather(configs []string, commonDir string) *Facts {
	facts := &Facts{CommonDir: commonDir, UserConfigs: map[string]string{}}
	var patternFiles []string
	for _, config := range configs {
		s.readConfig(s.RealPath(config), 0, func(file string, content []byte, entries []Entry) {
			facts.Pointed = append(facts.Pointed, file)
			facts.Everywhere.add(entries)
			if content != nil {
				facts.UserConfigs[file] = string(Public(content))
			}
			patternFiles = append(patternFiles, s.patternFilesIn(entries)...)
			facts.Withheld.add(entries)
			if !within(file, s.Root) { // a pull request may have written that
				facts.Needed = append(facts.Needed, s.namedFiles(entries)...)
				var own Programs
				own.add(entries)
				facts.Needed = append(facts.Needed, s.linkedHooks(own.HookDirs)...)
			}
		})
		if dir := path.Dir(config); path.Base(config) == "config" {
			patternFiles = append(patternFiles, dir+"/ignore", dir+"/attributes")
		}
	}
	for _, file := range patternFiles {
		if content := s.SmallFile(file); content != nil {
			facts.UserConfigs[s.RealPath(file)] = string(content)
		}
	}
	// Git stops at an include that it cannot open, such as a CI checkout's credentials.
	gitDir := cmp.Or(commonDir, path.Join(s.Root, ".git"))
	s.readConfig(gitDir+"/config", 0, func(file string, content []byte, entries []Entry) {
		if content != nil && !within(file, s.Root) && !within(file, gitDir) {
			facts.UserConfigs[file] = string(Public(content))
			facts.Withheld.add(entries)
		} else if _, hid := Mask(content); hid {
			facts.Withheld.Logins = lists.AppendNew(facts.Withheld.Logins, "the credentials in "+file)
		}
	})
	if commonDir != "" {
		if facts.Above = s.WorkTreeAbove(); facts.Above != "" {
			facts.Needed = append(facts.Needed, s.filesAbove(facts.Above)...)
		}
	}
	for dir := s.Root; dir != "/"; {
		dir = path.Dir(dir)
		facts.Pointed = append(facts.Pointed, s.PointedFrom(dir, facts.Everywhere)...)
	}
	return facts
}

// Borrowed returns what the workspace's repository reads of others, and adds their configuration to facts.
func (s Survey) Borrowed(facts *Facts) []string {
	return s.borrowed(facts, cmp.Or(facts.CommonDir, path.Join(s.Root, ".git"))+"/objects", 0)
}

// patternFilesIn returns the ignore and attributes files outside the workspace.
func (s Survey) patternFilesIn(entries []Entry) (files []string) {
	for _, e := range entries {
		if listed(e.Name(), "core.excludesfile core.attributesfile") {
			files = append(files, s.configPath(s.Root, e.Value))
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return within(file, s.Root) })
}

// readConfig visits a configuration file and all that it may include, whatever the condition.
func (s Survey) readConfig(file string, depth int, visit func(file string, content []byte, entries []Entry)) {
	content := s.SmallFile(file)
	entries, _ := ParseConfig(content) // git refuses to work with what does not parse
	visit(file, content, entries)
	includes := slices.DeleteFunc(entries, func(e Entry) bool { return !isInclude(e) || e.Value == "" })
	for _, include := range includes {
		if target := s.configPath(path.Dir(file), include.Value); depth < maxIncludeDepth && target != file {
			// Many includes use up the depth sooner, or files that include each other would take for ever.
			s.readConfig(target, depth+1+len(includes)/4, visit)
		}
	}
}

func isInclude(e Entry) bool {
	return e.Key == "path" && (e.header == "include" || e.Section == "includeif")
}

// configPath returns the real path that a setting's value names, seen from dir.
func (s Survey) configPath(dir, value string) string {
	value = strings.TrimPrefix(value, optionalPrefix)
	if first, rest, _ := strings.Cut(value, "/"); first == "~" || first == "~"+path.Base(s.Home) {
		dir, value = s.Home, "./"+rest
	}
	return s.RealPath(absolute(dir, value))
}

// PointerIn returns the real path that a .git, commondir or gitdir file names, or "".
func (s Survey) PointerIn(file string) string {
	target := strings.TrimPrefix(strings.TrimRight(string(s.SmallFile(file)), "\r\n"), "gitdir: ")
	if target == "" {
		return ""
	}
	return s.RealPath(absolute(path.Dir(file), target))
}

// PointedFrom returns what git would run or include for a work tree at dir,
// apart from the files that their Role protects.
func (s Survey) PointedFrom(dir string, everywhere Programs) (targets []string) {
	dotGit := path.Join(dir, ".git")
	if !mayExist(dotGit) {
		return nil
	}
	gitDir := cmp.Or(s.PointerIn(dotGit), dotGit)
	common := cmp.Or(s.PointerIn(gitDir+"/commondir"), gitDir)
	programs := Programs{
		HookDirs: append([]string{common + "/hooks"}, everywhere.HookDirs...),
		Scripts:  slices.Clone(everywhere.Scripts),
	}
	for _, config := range []string{common + "/config", gitDir + "/config.worktree"} {
		s.readConfig(s.RealPath(config), 0, func(file string, _ []byte, entries []Entry) {
			if RoleOf(file, IsRepository) != Config {
				targets = append(targets, file)
			}
			programs.add(entries)
		})
	}
	for _, hookDir := range programs.HookDirs {
		targets = append(targets, s.hooksIn(s.configPath(dir, hookDir), dir)...)
	}
	for _, script := range programs.Scripts {
		if file := s.configPath(dir, script); !within(dir, file) {
			targets = append(targets, file)
		}
	}
	return targets
}

// hookNames are those of githooks(5).
const hookNames = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg " +
	"commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive " +
	"post-receive post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate " +
	"fsmonitor-watchman p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change"

// hooksIn returns what to protect for a directory of hooks.
func (s Survey) hooksIn(hookDir, workTree string) (targets []string) {
	holdsWorkTree := within(workTree, hookDir)
	if holdsWorkTree { // protecting all of it would stop all work
		for name := range strings.FieldsSeq(hookNames) {
			targets = append(targets, path.Join(hookDir, name), s.RealPath(path.Join(hookDir, name)))
		}
		return targets
	}
	if RoleOf(hookDir, IsRepository) != Hook {
		targets = append(targets, hookDir)
	}
	for _, hook := range s.List(hookDir) {
		if hook.Type() == os.ModeSymlink {
			targets = append(targets, s.RealPath(path.Join(hookDir, hook.Name())))
		}
	}
	return targets
}
