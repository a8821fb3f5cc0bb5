package hook

import (
	"slices"
	"strings"

	"lena-exec/workspace"
)

// patchSection is the part of a patch that is about one file.
type patchSection struct {
	header, path string
	lines        []string
	// unclear says that a client may read the section in another way, or moves the file.
	unclear bool
}

// sectionsOf finds the same headers as parsePatch.
func sectionsOf(text string) (sections []patchSection) {
	text = strings.TrimSuffix(strings.TrimRightFunc(text, isSpace), "\n*** End Patch")
	for line := range strings.SplitSeq(text, "\n") {
		header, path, isHeader := patchHeader(line)
		isOdd := isHeader && (header == patchMove || !strings.HasPrefix(line, header))
		if last := len(sections) - 1; last >= 0 && isHeader {
			sections[last].unclear = sections[last].unclear || isOdd
		} else if last >= 0 {
			sections[last].lines = append(sections[last].lines, line)
		}
		if isHeader {
			sections = append(sections, patchSection{header: header, path: path, unclear: isOdd})
		}
	}
	return sections
}

// patchEdits returns what a patch does to protected files.
func (j judge) patchEdits(text string) (edits []workspace.Edit, err error) {
	for _, section := range sectionsOf(text) {
		changes := []rewrite{section.apply}
		if section.header == patchDelete {
			changes = []rewrite{nil}
		} else if section.unclear {
			changes = append(changes, nil) // it may be moved away
		}
		for _, change := range changes {
			found, err := j.editsOf(section.path, change)
			if err != nil {
				return nil, err
			}
			for _, edit := range found {
				if section.unclear || slices.ContainsFunc(edits, isEditOf(edit.Path)) {
					return nil, unclearEdit(edit.Path)
				}
				edits = append(edits, edit)
			}
		}
	}
	return edits, nil
}

// apply is the section as a rewrite.
func (s patchSection) apply(content string) (next string, exact bool) {
	if s.header == patchAdd {
		_, added, exact := sidesOf(s.lines)
		onlyAdds := !slices.ContainsFunc(s.lines, func(line string) bool { return !strings.HasPrefix(line, "+") })
		return joinLines(added), exact && onlyAdds
	}
	var done []string
	rest, lines := strings.Split(strings.TrimSuffix(content, "\n"), "\n"), s.lines
	for len(lines) > 0 {
		if anchor, opens := strings.CutPrefix(lines[0], "@@"); opens {
			if lines = lines[1:]; anchor != "" {
				at := slices.Index(rest, strings.TrimPrefix(anchor, " "))
				if at < 0 || strings.TrimSpace(anchor) != anchor[1:] { // clients differ in trimming it
					return "", false
				}
				done, rest = append(done, rest[:at+1]...), rest[at+1:]
			}
		}
		end := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "@@") })
		if end < 0 {
			end = len(lines)
		}
		old, replacement, exact := sidesOf(lines[:end])
		at := indexOfLines(rest, old)
		if !exact || at < 0 {
			return "", false
		}
		done, rest, lines = slices.Concat(done, rest[:at], replacement), rest[at+len(old):], lines[end:]
	}
	return joinLines(append(done, rest...)), true
}

// sidesOf returns a hunk's lines before and after.
func sidesOf(hunk []string) (before, after []string, exact bool) {
	for _, line := range hunk {
		if line == "" || !strings.Contains("+- ", line[:1]) {
			return nil, nil, false
		}
		if line[0] != '+' {
			before = append(before, line[1:])
		}
		if line[0] != '-' {
			after = append(after, line[1:])
		}
	}
	return before, after, true
}

// indexOfLines finds the first place of wanted in lines. An empty wanted has none.
func indexOfLines(lines, wanted []string) int {
	for at := 0; len(wanted) > 0 && at+len(wanted) <= len(lines); at++ {
		if slices.Equal(lines[at:at+len(wanted)], wanted) {
			return at
		}
	}
	return -1
}

func joinLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}
