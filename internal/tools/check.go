package tools

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/rules"
)

// Rules that only a tool's arguments can break.
const (
	ruleOneOf      = "one_of"
	rulePattern    = "pattern"
	ruleMaxLength  = "max_length"
	ruleCredential = "credential"
)

// MaxArguments is the size in bytes of all of a call's arguments together.
const MaxArguments = 8 << 20

// Check judges a call by the manifest, and returns nil if it is allowed. It
// runs, logs and counts nothing: give the finding to the pipeline.
func Check(s *pipeline.Session, name string, args map[string]string) *rules.Finding {
	decision := s.Policy.ToolDecision(name)
	if decision == rules.Deny {
		return notAllowed(s.Policy, name)
	}
	if finding := checkArguments(s, name, args); finding != nil {
		return finding
	}
	if decision == rules.Ask {
		return &rules.Finding{Decision: rules.Ask, Rule: rules.Tool, What: "a person must approve each call of " + name}
	}
	return nil
}

func notAllowed(policy *manifest.Policy, name string) *rules.Finding {
	hint := "the manifest allows no tool at all"
	if names := Callable(policy); len(names) > 0 {
		hint = "the tools are " + strings.Join(names, ", ")
	}
	return deny(rules.Tool, "the manifest does not allow the tool "+excerpt(name), hint)
}

func checkArguments(s *pipeline.Session, name string, args map[string]string) *rules.Finding {
	size := 0
	for arg, value := range args {
		size += len(arg) + len(value)
	}
	if size > MaxArguments {
		return deny(
			rules.Limit,
			fmt.Sprintf("the arguments take more than %d MiB", MaxArguments>>20),
			"send less in one call",
		)
	}
	tool, listed := s.Policy.Tools[name]
	if !listed && !IsBuiltin(name) {
		return checkCredentials(s, name, nil, args) // a client's own tool, under `default: allow`
	}
	signature := SignatureOf(s.Policy, name)
	// Credentials come first, so that no other message repeats a piece of one.
	if finding := checkCredentials(s, name, signature.Args, args); finding != nil {
		return finding
	}
	if finding := cmp.Or(checkPlaces(s, name, args), checkNames(name, signature, args)); finding != nil {
		return finding
	}
	for _, arg := range slices.Sorted(maps.Keys(args)) {
		if finding := checkValue(arg, signature.Args[arg], args[arg]); finding != nil {
			return finding
		}
	}
	if name == manifest.RunShell {
		return checkCommand(s, args)
	}
	_, finding := expand(tool, args)
	return finding
}

func checkNames(tool string, signature Signature, args map[string]string) *rules.Finding {
	known := slices.Sorted(maps.Keys(signature.Args))
	hint := "it takes " + cmp.Or(strings.Join(known, ", "), "no arguments")
	for _, arg := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(known, arg) {
			return deny(rules.Tool, tool+" has no argument "+excerpt(arg), hint)
		}
	}
	for _, arg := range known {
		// A hook judges a client's paths first, without the content.
		_, given := args[arg]
		if !given && !signature.Args[arg].Optional && (tool != manifest.WriteFile || arg != argContent) {
			return deny(rules.Tool, tool+" needs the argument "+arg, hint)
		}
	}
	return nil
}

// checkValue applies the constraints that concern a value as text.
func checkValue(arg string, c manifest.Constraint, value string) *rules.Finding {
	switch {
	case c.HasEquals && value != c.Equals:
		return deny(rules.Equals, arg+" cannot be "+excerpt(value), "the only value allowed is "+excerpt(c.Equals))
	case c.OneOf != nil && !slices.Contains(c.OneOf, value):
		return deny(ruleOneOf, arg+" cannot be "+excerpt(value), "use one of "+strings.Join(c.OneOf, ", "))
	case c.MaxLength > 0 && utf8.RuneCountInString(value) > c.MaxLength:
		return deny(ruleMaxLength, arg+" is too long", fmt.Sprintf("keep it to %d characters", c.MaxLength))
	case c.Pattern != "" && !matchesWhole(c.Pattern, value):
		return deny(rulePattern, arg+" cannot be "+excerpt(value), "all of it must match "+c.Pattern)
	}
	return nil
}

func matchesWhole(pattern, value string) bool {
	expression, err := regexp.Compile(`\A(?:` + pattern + `)\z`)
	return err == nil && expression.MatchString(value)
}

// isFixed reports whether the manifest spells out every value that c allows.
func isFixed(c manifest.Constraint) bool { return c.HasEquals || c.OneOf != nil }

func isRefusal(finding *rules.Finding) bool { return finding != nil && finding.Decision == rules.Deny }

func deny(rule, what, hint string) *rules.Finding {
	return &rules.Finding{Decision: rules.Deny, Rule: rule, What: what, Hint: hint}
}

// excerpt quotes a caller's text for a message. Long text is left out whole,
// since redaction would not recognise half a secret.
func excerpt(text string) string {
	const most = 120
	if len(text) > most {
		return fmt.Sprintf("a text of %d bytes", len(text))
	}
	return `"` + text + `"`
}
