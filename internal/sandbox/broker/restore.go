package broker

import (
	"errors"
	"io"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/rules"
	"lena-exec/workspace"
)

// restore puts back what a journal has saved, and returns a refusal for each path that it had to leave.
//
// Any program can call itself git, and other processes may have changed what a
// path means, such as by making its directory a repository. So each step is judged anew.
func (b *Broker) restore(j *journal) (left []rules.Finding) {
	j.Lock()
	defer j.Unlock()
	for _, step := range slices.Backward(j.steps) {
		err := step.lost
		if err == nil {
			err = b.restoreStep(step, j.edits[step.path])
		}
		if err != nil {
			left = append(left, notPutBack(step.path, err))
		} else {
			b.Paths.ReviveOwn(step.path)
		}
	}
	return left
}

// restoreStep gets the run's own edit of the file, if that is a protected one.
func (b *Broker) restoreStep(step *earlier, own workspace.Edit) error {
	wantedType := step.stat.Mode & unix.S_IFMT
	e, err := workspace.LocateOwn(step.path, workspace.MayBeAbsent)
	if err != nil {
		if wantedType == 0 {
			return nil
		}
		return err
	}
	defer e.Close()
	switch {
	case e.Path != step.path:
		return errors.New("a symlink now leads elsewhere")
	case wantedType == 0 && !e.Exists(), wantedType == unix.S_IFDIR && e.IsDir():
		return nil
	}
	changes, err := step.changesFor(e)
	if err != nil {
		return err
	}
	var edits []workspace.Edit
	switch denial := b.judgeRestoring(e, wantedType); {
	case denial == nil:
	case denial.ByContent && wantedType == unix.S_IFREG && !e.IsDir():
		err = b.judgeRestoredContent(changes[0], step)
	case wantedType == 0 && b.mayBeEmptied(e):
	case denial.Reviewable:
		edits, err = b.judgeRestoredEdit(e, step, own, changes, denial)
	case !denial.IsSecret() || !step.holdsOnlyRunsWork(e):
		err = denial
	}
	if err != nil {
		return err
	}
	return b.applyEdits(author{}, edits, changes...)
}

// changesFor returns the changes that turn e into what was there.
func (step *earlier) changesFor(e *workspace.Entry) (changes []*Change, err error) {
	wantedType, place := step.stat.Mode&unix.S_IFMT, e
	if e.Exists() && (e.IsDir() || wantedType != unix.S_IFREG) {
		changes, place = []*Change{{Kind: Remove, Entry: e}}, emptied(e)
		if e.IsDir() {
			changes[0].flags = unix.AT_REMOVEDIR
		}
	}
	arrival := &Change{Entry: place, mode: step.stat.Mode & 0o3777}
	switch wantedType {
	case 0:
		return changes, nil
	case unix.S_IFDIR:
		arrival.Kind = MakeDirectory
	case unix.S_IFREG:
		arrival.Kind, arrival.from = Replace, io.NewSectionReader(step.content, 0, step.content.Size())
		arrival.times = []unix.Timespec{step.stat.Atim, step.stat.Mtim}
	case unix.S_IFLNK:
		text, _ := step.bytes() // which are in memory
		arrival.Kind, arrival.text = Symlink, string(text)
	default:
		return nil, errors.New("it was a special file")
	}
	return append(changes, arrival), nil
}

// emptied describes the place of e once its object has been removed. It shares e's directory.
func emptied(e *workspace.Entry) *workspace.Entry {
	return &workspace.Entry{Path: e.Path, FD: -1, Dir: e.Dir, Name: e.Name}
}

func (step *earlier) bytes() ([]byte, error) {
	if step.content == nil {
		return nil, nil
	} else if step.content.Size() > workspace.MaxGitListing {
		return nil, unix.EFBIG
	}
	return io.ReadAll(io.NewSectionReader(step.content, 0, step.content.Size()))
}

func (b *Broker) judgeRestoring(e *workspace.Entry, wantedType uint32) *workspace.Denial {
	if e.Exists() && (e.IsDir() || wantedType != unix.S_IFREG) {
		denial := b.Paths.Decide(workspace.Process, workspace.Remove, e)
		if wantedType == 0 || (denial != nil && !denial.Reviewable) {
			return denial
		}
		if denial != nil && !e.IsDir() {
			return denial
		}
	}
	judged, denial := b.Paths.JudgeArrival(e, wantedType, wantedType == unix.S_IFLNK)
	if len(judged) > 0 && !b.hasOnlyJudged(judged) {
		return protectedFile(judged[0].Path)
	}
	return denial
}

// hasOnlyJudged rewrites the files that a repository will obey once it is whole again, as applyAfterRewriting does.
func (b *Broker) hasOnlyJudged(judged []workspace.JudgedFile) bool {
	return !slices.ContainsFunc(judged, func(file workspace.JudgedFile) bool { return b.rewrite(file, 0) != nil })
}

// mayBeEmptied finds a worktree's configuration that holds only what commands may unset. It can as well go.
func (b *Broker) mayBeEmptied(e *workspace.Entry) bool {
	present, err := e.Content(workspace.MaxGitFile)
	if err != nil || path.Base(e.Path) != "config.worktree" {
		return false
	}
	refusal := b.Paths.Decide(workspace.Process, workspace.Write, e)
	_, denial := b.Paths.JudgeContent(e.Path, present, nil)
	return refusal != nil && refusal.ByContent && denial == nil
}

// judgeRestoredContent gives c the content that one of git's own files may have.
func (b *Broker) judgeRestoredContent(c *Change, step *earlier) error {
	content, err := step.bytes()
	var present []byte
	if err == nil && c.Entry.Exists() && !isListing(c.Entry) {
		present, err = c.Entry.Content(workspace.MaxGitFile)
	}
	if err != nil {
		return err
	}
	stored, denial := b.Paths.JudgeContent(step.path, present, content)
	if denial != nil {
		return denial
	}
	c.content, c.from = stored, nil
	return nil
}

// judgeRestoredEdit lets a protected file go back if the run's own edit is the last that it has had.
func (b *Broker) judgeRestoredEdit(
	e *workspace.Entry, step *earlier, own workspace.Edit, changes []*Change, denial *workspace.Denial,
) ([]workspace.Edit, error) {
	edit := workspace.Edit{Path: e.Path}
	var err error
	if !e.IsDir() {
		edit.From, err = e.Version()
	}
	if err == nil && step.content != nil {
		edit.To.Mode = step.stat.Mode
		edit.To.Content, err = step.bytes()
	}
	if err != nil {
		return nil, err
	}
	takesBackOwn := own.Path != "" && own.To.Same(edit.From) && own.From.Same(edit.To)
	if !takesBackOwn && !b.admits(edit) {
		return nil, denial
	}
	last := changes[len(changes)-1]
	last.content, last.from = edit.To.Content, nil // the very bytes that were judged
	return []workspace.Edit{edit}, nil
}

// holdsOnlyRunsWork reports whether nothing of the user's is lost with the secret file e:
// there is none, or the run made it, and it has not been written since.
func (step *earlier) holdsOnlyRunsWork(e *workspace.Entry) bool {
	const timeToWrite = 2 * time.Second
	changed := time.Unix(e.Stat.Ctim.Unix())
	return !e.Exists() || (e.Stat.Ino == step.madeInode && changed.Before(step.madeAt.Add(timeToWrite)))
}
