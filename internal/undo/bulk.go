package undo

import (
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// batch is the files of one directory, on their way from the store.
type batch struct {
	dir   int
	files []*node
}

// moveBack takes the many files of directories that undo has just made out of the store. Nobody else has had the
// time to use those, so a file costs only a rename, which replaces nothing, and a new time. Meanwhile the next
// directory is judged and recorded. Whatever does not go this way is left to the ordinary steps.
func (u *undoing) moveBack(placing []*node) {
	var homes []*node
	files := map[*node][]*node{}
	for _, n := range placing {
		if home := n.homeDir(); n.isAboutToLeave() && n.gone && home.isFresh && u.mayTakeFromStore(n) {
			if files[home] = append(files[home], n); len(files[home]) == 1 {
				homes = append(homes, home)
			}
		}
	}
	now := unix.NsecToTimespec(time.Now().UnixNano())
	batches := make(chan batch, 8)
	var mover sync.WaitGroup
	mover.Go(func() { moveBatches(batches, now) })
	for _, home := range homes {
		if next, ready := u.prepareBatch(home, files[home], now.Nano()); ready {
			batches <- next
			u.advance(len(next.files))
		}
	}
	close(batches)
	mover.Wait()
	for _, home := range homes {
		for _, n := range files[home] {
			if n.noted { // it has been moved
				n.putAt(home, n.homeName)
				n.toPlace, n.verified = false, true
			}
		}
	}
}

// prepareBatch writes the records of a directory's files in one go. That of a file which then does not arrive is void.
func (u *undoing) prepareBatch(home *node, files []*node, mtime int64) (next batch, ready bool) {
	var records []record
	dirName := home.path()
	for _, n := range files {
		name, made := join(dirName, n.homeName), n.before.identity
		// A HEAD is judged by what else its directory holds, so it comes later, by itself.
		if strings.EqualFold(n.homeName, "HEAD") || u.judgeArrival(n, name) != nil {
			continue
		}
		if n.before.links == 1 {
			made.mtime = mtime
		}
		next.files = append(next.files, n)
		records = append(records, record{op: opMade, name: name}, restoredRecord(n, name, made))
	}
	dir, err := u.places.dir(dirName)
	if err != nil || u.recorder.note(records...) != nil {
		return next, false
	}
	next.dir, err = unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	return next, err == nil
}

func moveBatches(batches <-chan batch, now unix.Timespec) {
	folders := map[string]int{}
	defer func() {
		for _, folder := range folders {
			_ = unix.Close(folder)
		}
	}()
	for next := range batches {
		for _, n := range next.files {
			folder, file := path.Split(n.before.file)
			if _, isOpen := folders[folder]; !isOpen {
				folders[folder], _ = unix.Open(folder, pathFlags, 0) // after an error, each rename fails
			}
			n.noted = renameToEmpty(folders[folder], file, next.dir, n.homeName) == nil
			if n.noted && n.before.links == 1 { // else a package manager's store has it too, and minds its time
				_ = unix.UtimesNanoAt(next.dir, n.homeName, []unix.Timespec{now, now}, unix.AT_SYMLINK_NOFOLLOW)
			}
		}
		_ = unix.Close(next.dir)
	}
}
