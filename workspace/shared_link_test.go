package workspace_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/test/testbed"
	"lena-exec/workspace"
)

// lena-exec follows links by itself, so the kernel's fs.protected_symlinks does
// not stop another account from planting one in /tmp to steer a command's write.
func TestAStrangersLinkInASharedDirectoryIsNotFollowed(t *testing.T) {
	if os.Geteuid() != 0 {
		testbed.Missing(t, "root, to give a link to another account")
	}
	const self, stranger, shared = 0, 54321, os.ModeSticky | 0o777
	for name, c := range map[string]struct {
		dirMode             os.FileMode
		dirOwner, linkOwner int
		want                error
	}{
		"a stranger's link":              {shared, self, stranger, unix.EACCES},
		"our own link":                   {shared, stranger, self, nil},
		"the directory owner's link":     {shared, stranger, stranger, nil},
		"a directory that is not open":   {os.ModeSticky | 0o755, self, stranger, nil},
		"a directory that is not sticky": {0o777, self, stranger, nil},
	} {
		dir := t.TempDir()
		link := filepath.Join(dir, "link")
		err := errors.Join(
			os.Symlink(t.TempDir(), link),
			os.Lchown(link, c.linkOwner, -1),
			os.Chown(dir, c.dirOwner, -1),
			os.Chmod(dir, c.dirMode),
		)
		if err != nil {
			t.Fatal(err)
		}
		entry, err := workspace.LocateOwn(link, workspace.Follow)
		if err == nil {
			entry.Close()
		}
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
