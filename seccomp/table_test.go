package seccomp

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

var auditArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// simulator runs an embedded filter as the kernel would.
func simulator(t *testing.T, arch Arch) func(audit uint32, nr int, args [6]uint64) uint32 {
	return simulate(t, []byte(compiledFor(arch.Name).program))
}

func simulate(t *testing.T, filter []byte) func(audit uint32, nr int, args [6]uint64) uint32 {
	var raw []bpf.RawInstruction
	for code := range slices.Chunk(filter, 8) {
		raw = append(raw, bpf.RawInstruction{Op: binary.LittleEndian.Uint16(code), Jt: code[2], Jf: code[3], K: binary.LittleEndian.Uint32(code[4:])})
	}
	program, _ := bpf.Disassemble(raw)
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	return func(audit uint32, nr int, args [6]uint64) uint32 {
		words := []uint32{uint32(nr), audit, 0, 0}
		for _, arg := range args {
			words = append(words, uint32(arg), uint32(arg>>32))
		}
		data, _ := binary.Append(nil, binary.BigEndian, words) // this machine loads words as from a network
		result, err := vm.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(result)
	}
}

func TestEverySyscallIsAccountedFor(t *testing.T) {
	for _, arch := range Architectures {
		table := Table(arch)
		for _, name := range compiledFor(arch.Name).names {
			if name != "" && !slices.ContainsFunc(rowsNaming(table, name), func(r Row) bool { return len(r.When) == 0 }) {
				t.Errorf("%s: no row decides every call of %s", arch.Name, name)
			}
		}
		for _, row := range table {
			if row.Reason == "" || (row.Action == Refuse && row.Errno == 0) {
				t.Errorf("the row for %s lacks a reason or an errno", row.Names)
			}
			for name := range strings.FieldsSeq(row.Names) {
				if !slices.Contains(compiledAmd64.names, name) {
					t.Errorf("%s is no system call", name)
				}
			}
		}
	}
}

func TestARowWithNoActionAllowsNothing(t *testing.T) {
	actions := []Action{Allow, Broker, Refuse, Answer}
	if slices.Contains(actions, Row{}.Action) {
		t.Error("a row that names no action has one all the same")
	}
	for _, arch := range Architectures {
		for _, row := range Table(arch) {
			if !slices.Contains(actions, row.Action) {
				t.Errorf("%s: the row for %s has no action", arch.Name, row.Names)
			}
		}
	}
}

// samples returns arguments that meet each row, and that miss it by one bit.
func samples(rows []Row) (all [][6]uint64) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, row := range rows {
		for _, noise := range []uint64{0, random.Uint64(), random.Uint64()} {
			args := [6]uint64{noise, noise, noise, noise, noise, noise}
			for _, c := range row.When {
				args[c.Arg] = args[c.Arg]&^c.Mask | c.Value
			}
			all = append(all, args)
			for _, c := range row.When {
				for bit := range 64 {
					near := args
					near[c.Arg] ^= 1 << bit
					all = append(all, near)
				}
			}
		}
	}
	return all
}

func TestFilterFollowsTheTable(t *testing.T) {
	for _, arch := range Architectures {
		run, table := simulator(t, arch), Table(arch)
		for nr, name := range compiledFor(arch.Name).names {
			rows := rowsNaming(table, name)
			for _, args := range samples(rows) {
				want := uint32(unix.SECCOMP_RET_USER_NOTIF)
				switch row := firstMatch(rows, args); {
				case nr > unix.SYS_SET_MEMPOLICY_HOME_NODE || strings.HasSuffix(name, "probe"): // left to the supervisor
				case row.Action == Allow:
					want = unix.SECCOMP_RET_ALLOW
				case row.Action == Answer:
					want = unix.SECCOMP_RET_ERRNO | uint32(row.Errno)
				}
				if got := run(auditArch[arch.Name], nr, args); got != want {
					t.Fatalf("%s: %s%#x gives %#x, want %#x; run go generate ./seccomp", arch.Name, name, args, got, want)
				}
			}
		}
	}
}

func TestUnknownCallsAndForeignABIsAreRefused(t *testing.T) {
	for _, arch := range Architectures {
		run := simulator(t, arch)
		for nr := len(compiledFor(arch.Name).names); nr < 2048; nr++ {
			if got := run(auditArch[arch.Name], nr, [6]uint64{}); got != unix.SECCOMP_RET_USER_NOTIF {
				t.Fatalf("%s: call %d gives %#x", arch.Name, nr, got)
			}
		}
		for nr := range 512 {
			for _, foreign := range []uint32{unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_ARM} {
				if got := run(foreign, nr, [6]uint64{}); got != unix.SECCOMP_RET_KILL_PROCESS {
					t.Fatalf("%s: 32-bit call %d gives %#x", arch.Name, nr, got)
				}
			}
			const x32 = 0x40000000
			if got := run(auditArch[arch.Name], x32|nr, [6]uint64{}); arch.Name == "amd64" && got != unix.SECCOMP_RET_KILL_PROCESS {
				t.Fatalf("x32 call %d gives %#x", nr, got)
			}
		}
	}
	if row := Lookup(Name(2000), [6]uint64{}); row.Action != Refuse || row.Errno != unix.ENOSYS {
		t.Errorf("the supervisor answers an unknown call with %+v", row)
	}
}
