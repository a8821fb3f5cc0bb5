package egress

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// Request is what rules judge of an HTTP request.
type Request struct {
	Method string
	Path   string // escaped as the server will get it, without the query
	// Download says that it only fetches, as Rule.DownloadOnly means it.
	Download bool
	// Upgrade says that it opens a WebSocket, which starts as a GET and then sends freely.
	Upgrade bool
	// Updates are what a git push asks for.
	Updates []RefUpdate
}

// RefUpdate is one command of a git push.
type RefUpdate struct {
	Ref    string
	Delete bool
}

// String spells the update as Rule.Push would allow it.
func (u RefUpdate) String() string {
	if u.Delete {
		return ":" + u.Ref
	}
	return u.Ref
}

// RefError is the refusal of a push for one of its updates.
type RefError struct{ RefUpdate }

func (e RefError) Error() string {
	if e.Delete {
		return fmt.Sprintf("%+q may not be deleted", e.Ref)
	}
	return fmt.Sprintf("%+q is not a ref that may be pushed", e.Ref)
}

// The other reasons for which a request is refused.
var (
	ErrOddPath      = errors.New("its path has a dot segment or a control character")
	ErrPath         = errors.New("its path is not allowed")
	ErrMethod       = errors.New("its method is not allowed")
	ErrUpgrade      = errors.New("a WebSocket can send data, so it needs POST to be allowed")
	ErrDownloadOnly = errors.New("the host is allowed for download only")
)

// Judge returns nil if a rule allows the request, and else the most telling refusal.
func (w Watch) Judge(r Request) error {
	if len(w.Rules) == 0 {
		return nil
	}
	if !IsPlainPath(r.Path) {
		return ErrOddPath
	}
	refusal := ErrPath
	var fitting []Rule
	for _, rule := range w.Rules {
		if err := rule.judge(r); err == nil {
			fitting = append(fitting, rule)
		} else if !errors.Is(err, ErrPath) {
			refusal = err
		}
	}
	if len(fitting) == 0 {
		return refusal
	}
	for _, update := range r.Updates {
		if !slices.ContainsFunc(fitting, func(rule Rule) bool { return rule.allowsUpdate(update) }) {
			return RefError{update}
		}
	}
	return nil
}

// JudgesPushes reports whether a rule names refs, so that Request.Updates is needed.
func (w Watch) JudgesPushes() bool {
	return slices.ContainsFunc(w.Rules, func(r Rule) bool { return r.Push != nil })
}

func (rule Rule) judge(r Request) error {
	hasMethod := func(method string) bool { return rule.Methods == nil || slices.Contains(rule.Methods, method) }
	switch {
	case rule.Paths != nil && !slices.ContainsFunc(rule.Paths, func(glob string) bool { return matchPath(glob, r.Path) }):
		return ErrPath
	case rule.DownloadOnly && !r.Download:
		return ErrDownloadOnly
	case !hasMethod(r.Method):
		return ErrMethod
	case r.Upgrade && !hasMethod("POST"):
		return ErrUpgrade
	}
	return nil
}

func (rule Rule) allowsUpdate(u RefUpdate) bool {
	// As in a refspec, * goes past slashes. No ref holds a space, so that can stand for them.
	flat := func(text string) string { return strings.ReplaceAll(text, "/", " ") }
	matches := func(pattern string) bool {
		matched, _ := path.Match(flat(pattern), flat(u.String()))
		return matched
	}
	return rule.Push == nil || (isRefName(u.Ref) && slices.ContainsFunc(rule.Push, matches))
}

// IsPlainPath refuses a path that some server would resolve to another: one
// with "." or "..", under any depth of escapes, between backslashes, or before ";".
func IsPlainPath(escaped string) bool {
	const mostLayers = 4
	text, err := url.PathUnescape(escaped)
	// Some servers take an overlong UTF-8 sequence for a dot.
	if err != nil || !strings.HasPrefix(escaped, "/") || !utf8.ValidString(text) {
		return false
	}
	// A second decoder may be lenient, so only what could spell a dot segment is undone again.
	again := strings.NewReplacer("%25", "%", "%2e", ".", "%2f", "/", "%5c", `\`, "%3b", ";", "%32", "2", "%35", "5",
		"%65", "e", "%45", "e", "%66", "f", "%46", "f", "%u002e", ".", "．", ".", "／", "/")
	for layer := 0; strings.ContainsAny(text, "%．／"); layer++ {
		inner := again.Replace(strings.ToLower(text))
		if inner == text {
			break
		}
		if text = inner; layer == mostLayers {
			return false
		}
	}
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' || r == '\\' }) {
		name := segment[:strings.IndexAny(segment+";", ";?#")]
		if strings.HasPrefix(name, ".") && strings.Trim(name, ". ") == "" {
			return false
		}
	}
	return !strings.ContainsFunc(text, unicode.IsControl)
}

// matchPath wants a match both for a server that takes %2F for a slash and for
// one that does not. In npm's @scope%2Fname it is a slash to all.
func matchPath(glob, escaped string) bool {
	decoded := unescapeSegments(escaped, "/", false)
	// Servers merge slashes and drop ";..." from a segment, which would shift what a * stands for.
	shifts := strings.Contains(decoded, "//") || strings.Contains(decoded, "/;") || strings.Contains(decoded, `\`)
	return !shifts &&
		doublestar.MatchUnvalidated(unescapeSegments(glob, "/", true), decoded) &&
		doublestar.MatchUnvalidated(unescapeSegments(glob, "\x00", true), unescapeSegments(escaped, "\x00", false))
}

// unescapeSegments decodes a path, with slash in place of each %2F. In a glob,
// an escaped wildcard stays a plain character.
func unescapeSegments(escaped, slash string, isGlob bool) string {
	if !strings.Contains(escaped, "%") {
		return escaped
	}
	if isGlob {
		for _, code := range [...]string{"%2A", "%2a", "%3F", "%3f", "%5B", "%5b", "%7B", "%7b"} {
			escaped = strings.ReplaceAll(escaped, code, `\`+code)
		}
	}
	segments := strings.Split(escaped, "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // both globs and paths have been checked
		if !strings.HasPrefix(segments[i], "@") {
			segments[i] = strings.ReplaceAll(segments[i], "/", slash)
		}
	}
	return strings.Join(segments, "/")
}
