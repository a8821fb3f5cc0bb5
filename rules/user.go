package rules

import (
	"cmp"
	"slices"
	"strings"

	"lena-exec/parse"
)

// userRules applies the first of the manifest's rules that matches a command.
// The built-in rules' findings about that command start at index builtin.
func (h *hearing) userRules(c *parse.Command, builtin int) {
	at := slices.IndexFunc(h.Config.User, func(r UserRule) bool { return r.matches(c) })
	if at < 0 {
		return
	}
	rule := h.Config.User[at]
	if rule.Decision != Allow {
		h.add(Finding{
			Decision: rule.Decision, Rule: rule.Name,
			What: "the manifest has a rule about " + shorten(strings.Join(append([]string{c.Name}, c.Args...), " ")),
			Hint: cmp.Or(rule.Message, "do without it, or ask the operator"),
		}, c.Span)
		return
	}
	// A rule that spells out arguments answers the question about them. It lifts
	// no refusal: allowing docker is not meant to allow --privileged.
	if len(rule.Args) > 0 {
		kept := slices.DeleteFunc(h.findings[builtin:], func(f Finding) bool { return f.Decision == Ask })
		h.perRule = nil
		h.findings = h.findings[:builtin+len(kept)]
	}
}

func (r UserRule) matches(c *parse.Command) bool {
	// A wildcard is about programs; `cd` and `echo` are the shell's own.
	if c.Builtin && r.Program != c.Name || !matchText(r.Program, c.Name) {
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
	inCluster := len(pattern) == 2 && len(name) > 2 && name[0] == '-' && name[1] != '-' && strings.Contains(name[1:], pattern[1:])
	return inCluster || matchText(pattern, arg) || matchText(pattern, name)
}

func matchText(pattern, text string) bool { return pattern == text || parse.Match(pattern, text) }
