package broker

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/rules"
	"lena-exec/workspace"
)

// This file serves the calls that would change a protected file. Each becomes a
// workspace.Edit, which is made if it is harmless or approved, and held for a
// person otherwise (held.go). Writes go to a draft first (protected_draft.go).

// EditGate knows which edits of protected files a person has approved.
type EditGate interface {
	Admits(workspace.Edit) bool
	// Note is told of each edit that has been made.
	Note(workspace.Edit)
	// Ask files a question, and returns the hint that says how to answer it.
	Ask([]workspace.Edit) (hint string)
	// Tell logs each refusal, and gives the caller the summary.
	Tell(summary rules.Finding, refusals []rules.Finding)
}

// author is who asks for an edit.
type author struct {
	thread  int
	program string
	git     *gitRun // nil unless the program is a git that must be whole or not at all
}

func (r *request) author() author {
	by := author{thread: r.TID, program: r.program()}
	if by.program == "git" {
		by.git = r.broker.gitRuns.of(r.TID)
	}
	return by
}

func (b *Broker) admits(edit workspace.Edit) bool {
	return b.Paths.IsHarmless(edit) || b.Edits.Admits(edit)
}

// admitAll holds those of edits that need a person, and fails the call if there are any.
func (r *request) admitAll(edits ...workspace.Edit) error {
	err := r.stillWaiting()
	if err != nil {
		return err
	}
	for _, edit := range edits {
		if !r.broker.admits(edit) {
			r.broker.hold(heldEdit{Edit: edit, by: r.author()})
			err = unix.EACCES
		}
	}
	return err
}

// applyEdits applies the changes that amount to edits, which have been admitted.
func (b *Broker) applyEdits(by author, edits []workspace.Edit, changes ...*Change) error {
	for _, c := range changes {
		c.Thread = by.thread
		if err := b.apply(c); err != nil {
			return err
		}
	}
	for _, edit := range edits {
		if !edit.From.Same(edit.To) {
			b.Edits.Note(edit)
			b.gitRuns.of(by.thread).noteEdit(edit)
		}
	}
	return nil
}

// retractIfReviewable takes back the refusal that has just been noted, if e may yet take an edit.
func (r *request) retractIfReviewable(access workspace.Access, e *workspace.Entry) bool {
	denial := r.broker.Paths.Decide(workspace.Process, access, e)
	if denial == nil || !denial.Reviewable || len(r.refusals) == 0 {
		return false
	}
	r.refusals = r.refusals[:len(r.refusals)-1]
	return true
}

// editOf describes the change of e to another version.
func (r *request) editOf(e *workspace.Entry, to workspace.Version) (workspace.Edit, error) {
	from, err := e.Version()
	if err != nil {
		return workspace.Edit{}, r.deny("write", tooLargeToJudge(e.Path))
	}
	return workspace.Edit{Path: e.Path, From: from, To: to}, nil
}

func tooLargeToJudge(realPath string) *workspace.Denial {
	return &workspace.Denial{
		Rule: workspace.RuleProtected, Path: realPath, Hint: "ask the operator to make the change",
		Why: "is protected, and can be judged only as a readable file of at most 16 MiB",
	}
}

// removeProtected serves unlink and rmdir.
func (r *request) removeProtected(e *workspace.Entry, flags int) error {
	b, removal := r.broker, &Change{Kind: Remove, Entry: e, flags: flags}
	edit, err := workspace.Edit{}, r.stillWaiting()
	if err == nil && e.IsDir() {
		return r.apply(removal) // which must be empty
	} else if err == nil {
		edit, err = r.editOf(e, workspace.Version{})
	}
	if err != nil {
		return err
	}
	by := r.author()
	if b.admits(edit) {
		return b.applyEdits(by, []workspace.Edit{edit}, removal)
	}
	// The file stays. If it is written again, only the difference counts.
	mayComeBack := by.git != nil || removesBeforeWriting(by.program, e.Path)
	b.hold(heldEdit{Edit: edit, by: by, seemedToWork: mayComeBack})
	if mayComeBack {
		return nil
	}
	return unix.EACCES
}

// removesBeforeWriting knows who else replaces a file in two steps, as git does. Husky does so with its own scripts.
func removesBeforeWriting(program, realPath string) bool {
	return slices.Contains([]string{"tar", "unzip", "install"}, program) || strings.Contains(realPath, "/.husky/_/")
}

// linksProtected reports whether a symlink at e would be a protected file, or stand in for a directory of them.
func (r *request) linksProtected(e *workspace.Entry) bool {
	if e.Exists() || e.TooLong() || strings.HasSuffix(e.Name, "/") {
		return r.broker.held.seemsRemoved(e.Path)
	}
	_, denial := r.broker.Paths.JudgeArrival(e, unix.S_IFLNK, true)
	return denial != nil && denial.Reviewable
}

// symlinkProtected makes a symlink at e, which is empty or only seemed to be removed.
func (r *request) symlinkProtected(e *workspace.Entry, text string) error {
	edit, err := r.editOf(e, workspace.LinkVersion(text))
	if err == nil {
		r.broker.held.takeRemoval(e.Path)
		err = r.admitAll(edit)
	}
	if err != nil {
		return err
	}
	changes := []*Change{{Kind: Symlink, Entry: emptied(e), text: text}}
	if e.Exists() {
		changes = slices.Insert(changes, 0, &Change{Kind: Remove, Entry: e})
	}
	return r.broker.applyEdits(r.author(), []workspace.Edit{edit}, changes...)
}

// moveProtected renames a file from or to a protected name.
func (r *request) moveProtected(source, e *workspace.Entry) error {
	paths := r.broker.Paths
	leaving := paths.Decide(workspace.Process, workspace.Remove, source)
	judged, arriving := paths.JudgeArrival(e, source.Type(), source.Type() == unix.S_IFLNK || source.Stat.Nlink > 1)
	reading := paths.Decide(workspace.Process, workspace.Read, source)
	for _, denial := range []*workspace.Denial{reading, leaving, arriving} {
		if denial != nil && !denial.Reviewable {
			return r.deny("rename", denial)
		}
	}
	removal, err := r.editOf(source, workspace.Version{})
	if err != nil {
		return err
	}
	var edits []workspace.Edit
	changes := []*Change{{Kind: Rename, Entry: e, Source: source}}
	if leaving != nil {
		edits = append(edits, removal)
	}
	if arriving != nil {
		arrival, err := r.editOf(e, removal.From)
		if err != nil {
			return err
		}
		if edits = append(edits, arrival); !arrival.To.IsLink() {
			// What arrives is a copy of what was judged: the command may still hold source open.
			changes = []*Change{replacement(e, arrival), {Kind: Remove, Entry: source}}
		}
	}
	if len(judged) > 0 || source.Path == e.Path {
		return r.deny("rename", protectedFile(source.Path))
	}
	if err := r.admitAll(edits...); err != nil {
		return err
	}
	return r.broker.applyEdits(r.author(), edits, changes...)
}

// moveHeld serves the rename of a file that seemed to be written, but is held. That
// is how `sed -i` and editors save: their temporary file is protected by its directory.
func (r *request) moveHeld(source, e *workspace.Entry) error {
	b := r.broker
	written, found := b.held.content(source.Path)
	if !found || e.IsDir() {
		return source.Absence()
	}
	if _, denial := b.Paths.JudgeArrival(e, unix.S_IFREG, false); denial == nil || !denial.Reviewable {
		return source.Absence()
	}
	b.held.take(func(edit heldEdit) bool { return edit.Path == source.Path })
	edit, err := r.editOf(e, written)
	if err == nil {
		err = r.admitAll(edit)
	}
	if err != nil {
		return err
	}
	return b.applyEdits(r.author(), []workspace.Edit{edit}, replacement(e, edit))
}

// replacement is the change that gives e the edit's regular file.
func replacement(e *workspace.Entry, edit workspace.Edit) *Change {
	if edit.From.Same(edit.To) {
		edit.To.Mode = edit.From.Mode
	}
	return &Change{Kind: Replace, Entry: e, content: edit.To.Content, mode: safeMode(edit)}
}

// safeMode keeps a protected file readable for its owner, and opens it to no other account's writes.
func safeMode(edit workspace.Edit) uint32 {
	forbidden := uint32(0o002)
	if edit.From.Exists() {
		forbidden = 0o022 &^ edit.From.Mode
	}
	return edit.To.Mode&0o777&^forbidden | 0o400
}

// alterProtected judges a change of the right to run a file as an edit. Little else may change.
func (r *request) alterProtected(op string, e *workspace.Entry, c *Change) error {
	c.Entry = e
	if e.IsDir() {
		return r.deny(op, protectedFile(e.Path))
	}
	edit, err := r.editOf(e, workspace.Version{})
	if err != nil {
		return err
	}
	edit.To = workspace.FileVersion(edit.From.Content, c.mode)
	// Commands could as well remove such a file and make it anew.
	isTheirs := r.broker.Paths.IsHarmless(workspace.Edit{Path: e.Path, From: edit.From})
	isSafeMode := c.Kind == SetMode && e.Type() == unix.S_IFREG && safeMode(edit) == c.mode&0o7777
	concernsRunning := (c.mode^e.Stat.Mode)&0o666 == 0 || !edit.From.Same(edit.To)
	switch {
	case isSafeMode && (isTheirs || concernsRunning):
		if err := r.admitAll(edit); err != nil {
			return err
		}
		return r.broker.applyEdits(r.author(), []workspace.Edit{edit}, c)
	case c.Kind == SetTimes && isTheirs:
		if err := r.stillWaiting(); err != nil {
			return err
		}
		return r.apply(c)
	}
	return r.deny(op, protectedFile(e.Path))
}

func protectedFile(realPath string) *workspace.Denial {
	return &workspace.Denial{
		Rule: workspace.RuleProtected, Path: realPath, Why: "is protected", Hint: "ask the operator to make this change",
	}
}
