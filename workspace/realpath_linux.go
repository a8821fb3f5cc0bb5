package workspace

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Resolver finds real paths. Unlike filepath.EvalSymlinks it takes paths that
// do not exist yet, tells which links it followed, and asks the kernel about
// each directory only once.
//
// It works on names, so its answers can go stale. To use a file that a command
// may swap meanwhile, call Locate, which holds descriptors.
type Resolver struct {
	known   map[string]node
	buffer  []byte
	Literal bool // follow no link
}

type node struct {
	exists bool
	target string // of a symlink
}

// Resolved is where a path leads.
type Resolved struct {
	Path   string
	Exists bool
	Links  []string // the symlinks on the way
}

// Exists reports whether the name is taken, if only by a symlink that leads nowhere.
func (r *Resolver) Exists(path string) bool { return r.look(path).exists }

func (r *Resolver) look(path string) node {
	n, known := r.known[path]
	if known {
		return n
	}
	if r.known == nil {
		const usualPaths = 96 // what loading a manifest asks about
		r.known, r.buffer = make(map[string]node, usualPaths), make([]byte, unix.PathMax)
	}
	// One call tells a link, anything else and nothing apart.
	length, err := unix.Readlink(path, r.buffer)
	n.exists = err == nil || errors.Is(err, unix.EINVAL)
	if err == nil {
		n.target = string(r.buffer[:length])
	}
	r.known[path] = n
	return n
}

// Resolve takes an absolute path. From the first part that does not exist, it is only cleaned.
func (r *Resolver) Resolve(path string) Resolved {
	var links []string
	done, rest := "", path
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch name {
		case "", ".":
			continue
		case "..":
			done = done[:max(strings.LastIndexByte(done, '/'), 0)]
			continue
		}
		next := done + "/" + name
		n := r.look(next)
		switch {
		case !n.exists || len(links) == maxLinks:
			return Resolved{filepath.Join(next, rest), false, links}
		case n.target == "" || r.Literal:
			done = next
		default:
			links = append(links, next)
			rest = n.target + "/" + rest
			if filepath.IsAbs(n.target) {
				done = ""
			}
		}
	}
	if done == "" {
		done = "/"
	}
	return Resolved{done, true, links}
}

// locateEvenIfAbsent resolves as much of an absolute path as exists, and takes the rest as written.
func locateEvenIfAbsent(untrustedPath string, how Lookup) (*Entry, error) {
	for range maxLinks {
		e, err := LocateOwn(untrustedPath, how|MayBeAbsent)
		if _, denied := errors.AsType[*Denial](err); err == nil || denied {
			return e, err
		}
		// A directory on the way is missing. Cleaning "missing/../link" can bring up a link, hence the loop.
		r := Resolver{known: map[string]node{}, buffer: make([]byte, unix.PathMax)}
		resolved := r.Resolve(untrustedPath)
		if len(resolved.Links) == maxLinks {
			break
		}
		if resolved.Path == untrustedPath {
			return &Entry{Path: untrustedPath, FD: -1, Dir: -1, caller: oneself{}}, nil
		}
		untrustedPath = resolved.Path
	}
	return nil, unix.ELOOP
}

// RealPath returns where an absolute path leads, or will once it exists.
func RealPath(name string) string {
	e, err := locateEvenIfAbsent(name, Follow)
	if err != nil {
		return name
	}
	defer e.Close()
	return e.Path
}
