package search

import (
	"slices"
	"strings"

	"lena-exec/parse"
)

// Each list names the options that are known to open nothing and start nothing. So -f, --pre,
// --search-zip and --files0-from are left to the broker, and so is -q, which may end at the first file.

// onlyFilters reports whether a program with these arguments reads nothing but its input.
func onlyFilters(name string, args []string) bool {
	var switches, valued string
	switch name {
	case "sort":
		switches, valued = "bdfghMnrsuVz", "kt"
	case "uniq":
		switches, valued = "cdiuz", "fsw"
	case "head", "tail":
		switches, valued = "0123456789qz", "cn"
	case "wc":
		switches = "clLmw"
	case "cut":
		switches, valued = "sz", "bcdf"
	case "cat":
		switches = "AnsTv"
	case "tr":
		return true
	case "sed":
		printsLines := len(args) == 2 && args[0] == "-n" && strings.TrimLeft(args[1], "0123456789,$") == "p"
		return printsLines
	default:
		return false
	}
	a, known := parseKnown(args, switches, valued, "", "")
	return known && len(a.Operands) == 0
}

// parseKnown sorts a program's words, and reports whether all its options are in the lists.
func parseKnown(args []string, switches, valued, longSwitches, longValued string) (parse.Arguments, bool) {
	a := parse.Grammar{Short: valued, Long: longValued}.Parse(args)
	isUnknown := func(option parse.Option) bool {
		if long, isLong := strings.CutPrefix(option.Name, "--"); isLong {
			return !parse.OneOf(long, longSwitches) && !parse.OneOf(long, longValued)
		}
		return !strings.Contains(switches+valued, option.Name[1:])
	}
	return a, !slices.ContainsFunc(a.Options, isUnknown) && !slices.Contains(a.Operands, "-")
}

// pathsIn returns the operands that follow the pattern.
func pathsIn(a parse.Arguments) []string {
	if a.Has("-e --regexp") {
		return a.Operands
	}
	return a.From(1)
}

const (
	sharedSwitches = "ignore-case line-number count files-with-matches files-without-match fixed-strings " +
		"word-regexp line-regexp invert-match only-matching with-filename no-filename null text no-messages " +
		"byte-offset line-buffered "
	sharedValued = "regexp max-count after-context before-context context "
)

// grepQuery returns nil for a grep that filters its input.
func grepQuery(args []string) (*query, error) {
	a, known := parseKnown(args, "0123456789abcEFGhHiIlLnoPrRsTvwxZz", "eABCm",
		sharedSwitches+"recursive dereference-recursive extended-regexp perl-regexp basic-regexp color colour",
		sharedValued+"include exclude exclude-dir binary-files")
	q := &query{program: "grep", operands: pathsIn(a), follows: a.Has("-R --dereference-recursive")}
	isRecursive := q.follows || a.Has("-r --recursive")
	if !known || (!isRecursive && len(q.operands) > 0) {
		return nil, errUseBroker
	} else if !isRecursive {
		return nil, nil
	}
	if len(q.operands) == 0 {
		q.operands = []string{"."}
	}
	for _, option := range a.Options {
		filter := nameFilter{glob: option.Value, includes: option.Name == "--include"}
		switch option.Name {
		case "--include", "--exclude":
			q.filters = append(q.filters, filter)
		case "--exclude-dir":
			filter.glob = strings.TrimRight(filter.glob, "/")
			q.excludedDirs = append(q.excludedDirs, filter)
		default:
			continue
		}
		if strings.ContainsAny(filter.glob, `?[\/`) {
			return nil, errUseBroker
		}
	}
	return q, nil
}

// ripgrepQuery returns nil for an rg that filters its input.
func ripgrepQuery(args []string, command parse.PlainCommand) (*query, error) {
	a, known := parseKnown(args, ".0abcFHiIlLnNoPpsSuUvwx", "eABCgjmMr",
		sharedSwitches+"hidden no-ignore no-ignore-vcs follow smart-case case-sensitive no-heading heading "+
			"no-line-number column vimgrep json multiline multiline-dotall pcre2 count-matches trim stats "+
			"max-columns-preview no-config pretty",
		sharedValued+"glob color colors sort sortr threads max-columns replace")
	unrestricted := len(a.Values("-u"))
	q := &query{
		program: "rg", operands: pathsIn(a), follows: a.Has("-L --follow"),
		hidden:   a.Has("-. --hidden") || unrestricted > 1,
		noIgnore: a.Has("--no-ignore") || unrestricted > 0, noGit: a.Has("--no-ignore-vcs"),
	}
	switch {
	case !known:
		return nil, errUseBroker
	case len(q.operands) == 0 && command.Piped:
		return nil, nil
	case len(q.operands) == 0:
		q.operands, q.readsInput = []string{"."}, !command.NoInput
	}
	for _, glob := range a.Values("-g --glob") {
		rules, err := parseRules(glob)
		if err != nil || len(rules) != 1 {
			return nil, errUseBroker
		}
		q.overrides, q.onlyWhatOverrides = append(q.overrides, rules[0]), q.onlyWhatOverrides || !rules[0].negated
	}
	return q, nil
}
