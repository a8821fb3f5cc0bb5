package wiring

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"lena-exec/audit"
	"lena-exec/audit/redact"
)

// Plan is a set of changes to files, none of which has been made yet.
type Plan struct {
	Changes []Change
	Launch  string   // the shell command that starts the client
	Notes   []string // what the user should know
	dirs    []string // that must exist before the launch
}

// Change gives one file new content.
type Change struct {
	Path          string // free of symlinks, if the file exists
	before, after []byte // nil: there is no file
	mode          fs.FileMode
	own           bool // the whole file is lena-exec's
}

// maxFile is the size in bytes of the largest settings file.
const maxFile = 1 << 20

// load reads a file, which may be absent. Dotfiles are often symlinks, and must stay so.
func load(path string) (Change, error) {
	real, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(path); err == nil {
			return Change{}, fmt.Errorf("%s is a symlink to nothing", path)
		}
		return Change{Path: path, mode: 0o600}, nil
	} else if err != nil {
		return Change{}, err
	}
	info, err := os.Stat(real)
	if err != nil {
		return Change{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return Change{}, fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxFile>>20)
	}
	before, err := os.ReadFile(real)
	return Change{Path: real, before: before, mode: info.Mode().Perm()}, err
}

func (p *Plan) add(c Change) {
	if !bytes.Equal(c.before, c.after) || (c.before == nil) != (c.after == nil) {
		p.Changes = append(p.Changes, c)
	}
}

// own plans to write a file of lena-exec's own or, when undoing, to delete it.
func (j *job) own(path string, mode fs.FileMode, content string) error {
	c, err := load(path)
	if err != nil {
		return err
	}
	if c.own, c.mode = true, mode; !j.undo {
		c.after = []byte(content)
	}
	j.add(c)
	return nil
}

// edit plans to pass one of the user's files through a function. Undoing
// deletes the file if it was made here and holds nothing else.
func (j *job) edit(path string, edit func(before []byte) ([]byte, error)) error {
	c, err := load(path)
	if err != nil || (c.before == nil && j.undo) {
		return err
	}
	text, hasBOM := bytes.CutPrefix(c.before, []byte("\ufeff"))
	if bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path)
	}
	// A file with both kinds of line end keeps each as it is.
	crlfs := bytes.Count(text, []byte("\r\n"))
	hasCRLF := crlfs > 0 && crlfs == bytes.Count(text, []byte("\n"))
	if hasCRLF {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	if c.after, err = edit(text); err != nil {
		return fmt.Errorf("%s: %w; nothing was changed", path, err)
	}
	if hasCRLF {
		c.after = bytes.ReplaceAll(c.after, []byte("\n"), []byte("\r\n"))
	}
	if hasBOM {
		c.after = append([]byte("\ufeff"), c.after...)
	}
	switch created := slices.Contains(j.record.Created, path); {
	case c.before == nil && !created:
		j.record.Created = append(j.record.Created, path)
	case j.undo && created && len(bytes.Trim(c.after, "{} \n")) == 0:
		c.after = nil
	case c.after == nil:
		c.after = []byte{}
	}
	j.add(c)
	return nil
}

// Run shows each change and, unless this is a dry run, makes it. The launch
// command is the last line shown.
func (p *Plan) Run(out io.Writer, dryRun bool, redactor *redact.Redactor) error {
	for _, change := range p.Changes {
		for _, line := range change.lines() {
			fmt.Fprintln(out, audit.Printable(redactor.Text(line))) // settings often hold API keys
		}
		if dryRun {
			continue
		}
		if err := change.apply(); err != nil {
			return err
		}
	}
	for _, dir := range p.dirs {
		if dryRun {
			break
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	switch {
	case len(p.Changes) == 0:
		fmt.Fprintln(out, "nothing to change")
	case dryRun:
		fmt.Fprintln(out, "dry run: nothing was changed")
	}
	if p.Launch == "" {
		return nil
	}
	for _, note := range p.Notes {
		fmt.Fprintln(out, "\nnote:", note)
	}
	const advice = "Start the client like this, so that neither the project's settings nor a fault in yours " +
		"can undo the wiring:"
	_, err := fmt.Fprintf(out, "\n%s\n\n  %s\n", advice, p.Launch)
	return err
}

// Apply makes the changes without showing them.
func (p *Plan) Apply() error { return p.Run(io.Discard, false, redact.New(nil)) }

// Repairs lists the files whose change mends the wiring, and is not just part of a start.
func (p *Plan) Repairs() (paths []string) {
	for _, change := range p.Changes {
		if !strings.HasPrefix(filepath.Base(filepath.Dir(change.Path)), handedPrefix) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

// lines describes the change: what happens to the file and, in one of the
// user's, the lines that come and go.
func (c Change) lines() []string {
	verb := "change "
	if c.before == nil {
		verb = "create "
	} else if c.after == nil {
		verb = "delete "
	}
	lines := []string{verb + c.Path}
	if c.own {
		return lines
	}
	_, hunks, _ := strings.Cut(string(diff.Diff("", c.before, "", c.after)), "\n@@")
	for line := range strings.Lines(hunks) {
		if line[0] == '+' || line[0] == '-' {
			lines = append(lines, "  "+strings.TrimRight(line, "\r\n"))
		}
	}
	return lines
}

// apply makes the change. A client that reads meanwhile sees the old file or the new.
func (c Change) apply() error {
	dir := filepath.Dir(c.Path)
	if c.after == nil {
		err := os.Remove(c.Path)
		_ = os.Remove(dir) // only if that leaves it empty
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".lena-exec-*")
	if err != nil {
		return err
	}
	_, err = file.Write(c.after)
	if err = errors.Join(err, file.Chmod(c.mode), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), c.Path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
