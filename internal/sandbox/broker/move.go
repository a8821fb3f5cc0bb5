package broker

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// largeMove is a rename that is to be tried again, once its directory has been listed without the lock on names.
type largeMove struct{ from, to string }

func (largeMove) Error() string { return "the directory must be listed first" }

// listingAhead runs a rename, and runs it again if it turns out to be large.
func (r *request) listingAhead(rename func() error) error {
	const maxListings = 3 // an exchange needs two
	for range maxListings {
		err := rename()
		large, isLarge := errors.AsType[largeMove](err)
		if !isLarge {
			return err
		}
		defer r.broker.Paths.ListAhead(large.from, large.to, r.Pending)()
	}
	err := rename()
	if _, isLarge := errors.AsType[largeMove](err); isLarge {
		return unix.EXDEV // it changes faster than it can be listed; mv then copies, and each file is judged
	}
	return err
}

// judgeMove asks the policy about one direction of a rename. A directory that
// its owner has closed is opened for the look, as the command itself could do.
func (r *request) judgeMove(from, to *workspace.Entry) ([]workspace.JudgedFile, *workspace.Denial, error) {
	const maxOpened = 256
	var opened []*workspace.Entry
	defer func() {
		for _, dir := range slices.Backward(opened) {
			_ = r.apply(&Change{Kind: SetMode, Entry: dir, mode: dir.Stat.Mode & 0o7777})
			dir.Close()
		}
	}()
	for {
		judged, denial := r.broker.Paths.JudgeMove(from, to)
		if denial != nil && denial.Large {
			return nil, nil, largeMove{from.Path, to.Path}
		}
		if denial == nil || denial.Closed == "" || len(opened) == maxOpened {
			return judged, denial, nil
		}
		dir := r.openUp(denial.Closed)
		if dir == nil {
			return nil, denial, nil
		}
		opened = append(opened, dir)
	}
}

// openUp lets the owner list a directory. It returns the directory as it was, or nil if nothing was done.
func (r *request) openUp(realPath string) *workspace.Entry {
	const listable = unix.S_IRUSR | unix.S_IXUSR
	dir, err := workspace.LocateOwn(realPath, 0)
	if err != nil {
		return nil
	}
	isOwnAndClosed := dir.IsDir() && int(dir.Stat.Uid) == os.Geteuid() && dir.Stat.Mode&listable != listable
	mayChange := isOwnAndClosed && r.broker.Paths.Decide(workspace.Process, workspace.Alter, dir) == nil && r.Pending()
	if mayChange && r.apply(&Change{Kind: SetMode, Entry: dir, mode: dir.Stat.Mode&0o7777 | listable}) == nil {
		return dir
	}
	dir.Close()
	return nil
}
