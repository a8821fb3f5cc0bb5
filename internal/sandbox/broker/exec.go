package broker

import (
	"encoding/binary"
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// exec ends in CONTINUE, so a second thread can swap the arguments after they
// are judged. That evades the rules and the list of programs, neither of which
// is a boundary: whatever starts is in the sandbox, and Landlock bounds what can.
func (r *request) exec(t target, argvAddress uint64, flags int) error {
	b := r.broker
	if prepare := b.launch.Swap(nil); prepare != nil {
		if err := (*prepare)(r.TID); err != nil {
			return err
		}
		b.noteProgram(r.TID, b.Argv)
		return errContinue
	}
	e, err := r.at(t, flags&(unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW))()
	if err != nil {
		return err
	}
	defer e.Close()
	if e.Type() != unix.S_IFREG || e.Stat.Mode&0o111 == 0 {
		return unix.EACCES
	}
	if denial := b.Paths.Decide(workspace.Process, workspace.Read, e); denial != nil {
		return r.deny("exec", denial)
	}
	called, _ := r.path(t.address)
	names := slices.Compact([]string{path.Base(called), path.Base(e.Path)})
	if err := r.applyRules(names, argvAddress); err != nil {
		return err
	}
	var argv []string
	if path.Base(called) == "git" {
		argv, _ = r.readArgv(argvAddress) // the kernel refuses what cannot be read
	}
	b.noteProgram(r.TID, argv)
	r.makeStderrReadable(called)
	b.Tally.Ran(e.Path)
	b.Starting(path.Base(called))
	return errContinue
}

// applyRules judges the arguments under each name of the program, since a
// symlink or argv[0] can call docker anything.
func (r *request) applyRules(names []string, argvAddress uint64) error {
	b := r.broker
	for _, name := range names {
		if !rules.WatchesProgram(b.Rules, name) {
			continue
		}
		argv, err := r.readArgv(argvAddress)
		if err != nil || len(argv) == 0 {
			return err
		}
		argv[0] = name
		cwd := proc.Link(r.TID, "cwd")
		verdict := rules.Judge{Config: b.Rules, Paths: b.Paths, Cwd: cwd}.Exec(argv)
		unapproved := verdict.Decision == rules.Ask && !b.Approved(&verdict.Finding, argv, cwd)
		if verdict.Decision == rules.Deny || unapproved {
			r.refuse(rules.Finding{Rule: verdict.Rule, Op: "exec", Target: name, What: verdict.What, Hint: verdict.Hint})
			return unix.EACCES
		}
	}
	return nil
}

func (r *request) readArgv(address uint64) (argv []string, err error) {
	// The kernel's own limits on one argument and on all of them.
	const maxArgument, maxTotal, pointerSize = 128 << 10, 6 << 20, 8
	var pointer [pointerSize]byte
	for total := 0; address != 0; address += pointerSize {
		if err := r.Read(address, pointer[:]); err != nil {
			return nil, err
		}
		at := binary.NativeEndian.Uint64(pointer[:])
		if at == 0 {
			break
		}
		word, err := r.String(at, maxArgument)
		total += len(word) + 1 + pointerSize
		if errors.Is(err, unix.ENAMETOOLONG) || total > maxTotal {
			return nil, unix.E2BIG
		} else if err != nil {
			return nil, err
		}
		argv = append(argv, word)
	}
	return argv, nil
}
