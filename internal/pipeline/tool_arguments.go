package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"lena-exec/internal/manifest"
	"lena-exec/rules"
)

// MaxArguments is the size in bytes of all of a call's arguments together.
const MaxArguments = 8 << 20

// checkTool judges a call with these arguments by the manifest, and returns nil if it is allowed.
func (in *invocation) checkTool(args map[string]string) *rules.Finding {
	decision := in.policy.ToolDecision(in.Tool)
	if decision == rules.Deny {
		return notAllowed(in.policy, in.Tool)
	}
	if finding := in.checkArguments(args); finding != nil || decision == rules.Allow {
		return finding
	}
	what := "a person must approve each call of " + in.Tool
	if in.Tool == manifest.RunShell {
		what = "the manifest wants a person to approve each command"
	}
	return &rules.Finding{Decision: rules.Ask, Rule: rules.Tool, What: what, Required: in.policy.Required.Asks(in.Tool)}
}

func notAllowed(policy *manifest.Policy, name string) *rules.Finding {
	hint := "the manifest allows no tool at all"
	if names := Callable(policy); len(names) > 0 {
		hint = "the tools are " + strings.Join(names, ", ")
	}
	return deny(rules.Tool, "the manifest does not allow the tool "+Excerpt(name), hint)
}

func (in *invocation) checkArguments(args map[string]string) *rules.Finding {
	name, size := in.Tool, 0
	for arg, value := range args {
		size += len(arg) + len(value)
	}
	if size > MaxArguments {
		what := fmt.Sprintf("the arguments take more than %d MiB", MaxArguments>>20)
		return deny(rules.Limit, what, "send less in one call")
	}
	tool, listed := in.policy.Tools[name]
	if !listed && !IsBuiltin(name) {
		return in.checkCredentials(nil, args) // a client's own tool, under `default: allow`
	}
	signature := SignatureOf(in.policy, name)
	// Credentials come first, so that no other message repeats a piece of one.
	if finding := in.checkCredentials(signature.Args, args); finding != nil {
		return finding
	}
	if finding := cmp.Or(in.checkPlaces(args), checkNames(name, signature, args)); finding != nil {
		return finding
	}
	for _, arg := range slices.Sorted(maps.Keys(args)) {
		if finding := checkValue(arg, signature.Args[arg], args[arg]); finding != nil {
			return finding
		}
	}
	if name == manifest.RunShell {
		return in.checkShell(args)
	}
	_, finding := expand(tool, args)
	return finding
}

func checkNames(tool string, signature Signature, args map[string]string) *rules.Finding {
	known := slices.Sorted(maps.Keys(signature.Args))
	hint := "it takes " + cmp.Or(strings.Join(known, ", "), "no arguments")
	for _, arg := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(known, arg) {
			return deny(rules.Tool, tool+" has no argument "+Excerpt(arg), hint)
		}
	}
	for _, arg := range known {
		_, given := args[arg]
		// A hook has a client's paths judged first, without the content.
		mayComeLater := tool == manifest.WriteFile && arg == ArgContent
		if !given && !signature.Args[arg].Optional && !mayComeLater {
			return deny(rules.Tool, tool+" needs the argument "+arg, hint)
		}
	}
	return nil
}

// checkValue applies the constraints that concern a value as text.
func checkValue(arg string, c manifest.Constraint, value string) *rules.Finding {
	switch {
	case c.HasEquals && value != c.Equals:
		return deny(rules.Equals, arg+" cannot be "+Excerpt(value), "the only value allowed is "+Excerpt(c.Equals))
	case c.OneOf != nil && !slices.Contains(c.OneOf, value):
		return deny(rules.OneOf, arg+" cannot be "+Excerpt(value), "use one of "+strings.Join(c.OneOf, ", "))
	case c.MaxLength > 0 && utf8.RuneCountInString(value) > c.MaxLength:
		return deny(rules.MaxLength, arg+" is too long", fmt.Sprintf("keep it to %d characters", c.MaxLength))
	case c.Pattern != "" && !matchesWhole(c.Pattern, value):
		return deny(rules.Pattern, arg+" cannot be "+Excerpt(value), "all of it must match "+c.Pattern)
	}
	return nil
}

func matchesWhole(pattern, value string) bool {
	expression, err := regexp.Compile(`\A(?:` + pattern + `)\z`)
	return err == nil && expression.MatchString(value)
}

// isFixed reports whether the manifest spells out every value that c allows.
func isFixed(c manifest.Constraint) bool { return c.HasEquals || c.OneOf != nil }

// Excerpt quotes a caller's text for a message. Long text is left out whole,
// since redaction would not recognise half a secret.
func Excerpt(text string) string {
	const most = 120
	if len(text) > most {
		return fmt.Sprintf("a text of %d bytes", len(text))
	}
	return `"` + text + `"`
}
