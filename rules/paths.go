package rules

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"lena-exec/parse"
	"lena-exec/workspace"
	"lena-exec/workspace/git"
)

// Beyond these the path rules leave a command's files to the sandbox, which judges them all anyway.
const (
	maxPathChecks = 2000
	maxEntries    = 1000
)

// paths puts each file that the command certainly uses to the path policy.
func (in *inspection) paths(wrapped parse.Wrapped) {
	if in.Paths == nil {
		return
	}
	type question struct {
		file   string
		access parse.Access
	}
	asked := map[question]bool{}
	for _, use := range in.model.Files {
		file := use.Path()
		leftToSandbox := use.Embedded || len(use.Name) > parse.MaxPath || use.Access == parse.MakeDirectory
		if leftToSandbox || asked[question{file, use.Access}] || isWrapperFile(use, wrapped) {
			continue
		}
		if asked[question{file, use.Access}] = true; len(asked) > maxPathChecks {
			return
		}
		if denial := in.denial(use); denial != nil && !in.leadsNowhere(use, denial) && !in.mayWork(use, denial) {
			name := shorten(strings.ReplaceAll(use.Name, parse.EveryFile, "*"))
			if use.Entry != "" && path.Base(denial.Path) == use.Entry && path.Base(use.Name) != use.Entry {
				name = shorten(path.Join(use.Name, use.Entry))
			}
			in.add(Finding{
				Decision: Deny, Rule: denial.Rule, What: name + " " + denial.Why, Hint: denial.Hint,
				Op:     [...]string{parse.Read: "read", parse.Write: "write", parse.Remove: "delete"}[use.Access],
				Target: denial.Path,
			}, use.Span)
		}
	}
}

// mayWork finds the uses of a secret's name that the sandbox may serve: the shell's loading
// of an environment file, and the reading of a file that the script has yet to make.
func (in *inspection) mayWork(use parse.FileUse, denial *workspace.Denial) bool {
	if !denial.IsSecret() || use.Access != parse.Read {
		return false
	}
	if use.By != nil && parse.OneOf(use.By.Name, "source .") && in.Paths.MayLoad(denial.Path, denial) {
		return true
	}
	if _, err := os.Lstat(denial.Path); err == nil || !workspace.Within(denial.Path, in.root) {
		return false
	}
	if _, isWritten := in.model.Written(use.Path()); isWritten {
		return true
	}
	return slices.ContainsFunc(in.model.Commands, func(c *parse.Command) bool {
		makesNoFile := c.Builtin || parse.OneOf(c.Name, "ls cat head tail grep find stat wc whoami id date sleep env")
		return c.Span.Precedes(use.Span) && !makesNoFile
	})
}

// isWrapperFile spares a client's own files the early refusal. The sandbox
// still decides on them, so forged wrapper text gains nothing.
func isWrapperFile(use parse.FileUse, w parse.Wrapped) bool {
	base := path.Base(use.Name)
	switch {
	case w.Client == "":
		return false
	case use.Access == parse.Read:
		return use.Name == w.Snapshot && strings.HasPrefix(base, "snapshot-")
	}
	return (use.Name == w.CwdFile && strings.HasSuffix(base, "-cwd")) || (use.Name == w.PidFile && base == "bgpids.tmp")
}

func (in *inspection) denial(use parse.FileUse) *workspace.Denial {
	file := use.Path()
	switch {
	case !parse.Known(file):
		return in.secretByName(use)
	case use.Pattern && strings.ContainsAny(path.Dir(file), "*?["):
		return nil
	case use.Pattern:
		return in.globDenial(use, file)
	}
	// The path is not cleaned, since ".." after a symlink leads elsewhere.
	spelled := use.Name
	if !path.IsAbs(spelled) {
		spelled = use.Dir + "/" + spelled
	}
	if use.Entry != "" && (strings.HasSuffix(use.Name, "/") || in.isDirectory(file)) {
		spelled += "/" + parse.Fill(strings.Map(withoutWildcards, use.Entry), "x")
	}
	return in.check(use, spelled)
}

// leadsNowhere recognises a command that was written for another machine's
// layout. It can touch nothing, and the program's "no such file" tells the
// model more than a refusal would. A secret's name is refused all the same.
func (in *inspection) leadsNowhere(use parse.FileUse, denial *workspace.Denial) bool {
	if denial.Rule != MustBeWithin {
		return false
	}
	if !path.IsAbs(use.Name) {
		return use.Dir != in.Cwd && !in.isDirectory(use.Dir) // the cd before it will fail
	}
	top, _, nested := strings.Cut(denial.Path[1:], "/")
	looksSensitive := strings.Contains(denial.Path, "/.") || strings.Contains(denial.Path, "/etc/") ||
		strings.Contains(strings.ToLower(denial.Path), "secret")
	return nested && !looksSensitive && !in.isDirectory("/"+top) && !workspace.Within(denial.Path, in.home)
}

func withoutWildcards(r rune) rune {
	if strings.ContainsRune("*?[", r) {
		return 'x'
	}
	return r
}

func (in *inspection) check(use parse.FileUse, file string) *workspace.Denial {
	access := workspace.Read
	switch use.Access {
	case parse.Write:
		access = workspace.Write
	case parse.Remove:
		access = workspace.Remove
	default:
	}
	denial := in.Paths.Check(workspace.Process, access, file)
	if denial == nil {
		return nil
	}
	if denial.ByContent && git.RoleOf(denial.Path, git.IsRepository).IsListing() {
		return nil // as in `cp backup .git/index`: the sandbox judges what arrives
	}
	// Git's own hooks are for installers to write, so a command that names one is refused at once.
	mayBeEdited := denial.Reviewable && !git.InsideDotGit(denial.Path)
	if mayBeEdited && (in.LeavesEdits || in.Paths.MayPassInspection(denial.Path)) {
		return nil
	}
	info, err := os.Lstat(denial.Path)
	switch {
	case use.Tested && (err == nil) == (access == workspace.Write):
		return nil // as in `[ -f x ] && . x` without an x, or `[ -f x ] || cp y x` with one
	case err != nil && access == workspace.Remove && workspace.Within(denial.Path, in.root):
		return nil // there is nothing to remove
	case err == nil && info.IsDir() && access == workspace.Read:
		// A directory has no contents but its files, and some of those may be readable.
		partlyReadable := workspace.Within(in.root, denial.Path) || parse.OneOf(denial.Path, "/tmp /var/tmp /var /dev")
		if !use.Recursive || partlyReadable {
			return nil
		}
	}
	return denial
}

// secretByName refuses reading a file such as "$dir/.env", which is secret in whatever directory.
func (in *inspection) secretByName(use parse.FileUse) *workspace.Denial {
	file := use.Path()
	_, writtenByScript := in.model.Written(file)
	readsKnownName := use.Access == parse.Read && !use.Pattern && parse.Known(path.Base(file))
	isOutside := path.IsAbs(file) && !workspace.Within(file, in.root)
	if writtenByScript || !readsKnownName || isOutside {
		return nil
	}
	denial := in.check(use, parse.Resolve(in.root, parse.Fill(file, "x")))
	if denial == nil || !strings.HasPrefix(denial.Rule, DenyGlobs) {
		return nil
	}
	return denial
}

// globDenial refuses a glob only if all that it matches is refused: with
// `grep x *` the rest is still worth running.
func (in *inspection) globDenial(use parse.FileUse, pattern string) (denial *workspace.Denial) {
	dir, base := path.Split(pattern)
	names := entries(dir)
	if len(names) == maxEntries {
		return nil
	}
	for _, name := range names {
		if parse.Match(base, name) && (name[0] != '.' || base[0] == '.') {
			if denial = in.check(use, dir+name); denial == nil {
				return nil
			}
		}
	}
	if denial == nil && use.Access == parse.Read {
		// Nothing matches, so the plainest name that would is judged: .env for .env*.
		return in.check(use, dir+cmp.Or(strings.Map(withoutWildcards, strings.TrimRight(base, "*")), "x"))
	}
	return denial
}

// entries lists a directory. Its name ends in a slash, so that a FIFO cannot block this.
func entries(dir string) []string {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(maxEntries)
	return names
}
