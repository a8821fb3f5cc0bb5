package sandbox

import (
	"errors"
	"os"
	"strings"
)

// CheckYama says whether the kernel lets a supervisor read its commands' memory.
func CheckYama() error {
	scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	level := strings.TrimSpace(string(scope))
	if err == nil && level != "0" && level != "1" {
		return errors.New("kernel.yama.ptrace_scope is " + level + ", which keeps the broker from reading " +
			"a command's arguments; set it to 1 with sysctl (from 3, that takes a reboot)")
	}
	return nil
}
