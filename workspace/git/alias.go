package git

import "strings"

// isPlainAlias reports whether an alias only abbreviates an everyday command.
// One without "!" can still run a program: "-c core.pager=x log",
// "rebase --exec x", "bisect run x", or "config" to plant a key later.
func isPlainAlias(alias string) bool {
	words := strings.FieldsFunc(alias, func(r rune) bool { return strings.ContainsRune(spaces, r) })
	for len(words) > 0 && listed(words[0], "-p -P --paginate --no-pager") {
		words = words[1:]
	}
	if len(words) == 0 {
		return false
	}
	// The command is matched with its quotes on: "log /../x", quoted, is one
	// word, and git would run the file "git-log /../x".
	command := words[0]
	if !listed(command, everydayCommands) && !isEverydayPair(words) {
		return false
	}
	for _, word := range words[1:] {
		if word = strings.Map(dropQuoting, word); isRiskyWord(command, word) {
			return false
		}
	}
	return true
}

const everydayCommands = "add blame branch cat-file checkout cherry cherry-pick clean commit count-objects " +
	"describe diff diff-tree fetch for-each-ref grep log ls-files ls-tree merge merge-base mv pull push " +
	"range-diff rebase reflog remote reset restore rev-list rev-parse revert rm shortlog show show-branch " +
	"show-ref stash status switch tag whatchanged"

// isEverydayPair knows the harmless halves of commands that have others.
func isEverydayPair(words []string) bool {
	return len(words) > 1 &&
		listed(words[0]+":"+words[1], "submodule:update submodule:status worktree:list config:--list config:-l")
}

func dropQuoting(r rune) rune {
	if r == '"' || r == '\'' || r == '\\' {
		return -1
	}
	return r
}

// isRiskyWord finds the options that name a program to run, a file to
// overwrite, a file whose text is published, or another remote.
func isRiskyWord(command, word string) bool {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		name, _, _ := strings.Cut(long, "=")
		for risky := range strings.FieldsSeq(riskyOptions(command)) {
			// Git accepts any unambiguous start of a long option.
			if name != "" && strings.HasPrefix(risky, name) {
				return true
			}
		}
		return false
	}
	if letters, isShort := strings.CutPrefix(word, "-"); isShort {
		return strings.ContainsAny(letters, riskyLetters(command))
	}
	// Any other word might be a URL, or a remote that a command has added.
	return listed(command, "fetch pull push remote") && !listed(word, "origin HEAD main master show prune")
}

func riskyOptions(command string) string {
	const always = "exec upload-pack receive-pack open-files-in-pager strategy output file template"
	if listed(command, "fetch pull push") {
		return always + " all repo"
	}
	return always
}

// riskyLetters are a command's short forms of the risky options.
func riskyLetters(command string) string {
	switch command {
	case "rebase":
		return "xs"
	case "merge", "pull":
		return "sF"
	case "grep":
		return "O"
	case "commit", "tag":
		return "Ft"
	}
	return ""
}
