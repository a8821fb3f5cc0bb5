package workspace

import (
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A claim is a symlink in the workspace's state. It is named after a file's
// identity, and its text lists where the file was last seen.

// claimSeparator occurs in no real path.
const claimSeparator = "//"

func (p *Policy) claimsDir() string { return p.spec.State + "/temp" }

func (p *Policy) claimPath(id identity) string { return p.claimsDir() + "/" + id.String() }

func readClaim(claim string) []string {
	text, err := readLink(unix.AT_FDCWD, claim)
	if err != nil {
		return nil
	}
	return strings.Split(text, claimSeparator)
}

func (p *Policy) writeClaim(claim string, fields ...string) error {
	text := strings.Join(fields, claimSeparator)
	err := unix.Symlink(text, claim)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EEXIST) {
		_ = os.MkdirAll(p.claimsDir(), 0o700)
		dropClaim(claim)
		err = unix.Symlink(text, claim)
	}
	return err
}

func dropClaim(claim string) { _ = unix.Unlink(claim) }

// namesInUse returns those of a claim's names that still lead to its file.
func namesInUse(claim string) []string {
	claimed := strings.TrimSuffix(path.Base(claim), linksSuffix)
	return slices.DeleteFunc(readClaim(claim), func(name string) bool {
		id, err := identify(unix.AT_FDCWD, name)
		return err != nil || id.String() != claimed
	})
}

// ForgetLostClaims drops claims on files that something else has deleted. A call
// looks at twice as many as it has made, and a few more, and the next goes on
// from there: lost claims cannot pile up, and no call pays for another's files.
func (p *Policy) ForgetLostClaims(made int) {
	dir, err := os.Open(p.claimsDir())
	if err != nil {
		return
	}
	defer dir.Close()
	bookmark := p.claimsDir() + ".next"
	start, _ := strconv.ParseInt(strings.Join(readClaim(bookmark), ""), 10, 64)
	fd := int(dir.Fd())
	_, _ = unix.Seek(fd, start, io.SeekStart)
	var next int64
	batch := make([]byte, 4<<10) // some 70 claims
	for left := 2*made + 100; left > 0; {
		size, err := unix.ReadDirent(fd, batch)
		if err != nil || size == 0 {
			next = 0
			break
		}
		_, count, names := unix.ParseDirent(batch[:size], -1, nil)
		if p.dropLost(names) != nil {
			return
		}
		left -= count
		next, _ = unix.Seek(fd, 0, io.SeekCurrent)
	}
	if next != start {
		_ = p.writeClaim(bookmark, strconv.FormatInt(next, 10))
	}
}

func (p *Policy) dropLost(names []string) error {
	inUse := func(name string) bool { return len(namesInUse(join(p.claimsDir(), name))) > 0 }
	if names = slices.DeleteFunc(names, inUse); len(names) == 0 {
		return nil
	}
	// Another call may be in the middle of renaming one.
	unlock, err := p.LockNames()
	if err != nil {
		return err
	}
	defer unlock()
	for _, name := range slices.DeleteFunc(names, inUse) {
		dropClaim(join(p.claimsDir(), name))
	}
	return nil
}
