package rules

import (
	"path"
	"slices"

	"lena-exec/parse"
)

// HasOutside reports whether any rule runs a program outside the sandbox.
func (c Config) HasOutside() bool {
	return slices.ContainsFunc(c.User, func(r UserRule) bool { return r.Outside })
}

// RunsOutside reports whether the rule that decides on this very program runs it outside the sandbox.
func (c Config) RunsOutside(argv []string) bool { return c.outsideRule(argv).Outside }

func (c Config) outsideRule(argv []string) UserRule {
	if len(argv) == 0 {
		return UserRule{}
	}
	return firstMatch(c.User, &parse.Command{Name: path.Base(argv[0]), Args: argv[1:]})
}

// Outside judges a program for which RunsOutside is true. The verdict is a refusal
// or a question. Every rule applies, but for the limit on where files may lie:
// that is the sandbox's own, which the operator's rule has lifted.
func (j Judge) Outside(argv []string) Verdict {
	j.alone = true
	verdict, rule := j.Argv(argv), j.Config.outsideRule(argv)
	others := slices.DeleteFunc(verdict.Findings, func(f Finding) bool { return f.Rule == MustBeWithin })
	question := Finding{
		Decision: Ask, Rule: rule.Name, What: shorten(parse.Quote(argv...)) + " would run outside the sandbox",
		Hint: needsApproval,
	}
	refusals := 0 // which come first
	for refusals < len(others) && others[refusals].Decision == Deny {
		refusals++
	}
	verdict.Findings = slices.Insert(others, refusals, question)
	verdict.Finding = verdict.Findings[0]
	return verdict
}

// applyOutsideRule refuses the program wherever it is not the whole command. To
// run it in the sandbox instead would be another result than the person expects.
func (in *inspection) applyOutsideRule(c *parse.Command, rule UserRule) {
	if !in.alone {
		in.add(Finding{
			Decision: Deny, Rule: rule.Name,
			What: shorten(c.Name) + " runs outside the sandbox, and so only as a command of its own",
			Hint: "send it alone, with literal arguments: no cd, pipe, redirection, variable or script around it",
		}, c.Span)
	}
}
