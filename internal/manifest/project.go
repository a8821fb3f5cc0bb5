package manifest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"lena-exec/internal/gate"
	shell "lena-exec/parse"
)

// ProjectFile is the name of a workspace's own manifest. Whoever wrote the branch wrote
// it, so not a byte of it is parsed unless the operator has trusted those very bytes.
const ProjectFile = "lena-exec.yaml"

// project is the reading of a workspace's own manifest, and of those that it extends.
type project struct {
	base    settings           // the policy without it, which it takes the place of dev in
	basis   string             // the profile that the base extends
	trusted []gate.TrustedFile // nil while it is being reviewed
	read    []gate.TrustedFile
	changed bool
}

func (l *loader) trustStore() gate.TrustStore {
	return gate.TrustStore{StateDir: l.machine.StateDir(), Workspace: l.machine.Root}
}

// namesPolicy reports whether the operator chose a policy for this very call.
func (o Options) namesPolicy() bool { return o.Manifest != "" || o.Profile != "" }

// withProject returns the project's settings if they are trusted, and else base.
func (l *loader) withProject(base settings) (settings, error) {
	file := l.machine.Root + "/" + ProjectFile
	if l.machine.Root == "" || l.options.WithoutProject {
		return base, nil
	}
	// Any other failure is no absence: a command can close a directory, to be rid of the project's denials.
	_, statErr := os.Lstat(file)
	if errors.Is(statErr, fs.ErrNotExist) || l.file == file {
		return base, nil
	}
	trusted, err := l.trustStore().Read()
	if len(trusted) > 0 && l.isInWorkspace(l.trustStore().File()) {
		err = fmt.Errorf("%s lies inside the workspace, where a pull request could have put it; "+
			"delete that file, and set XDG_STATE_HOME to a directory outside", l.trustStore().File())
	}
	for _, f := range trusted { // under any policy, or a command could make the trust lapse
		l.protected = append(l.protected, f.Path)
	}
	switch {
	case err != nil || l.options.namesPolicy():
		return base, err
	case trusted == nil && statErr == nil:
		l.noteIgnored(file + " is not obeyed")
		return base, nil
	case trusted == nil:
		return base, nil
	}
	reading := *l
	all, err := reading.readProject(base, trusted)
	if reading.project.changed {
		l.noteIgnored(file + " is no longer obeyed: it, or a file that it extends, has changed since it was trusted (" +
			trusted[0].SHA256[:8] + ")")
		return base, nil
	}
	*l, l.project, l.obeyed = reading, nil, reading.project.read
	return all, err
}

// CheckTrust fails if the policy obeys a project's manifest that has since changed, or lost the operator's yes.
func (p *Policy) CheckTrust() error {
	obeyed := p.Source.Trusted
	if len(obeyed) == 0 {
		return nil
	}
	const remedy = "the operator must restart the MCP server or agent, after `lena-exec trust` if it is to be obeyed"
	trusted, err := gate.TrustStore{StateDir: p.StateDir, Workspace: p.Paths.Root}.Read()
	if err != nil {
		return err
	}
	now := project{trusted: obeyed}
	for _, file := range obeyed {
		if _, err := now.readFile(file.Path); err != nil {
			return fmt.Errorf("%s has changed since this session began, or cannot be read; %s", file.Path, remedy)
		}
		if !slices.Contains(trusted, file) {
			return fmt.Errorf("%s, which this session obeys, is no longer trusted; %s", file.Path, remedy)
		}
	}
	return nil
}

func (l *loader) noteIgnored(what string) {
	command := "lena-exec trust"
	if named := l.widening(gate.Grants{}).Workspace; named != "" {
		command += " --workspace " + shell.Quote(named)
	}
	l.notices = append(l.notices, what+"; the operator can review it with `"+command+"`")
}

func (l *loader) readProject(base settings, trusted []gate.TrustedFile) (settings, error) {
	l.project = &project{base: base, basis: l.basis, trusted: trusted}
	if l.file == "" {
		l.project.basis = defaultProfile
	}
	l.protected = slices.Concat(l.protected, l.read)
	l.file, l.basis, l.read = l.machine.Root+"/"+ProjectFile, "", nil
	all, err := l.manifest(l.file)
	if name := all.find("agent"); name != nil && name.Origin.Line == 0 {
		*name = says("implied", "agent", "project") // the file's name would say nothing
	}
	return all, err
}

var errChanged = errors.New("the file has changed since it was trusted")

// readFile returns one of the project's files, if it is being reviewed or is what was trusted.
func (p *project) readFile(file string) ([]byte, error) {
	data, err := readRegularFile(file)
	found := gate.TrustedFile{Path: file, SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}
	p.read = append(p.read, found)
	isGone := errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotRegular)
	differs := isGone || (err == nil && !slices.Contains(p.trusted, found))
	if p.trusted != nil && differs {
		p.changed = true
		return nil, errChanged
	}
	return data, err
}

// checkOnlyWayIn refuses a file that a command could still change once it is protected. That
// would make the trust lapse, and the project's denials with it.
func checkOnlyWayIn(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink > 1 {
		return fmt.Errorf("%s has another hard link, through which it could be changed; replace it with a copy", name)
	}
	// The kernel gives no read lease on a file that is open for writing.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); errors.Is(err, unix.EAGAIN) {
		return fmt.Errorf("%s is open for writing; close it, or end what runs with `lena-exec jobs stop`", name)
	}
	return nil
}
