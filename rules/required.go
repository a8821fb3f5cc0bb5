package rules

import (
	"slices"

	"lena-exec/parse"
)

// applyRequiredRule judges a command by the required rules alone, so that no rule
// of the user's can come first and allow it, and a stricter one still applies.
func (in *inspection) applyRequiredRule(c *parse.Command) {
	in.applyUserRule(c, firstMatch(in.Config.Required, c))
}

// isRequired reports whether the machine requires the rule of that name.
func (c Config) isRequired(rule string) bool {
	return slices.Contains(c.RequiredBuiltin, rule) ||
		slices.ContainsFunc(c.Required, func(r UserRule) bool { return r.Name == rule })
}

// HasRequired reports whether the machine requires any rule.
func (c Config) HasRequired() bool { return len(c.Required)+len(c.RequiredBuiltin) > 0 }

// DeniesByDefault reports whether name is a built-in rule that refuses unless it is set otherwise.
func DeniesByDefault(name string) bool {
	return name != HighImpact && slices.Contains(configurable[:], name)
}

// OnlyRequired is the verdict on a command that is spared all rules but the machine's.
// Those cannot judge a script that does not parse, so that stays refused.
func (v Verdict) OnlyRequired() Verdict {
	if v.Rule == Syntax || v.Rule == Limit {
		return v
	}
	only := Verdict{Finding: Finding{Decision: Allow}}
	only.Findings = slices.DeleteFunc(slices.Clone(v.Findings), func(f Finding) bool { return !f.Required })
	if len(only.Findings) > 0 {
		only.Finding = only.Findings[0]
	}
	return only
}

// NeedsEachYes reports whether a required rule asks. No earlier "always" answers for that.
func (v Verdict) NeedsEachYes() bool {
	return slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Required })
}

// requiredFirst sorts a required question before others, whose earlier answers must not stand for it.
func (f Finding) requiredFirst() int {
	if f.Required && f.Decision == Ask {
		return 0
	}
	return 1
}
