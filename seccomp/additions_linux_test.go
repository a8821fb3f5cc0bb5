package seccomp

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestAdditionsChangeOnlyWhatTheirRowsMatch(t *testing.T) {
	additions := Additions{ProcLinks: true, GPUs: []GPU{NVIDIA, DRM, KFD}}
	for _, arch := range Architectures {
		plain, added := simulator(t, arch), simulate(t, additions.program(arch.Name))
		for nr, name := range compiledFor(arch.Name).names {
			rows := rowsNaming(additions.Rows(), name)
			for _, args := range append(samples(rows), [6]uint64{}) {
				want := plain(auditArch[arch.Name], nr, args)
				switch firstMatch(rows, args).Action {
				case Allow:
					want = unix.SECCOMP_RET_ALLOW
				case Broker:
					want = unix.SECCOMP_RET_USER_NOTIF
				}
				if got := added(auditArch[arch.Name], nr, args); got != want {
					t.Fatalf("%s: %s%#x gives %#x, want %#x", arch.Name, name, args, got, want)
				}
				if got := added(unix.AUDIT_ARCH_I386, nr, args); got != unix.SECCOMP_RET_KILL_PROCESS {
					t.Fatalf("%s: 32-bit call %d gives %#x", arch.Name, nr, got)
				}
			}
		}
	}
}
