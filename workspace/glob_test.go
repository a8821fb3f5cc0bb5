package workspace

import (
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

// The shortcuts before the matcher must never turn a match away.
func FuzzGlobShortcuts(f *testing.F) {
	for _, seed := range [][2]string{
		{"**/.env", "a/.ENV"}, {"**/*_secret*", "my_secrets/key"}, {"**/.ssh/*", ".ssh/id"}, {"**/a?c", "x/abc"},
		{"/w/*.key", "a.key"}, {"customers/**", "customers"}, {"**/{a,b}.txt", "b.txt"}, {"**/data", "x/data/y"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, relative string) {
		if !doublestar.ValidatePattern(pattern) || len(pattern) > 40 || strings.Count(pattern, "*") > 6 || strings.Contains("/"+relative+"/", "//") {
			return
		}
		n := nameOf("/w/"+relative, "/w")
		for _, g := range append(plainGlobs([]string{pattern}), manifestGlobs([]string{pattern})...) {
			subject := n.relative
			if strings.HasPrefix(g.lower, "/") {
				subject = n.whole
			}
			if got, want := g.matches(n), doublestar.MatchUnvalidated(g.lower, subject); got != want {
				t.Errorf("%q on %q: got %t, want %t", g.lower, subject, got, want)
			}
		}
	})
}
