package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// off is the setting that switches a built-in rule off.
const off = "off"

// Config is the manifest's rules section, as plain data. The zero value
// gives every built-in rule its default.
type Config struct {
	Builtin map[string]string // rule name to "deny", "ask" or "off"
	User    []UserRule        // for each program that runs, the first match decides

	// What the machine requires. No rule of User answers or precedes these.
	Required        []UserRule
	RequiredBuiltin []string // names in Builtin
}

// UserRule allows, refuses or asks about a program with certain arguments.
type UserRule struct {
	Name string
	// Program is a pattern for the program's base name: * is any text, ? any character.
	Program string
	// Args are patterns that must each match an argument. Those that start
	// with "-" match in any position, the others in the order given.
	Args     []string
	Decision Decision
	Message  string
	// Outside runs the program with no sandbox, after a person's yes. Decision must be Ask.
	Outside bool
}

var configurable = [...]string{DownloadExec, DockerSocket, Privileged, Destructive, HighImpact}

// Validate names the first mistake in c and its remedy.
func (c Config) Validate() error {
	for _, rule := range slices.Sorted(maps.Keys(c.Builtin)) {
		if !slices.Contains(configurable[:], rule) {
			return fmt.Errorf("%q is not a built-in rule; use one of %s", rule, strings.Join(configurable[:], ", "))
		}
		if setting := c.Builtin[rule]; setting != string(Deny) && setting != string(Ask) && setting != off {
			return fmt.Errorf("rule %s is set to %q; use deny, ask or off", rule, setting)
		}
	}
	for _, rule := range c.User {
		if err := rule.validate(); err != nil {
			return err
		}
	}
	return nil
}

func (r UserRule) validate() error {
	switch {
	case r.Name == "":
		return fmt.Errorf("the rule for program %q has no name; give it one, for refusals and the log", r.Program)
	case rank(r.Name) < len(reportOrder):
		return fmt.Errorf("rule %q has the name of a built-in rule; choose another", r.Name)
	case r.Program == "":
		return fmt.Errorf("rule %q names no program; give one, or \"*\" for all", r.Name)
	case strings.ContainsAny(r.Program, "/ \t"):
		return fmt.Errorf("rule %q: program %q would never match; give the base name alone, and arguments under args",
			r.Name, r.Program)
	case r.Decision != Allow && r.Decision != Ask && r.Decision != Deny:
		return fmt.Errorf("rule %q has the decision %q; use allow, ask or deny", r.Name, r.Decision)
	case r.Outside && r.Decision != Ask:
		return fmt.Errorf("rule %q runs a program outside, which always needs a person's yes; use the decision ask", r.Name)
	case r.Outside && strings.ContainsAny(r.Program, "*?["):
		return fmt.Errorf("rule %q runs a program outside, so it must name that program, with no wildcard", r.Name)
	}
	return nil
}

var reportOrder = [...]string{
	Syntax, DownloadExec, DockerSocket, Privileged, Destructive, HighImpact, DenyGlobs,
	MustBeWithin, ReadOnly, Protected, Network, Syscall, Tool, Equals, RateLimit, Limit,
}

// rank is a rule's place in reportOrder; the user's rules come after all of it.
func rank(rule string) int {
	if strings.HasPrefix(rule, DenyGlobs) {
		rule = DenyGlobs
	}
	if i := slices.Index(reportOrder[:], rule); i >= 0 {
		return i
	}
	return len(reportOrder)
}
