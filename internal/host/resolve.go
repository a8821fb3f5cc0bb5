package host

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40 // as in the kernel

// Resolver finds real paths. Unlike filepath.EvalSymlinks it takes paths that
// do not exist yet, tells which links it followed, and asks the kernel about
// each directory only once.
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
		r.known, r.buffer = make(map[string]node, 96), make([]byte, unix.PathMax)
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

// Absolute starts a path at base, or at home after a ~. It does not clean
// it: ".." after a symlink is the resolver's business.
func Absolute(path, base, home string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("the path is empty")
	case filepath.IsAbs(path):
		return path, nil
	case path != "~" && !strings.HasPrefix(path, "~/"):
		return base + "/" + path, nil
	case home == "":
		return "", errors.New("there is no home directory for ~; set HOME or write the whole path")
	}
	return home + path[1:], nil
}
