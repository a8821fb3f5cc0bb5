package manifest

import (
	"slices"
	"strings"

	"lena-exec/rules"
)

// finishRules reads each rule whole, since its keys only make sense together.
func (b *builder) finishRules(all settings) {
	var done []string
	for _, s := range all {
		if s.Key[0] != "rules" || slices.Contains(done, s.Key[1]) {
			continue
		}
		done = append(done, s.Key[1])
		if err := b.addRule(all, s).Validate(); err != nil {
			b.fail(s.Origin, "rules: ", err.Error())
		}
	}
}

// addRule adds the rule whose first setting is s, and returns it alone.
func (b *builder) addRule(all settings, s Setting) (alone rules.Config) {
	name := s.Key[1]
	values := func(key string) []string {
		if found := all.find("rules", name, key); found != nil {
			return found.texts()
		}
		return nil
	}
	text := func(key string) string { return strings.Join(values(key), "") }

	decision, outside := text("decision"), text("outside") == "true"
	if outside && decision == "" {
		decision = string(rules.Ask)
	}
	switch {
	case decision == "":
		b.fail(s.Origin, "rules.", name, ` needs a decision; add "decision: deny", ask or allow`)
	case values("program") == nil && values("args") == nil && values("message") == nil && !outside:
		alone.Builtin = map[string]string{name: decision}
		if b.Rules.Builtin == nil {
			b.Rules.Builtin = map[string]string{}
		}
		b.Rules.Builtin[name] = decision
	case decision != "off":
		alone.User = b.ruleReadings(s.Origin, rules.UserRule{
			Name: name, Program: text("program"), Args: values("args"),
			Decision: rules.Decision(decision), Message: text("message"), Outside: outside,
		})
		if s.Origin.isRequired() {
			b.Rules.Required = append(b.Rules.Required, alone.User...)
		} else {
			b.Rules.User = append(b.Rules.User, alone.User...)
		}
	}
	return alone
}

// ruleReadings sees to it that a rule which refuses or asks matches what it
// seems to. args: ["push --force"] may mean one argument or two, so it gets both.
func (b *builder) ruleReadings(at Origin, rule rules.UserRule) []rules.UserRule {
	if rule.Decision == rules.Allow {
		return []rules.UserRule{rule}
	}
	if strings.Contains(rule.Program, ",") || (rule.Program != "[" && isNoWildcardPattern(rule.Program)) {
		b.fail(at, "rules.", rule.Name, ": the program ", excerpt(rule.Program),
			" would never match; name one program, with only * and ? as wildcards")
	}
	split := rule
	split.Args = nil
	for _, arg := range rule.Args {
		if isChoiceOfWords(arg) {
			b.fail(at, "rules.", rule.Name, ": the argument ", excerpt(arg),
				" looks like a choice, but would be compared as it stands; write a rule for each word")
		}
		for word := range strings.FieldsSeq(arg) {
			split.Args = append(split.Args, strings.TrimSuffix(word, ","))
		}
	}
	if len(split.Args) > len(rule.Args) {
		return []rules.UserRule{rule, split}
	}
	return []rules.UserRule{rule}
}

// isChoiceOfWords finds apply|destroy, (apply|destroy) and {apply,destroy}.
func isChoiceOfWords(arg string) bool {
	separator := "|"
	if strings.HasPrefix(arg, "{") {
		separator = ","
	}
	words := strings.Split(strings.Trim(arg, "{}()^$"), separator)
	isNoWord := func(word string) bool { return !isName(strings.TrimSpace(word)) }
	return len(words) > 1 && !slices.ContainsFunc(words, isNoWord)
}
