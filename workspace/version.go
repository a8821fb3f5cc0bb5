package workspace

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"golang.org/x/sys/unix"
)

// MaxVersion bounds a protected file that is judged by content.
const MaxVersion = 16 << 20

// Version is what a protected file holds at one time. The zero value says that there is none.
type Version struct {
	Mode    uint32 // type and permissions
	Content []byte // of a regular file, or the text of a symlink
}

// FileVersion returns the version of a regular file.
func FileVersion(content []byte, mode uint32) Version {
	return Version{Mode: unix.S_IFREG | mode&0o777, Content: content}
}

// LinkVersion returns the version of a symlink.
func LinkVersion(text string) Version { return Version{Mode: unix.S_IFLNK, Content: []byte(text)} }

// Version reads the object. It fails for all but a symlink and a regular file of at most MaxVersion bytes.
func (e *Entry) Version() (Version, error) {
	switch {
	case !e.Exists():
		return Version{}, nil
	case e.Type() == unix.S_IFLNK:
		text, err := readLink(e.FD, "")
		return LinkVersion(text), err
	}
	content, err := e.Content(MaxVersion)
	return FileVersion(content, e.Stat.Mode), err
}

// VersionAt reads what is at a real path. It follows no symlink there.
func VersionAt(realPath string) (Version, error) {
	e, err := LocateOwn(realPath, 0)
	if isAbsence(err) {
		return Version{}, nil
	} else if err != nil {
		return Version{}, err
	}
	defer e.Close()
	return e.Version()
}

// Exists reports whether there is a file.
func (v Version) Exists() bool { return v.Mode != 0 }

// IsLink reports whether the file is a symlink.
func (v Version) IsLink() bool { return v.Mode&unix.S_IFMT == unix.S_IFLNK }

// Kind is the part of the mode that decides what programs do with the file, in words.
func (v Version) Kind() string {
	switch {
	case !v.Exists():
		return "no file"
	case v.IsLink():
		return "symlink"
	case v.Mode&0o100 != 0:
		return "executable file"
	}
	return "file"
}

// Same reports whether two versions have the same kind and content.
func (v Version) Same(other Version) bool {
	return v.Kind() == other.Kind() && bytes.Equal(v.Content, other.Content)
}

// ID is equal for versions that are the Same.
func (v Version) ID() string { return fmt.Sprintf("%s %x", v.Kind(), sha256.Sum256(v.Content)) }

// Edit is a change to one protected file.
type Edit struct {
	Path     string // the real path
	From, To Version
}
