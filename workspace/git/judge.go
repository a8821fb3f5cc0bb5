package git

import (
	"fmt"
	"slices"
)

// JudgeConfig returns nil if replacing the config file before by after leaves
// every setting that runs a program or redirects git as it was. Otherwise the
// error names a setting. An unparsable file is an error too.
//
// Submodules need core.worktree, so it may have any value that worktreeOK accepts.
func JudgeConfig(before, after []byte, worktreeOK func(value string) bool) error {
	was, err := activeEntries(before, worktreeOK)
	if err != nil {
		return err
	}
	now, err := activeEntries(after, worktreeOK)
	if err != nil {
		return err
	}
	// Order counts, since the last value wins. So does removal, which could
	// switch off the user's hooks or lift the protection of their directory.
	for len(was) > 0 && len(now) > 0 && was[0] == now[0] {
		was, now = was[1:], now[1:]
	}
	var changed Entry
	switch {
	case len(was) == 0 && len(now) == 0:
		return nil
	case len(now) == 0 || (len(was) > 0 && slices.Contains(was, now[0])):
		changed = was[0]
	default:
		changed = now[0]
	}
	return fmt.Errorf("git config key %.200q can run a program or redirect git", changed.Name())
}

func activeEntries(data []byte, worktreeOK func(string) bool) ([]Entry, error) {
	entries, err := ParseConfig(data)
	return slices.DeleteFunc(entries, func(e Entry) bool {
		if e.header == "core" && e.Key == "worktree" {
			return worktreeOK != nil && worktreeOK(e.Value)
		}
		return isInert(e)
	}), err
}

// Pointers returns the values of core.hooksPath and of all includes, whatever
// their condition. They are raw: perhaps relative, or starting with "~/".
func Pointers(entries []Entry) (hooksPaths, includes []string) {
	for _, e := range entries {
		switch {
		case e.Value == "":
		case e.header == "core" && e.Key == "hookspath":
			hooksPaths = append(hooksPaths, e.Value)
		case isInclude(e):
			includes = append(includes, e.Value)
		}
	}
	return hooksPaths, includes
}

func isInclude(e Entry) bool {
	return e.Key == "path" && (e.header == "include" || e.Section == "includeif")
}
