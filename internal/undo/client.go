package undo

import (
	"errors"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// Edit is what a client's own tool is about to do to a file, out of the broker's sight.
type Edit struct {
	Path    string // absolute
	Removes bool
	// Result returns the content that the tool will write, if that can be told. Old is nil for a new file.
	Result func(old []byte) (content []byte, known bool)
}

// editTime is how long a client may take over an edit whose result is not known. A later change is someone else's.
const editTime = time.Minute

// SaveForClient saves the files that a client is about to change, and seals the journal.
func (r *Recorder) SaveForClient(edits []Edit) error {
	defer r.Close()
	done, err := r.announce(func(s *step) {
		for _, edit := range edits {
			s.saveForClient(edit)
		}
		if s.open == nil || s.err != nil {
			return
		}
		for _, saved := range s.records {
			if v := saved.version; v != nil && v.lost != "" {
				s.say("not saved, so this cannot be undone: " + saved.name + " (" + v.lost + ")")
			}
		}
		s.err = s.write(&record{op: opSealed, time: s.time + int64(editTime)}, nil)
		s.records = nil
		s.release(true)
	})
	if err == nil {
		done(nil)
	}
	return err
}

func (s *step) saveForClient(edit Edit) {
	how := workspace.Follow
	if edit.Removes {
		how = 0
	}
	e, err := workspace.LocateOwn(edit.Path, how|workspace.MayBeAbsent)
	if errors.Is(err, unix.ENOENT) {
		e, err = s.withMissingDirectories(workspace.RealPath(edit.Path)), nil
	}
	if err != nil {
		return // the client will fail too
	}
	defer e.Close()
	name, covered := s.store.relative(e.Path)
	if !covered || e.IsDir() {
		return
	}
	var old []byte
	if e.Exists() {
		s.addWithContent(opWritten, e)
		s.touchOtherNamesIfAny(e)
		old, _ = e.Content(smallFile)
	} else {
		s.add(opMade, e.Path, "", nil)
	}
	if s.err != nil {
		return
	}
	if edit.Removes {
		s.add(opRemoved, e.Path, "", nil)
	} else if edit.Result != nil && (old != nil || !e.Exists()) {
		if content, known := edit.Result(old); known && len(content) <= smallFile {
			v := &version{mode: unix.S_IFREG | 0o644, held: inline}
			if e.Exists() {
				v.mode, v.uid, v.gid = e.Stat.Mode, e.Stat.Uid, e.Stat.Gid
			}
			v.size, v.ctime = int64(len(content)), s.time
			s.put(record{op: opExpected, time: s.time, name: name, version: v}, content)
		}
	}
}

func (s *step) touchOtherNamesIfAny(e *workspace.Entry) {
	if e.Stat.Nlink > 1 {
		s.touchOtherNames(opWritten, e)
	}
}

// withMissingDirectories records the directories that the client will make on the way to a new file.
func (s *step) withMissingDirectories(realPath string) *workspace.Entry {
	var missing []string
	for dir := path.Dir(realPath); errors.Is(unix.Access(dir, unix.F_OK), unix.ENOENT); dir = path.Dir(dir) {
		missing = append(missing, dir)
	}
	for _, dir := range slices.Backward(missing) {
		name, _ := s.store.relative(dir)
		if !slices.ContainsFunc(s.records, func(r record) bool { return r.name == name }) {
			s.add(opMade, dir, "", nil)
		}
	}
	return &workspace.Entry{Path: realPath, FD: -1, Dir: -1}
}
