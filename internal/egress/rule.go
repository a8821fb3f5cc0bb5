package egress

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Rule narrows an allowed host to some HTTP requests. A nil list does not
// narrow, and an empty one allows nothing.
type Rule struct {
	Methods []string
	Paths   []string // globs
	Push    []string // git refs, with * for any text; after a colon, refs that may be deleted
	// DownloadOnly allows GET and HEAD, and the POSTs of git fetch and npm audit.
	DownloadOnly bool
}

// The words that follow the host in the text of an entry.
const (
	downloadOnlyWord = "download-only"
	methodKey        = "method"
	pathKey          = "path"
	pushKey          = "push"
)

// Entry returns the text for Spec.Allow that narrows host by r, such as
// "api.example.com method=GET path=/repos/**". No item of r may hold a space.
func (r Rule) Entry(host string) string {
	words := []string{host}
	if r.DownloadOnly {
		words = append(words, downloadOnlyWord)
	}
	add := func(key string, items []string) {
		if items != nil && len(items) == 0 {
			words = append(words, key+"=")
		}
		for _, item := range items {
			words = append(words, key+"="+item)
		}
	}
	add(methodKey, r.Methods)
	add(pathKey, r.Paths)
	add(pushKey, r.Push)
	return strings.Join(words, " ")
}

// SplitEntry reverses Rule.Entry. The rule is nil if the entry allows its host whole.
func SplitEntry(text string) (host string, _ *Rule, _ error) {
	words := strings.Fields(text)
	first := slices.IndexFunc(words, func(w string) bool { return w == downloadOnlyWord || strings.Contains(w, "=") })
	if first < 1 {
		return text, nil, nil
	}
	rule := &Rule{}
	for _, word := range words[first:] {
		if err := rule.add(word); err != nil {
			return "", nil, err
		}
	}
	return strings.Join(words[:first], " "), rule, nil
}

func (r *Rule) add(word string) error {
	key, item, hasItem := strings.Cut(word, "=")
	var list *[]string
	var check func(string) error
	switch {
	case word == downloadOnlyWord:
		r.DownloadOnly = true
		return nil
	case hasItem && key == methodKey:
		list, check, item = &r.Methods, checkMethod, strings.ToUpper(item)
	case hasItem && key == pathKey:
		list, check = &r.Paths, checkPathGlob
	case hasItem && key == pushKey:
		list, check = &r.Push, checkRefPattern
	default:
		return fmt.Errorf("%q is none of method=, path=, push= and download-only", word)
	}
	if *list == nil {
		*list = []string{}
	}
	if item == "" {
		return nil
	}
	*list = append(*list, item)
	return check(item)
}

func checkMethod(method string) error {
	if !consistsOf(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") {
		return fmt.Errorf("%q is not an HTTP method, such as GET", method)
	}
	return nil
}

func checkPathGlob(glob string) error {
	_, err := url.PathUnescape(glob)
	switch {
	case !strings.HasPrefix(glob, "/"):
		return fmt.Errorf("the path %q must start with /", glob)
	case strings.ContainsAny(glob, "?#"):
		return fmt.Errorf("the path %q holds a query, which rules do not judge; leave it out", glob)
	case err != nil || !doublestar.ValidatePattern(glob):
		return fmt.Errorf("the path %q is not a glob such as /repos/acme/**", glob)
	}
	return nil
}

func checkRefPattern(pattern string) error {
	ref := strings.TrimPrefix(pattern, ":")
	if !strings.HasPrefix(ref, "refs/") || !isRefName(strings.ReplaceAll(ref, "*", "x")) {
		return fmt.Errorf("%q is not a ref's whole name, such as refs/heads/agent/*", pattern)
	}
	return nil
}

// isRefName refuses what git does, and what a server could take for another ref.
func isRefName(ref string) bool {
	isForbidden := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	hasOddPart := strings.Contains(ref, "..") || strings.Contains(ref, "//") || strings.Contains(ref, "/.")
	return !hasOddPart && !strings.ContainsFunc(ref, isForbidden)
}

// parseAllowed reads an entry of Spec.Allow, which may carry a rule.
func parseAllowed(text string) (entry, error) {
	host, rule, err := SplitEntry(text)
	if err != nil {
		return entry{}, err
	}
	e, err := parseEntry(host)
	e.rule = rule
	return e, err
}

// Credential says where a secret's value comes from, and which hosts may get it.
// The value itself is no part of the policy.
type Credential struct {
	Name    string   // the variable in which commands find the placeholder
	Hosts   []string // HOST[:PORTS]; they are allowed, as far as no entry narrows them
	Headers []string // that carry it, besides the well-known ones
	// The value is Command's output, or File's content, or else the variable Name.
	Command []string
	File    string
}

// ValidateCredentialHost checks one of Credential.Hosts.
func ValidateCredentialHost(text string) error {
	_, err := parseCredentialHost(text)
	return err
}

func parseCredentialHost(text string) (entry, error) {
	e, err := parseEntry(text)
	isAnyName, isRange := e.wildcard && e.name == "", e.prefix.IsValid() && !e.prefix.IsSingleIP()
	if err == nil && (isAnyName || isRange) {
		err = errors.New(text + " would give the credential to anyone's server; name its hosts")
	}
	return e, err
}
