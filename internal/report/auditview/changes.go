package auditview

import (
	"slices"
	"strings"

	"lena-exec/audit"
	"lena-exec/internal/report/changeview"
	"lena-exec/internal/undo"
)

// Changes gives an invocation's diff line by line, if it is still saved. A nil Changes knows of none.
type Changes func(start *audit.Record, yield func(changeview.Line) bool)

const (
	maxDiffLines = 400 // of one invocation
	maxDiffWidth = 500
)

// diff returns the start of an invocation's diff, and then says how to get the rest.
func (changes Changes) diff(v *audit.Invocation) (lines []changeview.Line) {
	if changes == nil || v.Refused() {
		return nil
	}
	changes(&v.Start.Record, func(line changeview.Line) bool {
		if len(lines) == maxDiffLines {
			line = changeview.Line{Style: changeview.Note, Text: "… `lena-exec diff " + safe(v.Start.ID) + "` has it all"}
		}
		line.Text = clip(line.Text, maxDiffWidth)
		lines = append(lines, line)
		return len(lines) <= maxDiffLines
	})
	return lines
}

// relative drops the workspace from the start of a logged path.
func relative(path, root string) string {
	if inside, found := strings.CutPrefix(path, root+"/"); found && root != "" {
		return inside
	}
	return path
}

// isMachinery finds git's own files and dependencies, which say little about what was done.
func isMachinery(path, root string) bool {
	name := relative(path, root)
	return name != path && undo.GroupOf(name) != ""
}

// fileList puts machinery last, or leaves it out if a diff sums it up.
func fileList(list audit.List, root string, isSummedUp bool) audit.List {
	var work, machinery []string
	for _, path := range list.Items {
		if isMachinery(path, root) {
			machinery = append(machinery, relative(path, root))
		} else {
			work = append(work, relative(path, root))
		}
	}
	if isSummedUp {
		return audit.List{Count: list.Count - len(machinery), Items: work}
	}
	return audit.List{Count: list.Count, Items: slices.Concat(work, machinery)}
}
