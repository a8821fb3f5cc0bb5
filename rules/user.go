package rules

import (
	"cmp"
	"slices"
	"strings"

	"lena-exec/parse"
)

// firstMatch returns the first of rules that matches a command, or the zero rule.
func firstMatch(rules []UserRule, command *parse.Command) UserRule {
	if at := slices.IndexFunc(rules, func(r UserRule) bool { return r.matches(command) }); at >= 0 {
		return rules[at]
	}
	return UserRule{}
}

func (in *inspection) applyUserRule(c *parse.Command, rule UserRule) {
	if rule.Outside {
		in.applyOutsideRule(c, rule)
	} else if rule.Decision == Deny || rule.Decision == Ask {
		source := "the manifest"
		if in.Config.isRequired(rule.Name) {
			source = "this machine's required.yaml"
		}
		in.add(Finding{
			Decision: rule.Decision, Rule: rule.Name,
			What: source + " has a rule about " + shorten(strings.Join(append([]string{c.Name}, c.Args...), " ")),
			Hint: cmp.Or(rule.Message, "do without it, or ask the operator"),
		}, c.Span)
	}
}

func (r UserRule) matches(c *parse.Command) bool {
	// A wildcard is about programs; `cd` and `echo` are the shell's own.
	if (c.Builtin && r.Program != c.Name) || !matchText(r.Program, c.Name) {
		return false
	}
	rest := c.Args
	for _, pattern := range r.Args {
		if strings.HasPrefix(pattern, "-") {
			if !slices.ContainsFunc(c.Args, func(arg string) bool { return matchOption(pattern, arg) }) {
				return false
			}
			continue
		}
		at := slices.IndexFunc(rest, func(arg string) bool { return matchText(pattern, arg) })
		if at < 0 {
			return false
		}
		rest = rest[at+1:]
	}
	return true
}

// matchOption also finds --name in --name=value, and -f in -rf.
func matchOption(pattern, arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	isCluster := len(name) > 2 && name[0] == '-' && name[1] != '-'
	inCluster := isCluster && len(pattern) == 2 && strings.Contains(name[1:], pattern[1:])
	return inCluster || matchText(pattern, arg) || matchText(pattern, name)
}

func matchText(pattern, text string) bool { return pattern == text || parse.Match(pattern, text) }
