package broker

import (
	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// access answers as an open would. It only asks, so a no is logged only for a secret.
func (r *request) access(t target, mode, flags int) error {
	if mode&^0o7 != 0 {
		return unix.EINVAL
	}
	e, err := r.at(t, flags&^unix.AT_EACCESS)()
	if err != nil {
		return err
	}
	defer e.Close()
	isStream := r.broker.streamOf(e) != nil
	if mode&unix.W_OK != 0 && !isStream {
		if err := r.mayOpenToWrite(e); err != nil {
			return err
		}
	}
	if mode&unix.R_OK != 0 && !isStream && !e.IsDir() {
		if denial := r.judgeRead(e); denial != nil {
			return r.mayOpenHidden(e, mode, denial)
		}
	}
	return unix.Faccessat2(e.FD, "", uint32(mode), unix.AT_EMPTY_PATH|unix.AT_EACCESS)
}

func (r *request) mayOpenToWrite(e *workspace.Entry) error {
	switch denial := r.broker.Paths.Decide(workspace.Process, workspace.Write, e); {
	case denial == nil:
		return nil
	case denial.Rule == workspace.RuleWithin || denial.Rule == workspace.RuleReadOnly:
		return unix.EACCES
	case denial.IsSecret() && !e.IsDir():
		return r.deny("write", denial)
	}
	return nil // a protected file may take some content, so let the program try, and be told why not
}

func (r *request) mayOpenHidden(e *workspace.Entry, mode int, denial *workspace.Denial) error {
	_, hasStandIn := r.standIn(e, denial)
	r.refusals = nil // the open will tell of a stand-in
	switch {
	case hasStandIn && mode == unix.R_OK:
		return nil
	case denial.Probe && !workspace.Within(e.Path, "/proc"):
		return unix.ENOENT
	case denial.IsSecret():
		return r.deny("read", denial)
	}
	return unix.EACCES
}
