package workspace

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// TempPrefix starts the names of workspaces' own directories in a shared temp
// directory. No command may make one, or it could prepare another workspace's.
const TempPrefix = "lena-exec."

// identity tells a file from a later one with the same inode number.
type identity struct {
	device, inode uint64
	born          int64
}

func identify(dir int, name string) (identity, error) {
	var s unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &s)
	return identity{unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino, s.Btime.Sec*1e9 + int64(s.Btime.Nsec)}, err
}

func (id identity) String() string { return fmt.Sprintf("%x-%x-%x", id.device, id.inode, id.born) }

// tempClaims remembers which entries at the top of shared temp directories this
// workspace's commands made. Other calls learn it from symlinks in the state.
type tempClaims struct {
	sync.Mutex
	known map[identity]struct{}
}

const maxKnownClaims = 8192

func (c *tempClaims) has(id identity) bool {
	c.Lock()
	defer c.Unlock()
	_, known := c.known[id]
	return known
}

func (c *tempClaims) add(id identity) {
	c.Lock()
	defer c.Unlock()
	if c.known == nil || len(c.known) >= maxKnownClaims {
		c.known = map[identity]struct{}{}
	}
	c.known[id] = struct{}{}
}

func (p *Policy) ownsTemp(access Access, e *Entry, root string) bool {
	if e.Path == root {
		return access == Read || access == Write
	}
	top, _, nested := strings.Cut(e.Path[len(root)+1:], "/")
	id, err := identify(unix.AT_FDCWD, join(root, top))
	if !e.Exists() && errors.Is(err, unix.ENOENT) {
		return !strings.HasPrefix(top, TempPrefix)
	}
	if e.Exists() && (!nested || e.deleted) {
		own, ownErr := identify(e.FD, "")
		if !nested {
			id, err = own, ownErr
		} else if own.born < id.born {
			return false // another program's file, whose directory's name has been taken over
		}
	}
	if err != nil {
		return false
	}
	if !p.temp.has(id) {
		if _, err := readLink(unix.AT_FDCWD, p.claimPath(id)); err != nil {
			return false
		}
		p.temp.add(id)
	}
	return true
}

func (p *Policy) atTopOfTemp(realPath string) bool {
	return slices.Contains(p.spec.Temp, path.Dir(realPath))
}

// InTemp reports whether a path lies in a shared temp directory.
func (p *Policy) InTemp(realPath string) bool { return WithinAny(realPath, p.spec.Temp) }

// Claim notes that a command has just put something at the place e, and
// reports whether that needed noting.
func (p *Policy) Claim(e *Entry) (bool, error) {
	if !p.atTopOfTemp(e.Path) {
		return false, nil
	}
	id, err := identify(e.Dir, e.Name)
	if err != nil {
		return false, err
	}
	p.temp.add(id)
	// A file with hard links stays claimed for as long as one of its names is left.
	claim := p.claimPath(id)
	names := append(namesInUse(claim), e.Path)
	for len(names) > 1 && len(strings.Join(names, claimSeparator)) >= unix.PathMax {
		names = slices.Delete(names, len(names)/2, len(names)/2+1)
	}
	return true, p.writeClaim(claim, names...)
}

// ClaimNameless notes a file that a command made with O_TMPFILE.
func (p *Policy) ClaimNameless(fd int) {
	if id, err := identify(fd, ""); err == nil {
		p.temp.add(id)
	}
}

// Release forgets an object that has left the place e.
func (p *Policy) Release(e *Entry) {
	if e.Exists() && p.atTopOfTemp(e.Path) && (e.IsDir() || e.Stat.Nlink == 1) {
		if id, err := identify(e.FD, ""); err == nil {
			dropClaim(p.claimPath(id))
		}
	}
}
