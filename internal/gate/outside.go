package gate

import (
	"fmt"
	"strings"

	"lena-exec/audit"
)

// Outside describes a command that would run with no sandbox. All of it is part
// of what is approved, so a yes lapses when one of the files changes.
type Outside struct {
	Program string       `json:"program"` // its real path
	Files   []ObeyedFile `json:"files"`
}

// ObeyedFile is a file that commands can change, and that a program outside may take orders from.
type ObeyedFile struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
	// Content is for the person alone, and never logged. If it is left out, Hidden says why.
	Content string `json:"content,omitempty"`
	Hidden  string `json:"hidden,omitempty"`
}

// Fingerprint is equal for two descriptions only if the program and its files are the same.
func (o *Outside) Fingerprint() string {
	if o == nil {
		return ""
	}
	parts := []string{o.Program}
	for _, file := range o.Files {
		parts = append(parts, file.Path, file.Digest)
	}
	return fmt.Sprintf("%q", parts)
}

func (o *Outside) text() string {
	if o == nil {
		return ""
	}
	text := "runs:      " + visible(o.Program) + " OUTSIDE the sandbox, with all your rights\n"
	for _, file := range o.Files {
		text += "obeys:     " + visible(file.Path) + "\n"
	}
	return text
}

// contents starts each line of a file with a bar, so that none can pose as a part of the question.
func (o *Outside) contents() string {
	if o == nil {
		return ""
	}
	var text strings.Builder
	for _, file := range o.Files {
		if file.Hidden != "" {
			fmt.Fprintf(&text, "--- %s: NOT SHOWN, %s\n", visible(file.Path), file.Hidden)
			continue
		}
		fmt.Fprintf(&text, "--- %s\n", visible(file.Path))
		for line := range strings.Lines(file.Content) {
			line = strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\t", "    ")
			fmt.Fprintf(&text, "| %s\n", audit.Printable(line))
		}
	}
	return text.String()
}
