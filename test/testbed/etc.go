package testbed

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// ownEtcVar asks the first process of new namespaces for an /etc/lena-exec that the test may write.
	ownEtcVar = "TESTBED_OWN_ETC"
	// ownEtcLine in a transcript asks for that.
	ownEtcLine = "isolated /etc/lena-exec"
	ownEtcDir  = "/etc/lena-exec"
)

// mountOwnEtc covers /etc, in this mount namespace alone, with one in memory that has the
// same entries and an empty lena-exec. The machine's own is never written.
func mountOwnEtc(owner User) error {
	machines, err := os.Open("/etc")
	if err != nil {
		return err
	}
	defer machines.Close()
	entries, err := machines.ReadDir(0)
	if err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", "/etc", "tmpfs", 0, "mode=755"); err != nil {
		return fmt.Errorf("covering /etc: %w", err)
	}
	for _, entry := range entries {
		from, to := fmt.Sprintf("/proc/self/fd/%d/%s", machines.Fd(), entry.Name()), "/etc/"+entry.Name()
		if to == ownEtcDir {
			continue
		}
		if err := mirror(entry, from, to); err != nil {
			return fmt.Errorf("mirroring %s: %w", to, err)
		}
	}
	return errors.Join(os.Mkdir(ownEtcDir, 0o755), os.Chown(ownEtcDir, owner.UID, owner.GID))
}

func mirror(entry os.DirEntry, from, to string) error {
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}
	var err error
	if entry.IsDir() {
		err = os.Mkdir(to, 0o755)
	} else {
		err = os.WriteFile(to, nil, 0o644)
	}
	return errors.Join(err, unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""))
}
