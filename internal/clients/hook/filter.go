package hook

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

const (
	maxGlob         = 1024 // bytes
	maxAlternatives = 256  // once braces are expanded
)

// filter tells which files a search's glob is sure to leave out. The client may
// give the glob to ripgrep, git or grep, which differ on what * and / mean, so
// it errs towards a match. An empty filter matches all.
type filter []string

func newFilter(globs []string) (filter, error) {
	var include filter
	all := false
	for _, glob := range globs {
		patterns, err := alternatives(glob)
		if err != nil {
			return nil, err
		}
		for _, pattern := range patterns {
			// To git, these reach beyond the directory that is searched.
			if strings.Contains(pattern, "..") || strings.HasPrefix(pattern, ":") {
				return nil, errors.New("a glob must neither hold .. nor start with a colon; set the directory instead")
			}
			all = all || pattern == "" || strings.ContainsAny(pattern, `![]\(){}?#`) ||
				strings.TrimFunc(pattern, isSpace) != pattern
			pattern = strings.Trim(strings.TrimPrefix(path.Clean(pattern), "."), "/")
			include = append(include, strings.ToLower(strings.NewReplacer("**/", "*", "/**", "*").Replace(pattern)))
		}
	}
	if all {
		return nil, nil
	}
	return include, nil
}

// mayMatch reports whether a pattern's literal parts occur in file in order, the
// last of them at the end of the file's name or of a directory's.
func (f filter) mayMatch(file string) bool {
	file = strings.ToLower(file) + "/"
patterns:
	for _, pattern := range f {
		rest := file
		for part := range strings.SplitSeq(pattern+"/", "*") {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				continue patterns
			}
		}
		return true
	}
	return len(f) == 0
}

// alternatives expands a glob's braces.
func alternatives(glob string) ([]string, error) {
	if len(glob) > maxGlob {
		return nil, fmt.Errorf("a glob is longer than %d bytes", maxGlob)
	}
	var done []string
	for pending := []string{glob}; len(pending) > 0; {
		next := pending[0]
		pending = pending[1:]
		end := strings.IndexByte(next, '}')
		start := strings.LastIndexByte(next[:max(end, 0)], '{')
		if start < 0 {
			done = append(done, next)
			continue
		}
		for choice := range strings.SplitSeq(next[start+1:end], ",") {
			pending = append(pending, next[:start]+choice+next[end+1:])
		}
		if len(pending)+len(done) > maxAlternatives {
			return nil, fmt.Errorf("a glob has more than %d alternatives", maxAlternatives)
		}
	}
	return done, nil
}
