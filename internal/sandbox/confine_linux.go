package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// Capabilities is a set of the first 32 capabilities.
type Capabilities uint32

const (
	// Ownership lets root work in another user's checkout and unpack an archive.
	Ownership Capabilities = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_CHOWN
	// Search lets root enter a directory that is closed to it.
	Search Capabilities = 1 << unix.CAP_DAC_OVERRIDE
)

// Confined runs start on a thread that has entered a Landlock ruleset and kept
// only some capabilities. What start forks inherits that; the thread then ends.
func Confined(ruleset uintptr, keep Capabilities, start func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that Go discards the thread
		err := workspace.EnterFloor(ruleset)
		if err == nil {
			err = keepOnly(keep)
		}
		if err == nil {
			err = start()
		}
		result <- err
	}()
	return <-result
}

// Go would park the main thread for ever instead of discarding it, so
// Confined must never be given that one.
func init() { runtime.LockOSThread() }

// keepOnly is final even for root: under no-new-privs an exec gains nothing.
func keepOnly(keep Capabilities) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	err := unix.Capget(&header, &sets[0])
	if kept := sets[0].Permitted & uint32(keep); err == nil {
		sets = [2]unix.CapUserData{{Permitted: kept, Effective: kept}}
		err = unix.Capset(&header, &sets[0])
	}
	if err != nil {
		return fmt.Errorf("cannot drop capabilities: %w", err)
	}
	return nil
}

// CheckYama says whether the kernel lets a supervisor read its commands' memory.
func CheckYama() error {
	scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if text := strings.TrimSpace(string(scope)); err == nil && text != "0" && text != "1" {
		return errors.New("kernel.yama.ptrace_scope is " + text + ", which keeps the broker from reading a command's arguments; set it to 1 with sysctl (from 3, that takes a reboot)")
	}
	return nil
}
