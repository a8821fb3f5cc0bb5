package gate

import (
	"bytes"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"lena-exec/audit"
	"lena-exec/workspace"
)

// maxDiff is the size in bytes of the longest change that can be put to a person.
const maxDiff = 256 << 10

// ShownEdit is an edit of a protected file, as a person sees it.
type ShownEdit struct {
	Path    []byte   `json:"path"` // not a string, in which JSON would change bytes that are not UTF-8
	From    string   `json:"from"` // the ID of the version that is there
	To      []string `json:"to"`   // and of those that a yes allows
	Summary string   `json:"summary"`
	Diff    string   `json:"diff"` // safe for a terminal
}

func showEdit(edit workspace.Edit) ShownEdit {
	from, to := edit.From, edit.To
	shown := ShownEdit{Path: []byte(edit.Path), From: from.ID(), To: []string{to.ID()}}
	switch {
	case !to.Exists():
		shown.Summary = "deleted"
	case !from.Exists():
		shown.Summary = "new " + to.Kind()
	case from.Kind() != to.Kind():
		shown.Summary = "from " + from.Kind() + " to " + to.Kind()
	default:
		shown.Summary = "changed"
	}
	if to.IsLink() {
		shown.Summary += "; whatever it leads to will count as its content"
	} else if to.Exists() && !bytes.Equal(from.Content, to.Content) {
		// A new hook is written first and made executable next. That needs no second question.
		shown.To = append(shown.To, workspace.FileVersion(to.Content, 0o755).ID())
	}
	shown.Diff = printableDiff(from.Content, to.Content)
	return shown
}

// printableDiff spells out all that could hide a line or act on a terminal. Each line
// keeps the diff's mark in front, so none can pass for a part of the question.
func printableDiff(before, after []byte) string {
	_, hunks, differ := strings.Cut(string(diff.Diff("a", before, "b", after)), "\n+++ b\n")
	if !differ {
		return ""
	}
	var text strings.Builder
	for line := range strings.Lines(hunks) {
		parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, part := range parts {
			parts[i] = audit.Printable(part)
		}
		text.WriteString(strings.Join(parts, "\t") + "\n")
	}
	return text.String()
}

// editsText names the files. It goes into the log, which holds no file's content.
func editsText(edits []ShownEdit) (text string) {
	for _, edit := range edits {
		text += "file:      " + visible(string(edit.Path)) + " (" + edit.Summary + ")\n"
	}
	return text
}

func diffsText(edits []ShownEdit) string {
	var text strings.Builder
	for _, edit := range edits {
		text.WriteString("diff of " + visible(string(edit.Path)) + "\n" + edit.Diff)
	}
	return text.String()
}
