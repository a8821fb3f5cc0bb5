// Package environ decides which environment variables a command sees.
//
// Names and shapes find the usual credentials, not all of them: a secret with
// an innocent name and no known shape passes unless the manifest denies it, or
// passes only a list.
package environ

import (
	"path"
	"slices"
	"strings"

	"lena-exec/audit/redact"
	"lena-exec/parse"
)

// Spec is the environment policy as plain data. A name may hold * for any text.
// The fields are in the order in which they decide.
type Spec struct {
	Set      []string // NAME=value, whatever the caller had
	Granted  []string // to this one tool or agent
	Deny     []string
	Allow    []string
	Reserved []string // granted to some tool or agent, and so to nothing else
	Inherit  bool     // pass whatever looks harmless, not only the basic list
}

// Get returns a variable's value, or "".
func Get(env []string, name string) string {
	value, _ := parse.LookupEnv(env, name)
	return value
}

// With returns env with each NAME=value of entries in place of any that it had.
func With(env []string, entries ...string) []string {
	kept := slices.DeleteFunc(slices.Clone(env), func(old string) bool {
		prefix := old[:strings.IndexByte(old, '=')+1]
		return prefix != "" &&
			slices.ContainsFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return append(kept, entries...)
}

// Filter splits env into what the command gets and what it does not.
func Filter(spec Spec, env []string) (kept []string, withheld map[string]string) {
	kept = make([]string, 0, len(env))
	withheld = map[string]string{}
	for _, entry := range env {
		name, value, valid := strings.Cut(entry, "=")
		if !valid {
			continue
		}
		if spec.passes(name, value) {
			kept = append(kept, entry)
		} else {
			withheld[name] = value
		}
	}
	kept = withholdCopies(spec, kept, withheld)
	kept = closeGitConfigGaps(spec, kept, env, withheld)
	for _, entry := range spec.Set {
		name, _, _ := strings.Cut(entry, "=")
		delete(withheld, name)
	}
	return With(kept, spec.Set...), withheld
}

func (s Spec) passes(name, value string) bool {
	switch {
	case slices.Contains(s.Granted, name):
		return true
	case s.Denies(name):
		return false
	case slices.Contains(s.Allow, name):
		return true
	}
	// NODE_* is meant to pass NODE_ENV, not NODE_AUTH_TOKEN.
	inherited := (s.Inherit || matchesAny(s.Allow, name)) && !matchesAny(s.Reserved, name)
	wanted := inherited || isBasic(name) || matchesAny(s.Granted, name)
	return wanted && !leadsOut(name) && !isCredential(name, value)
}

// passesByName reports whether the operator passed this very variable, whatever it holds.
func (s Spec) passesByName(name string) bool {
	return slices.Contains(s.Granted, name) || slices.Contains(s.Allow, name)
}

// withholdCopies also withholds each variable that holds a withheld secret, in any spelling.
func withholdCopies(spec Spec, kept []string, withheld map[string]string) []string {
	// A variable that the manifest withholds may be no secret, as AWS_REGION under "AWS_*".
	const shortestUnnamedSecret = 16
	var secrets []string
	for name, value := range withheld {
		chosen := matchesAny(spec.Deny, name) || matchesAny(spec.Reserved, name)
		if isCredential(name, value) || (chosen && len(value) >= shortestUnnamedSecret) {
			secrets = append(append(secrets, value), carried(name, value)...)
		}
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return !isDistinctive(secret) })
	if len(secrets) == 0 {
		return kept
	}
	redactor := redact.New(secrets)
	return slices.DeleteFunc(kept, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		isCopy := !isBasic(name) && !spec.passesByName(name) && slices.ContainsFunc(readings(value), redactor.Contains)
		if isCopy {
			withheld[name] = value
		}
		return isCopy
	})
}

// Denies ignores letter case: whoever denies http_proxy means HTTP_PROXY too,
// unless the manifest allows that very name.
func (s Spec) Denies(name string) bool {
	inOtherCase := func(pattern string) bool {
		return matchesAny([]string{strings.ToUpper(pattern)}, strings.ToUpper(name))
	}
	return matchesAny(s.Deny, name) || (slices.ContainsFunc(s.Deny, inOtherCase) && !slices.Contains(s.Allow, name))
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern is compared as it is
		return matched || pattern == name
	})
}

// Credentials returns the values that should never be logged or shown, whether
// or not the command gets them. named are variables known to be secret, such
// as a Spec's Reserved.
func Credentials(env []string, named ...string) []string {
	var values []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		// A short value, such as a pull request's number, would blot out ordinary text.
		namedSecret := len(value) >= 8 && slices.Contains(named, name) && !isBasic(name) && !isLocation(name, value)
		if namedSecret || isCredential(name, value) {
			values = append(append(values, value), carried(name, value)...)
		}
	}
	return values
}
