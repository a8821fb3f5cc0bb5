package seccomp

import (
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Additions are the rows that only some sandboxes have. They come before the table's.
type Additions struct {
	// ProcLinks traps the calls that can look through a link of /proc/PID. Landlock keeps
	// a command from doing that for another call's jobs, so the broker does it.
	ProcLinks bool
	// GPUs allows the ioctls of these drivers.
	GPUs []GPU
	// Search lets a search's opens pass.
	Search SearchOpens
}

// GPU is a driver's interface.
type GPU string

// The interfaces that can be granted.
const (
	NVIDIA GPU = "nvidia"
	DRM    GPU = "drm"
	KFD    GPU = "kfd"
)

// Rows returns rows that allow or broker, and whose conditions are about 32 bits.
func (a Additions) Rows() (rows []Row) {
	rows = a.Search.rows()
	if a.ProcLinks {
		const reason, noLink = "may name a link of another call's job", unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH
		rows = append(rows,
			broker("readlink readlinkat stat", reason),
			broker("newfstatat", reason).when(hasNone(3, noLink)),
			broker("statx", reason).when(hasNone(2, noLink)))
	}
	for _, gpu := range a.GPUs {
		rows = append(rows, gpu.rows()...)
	}
	return rows
}

// rows go by the request's number, since a filter cannot see which device a descriptor
// leads to. So they must match nothing of another file that a command can hold.
func (g GPU) rows() []Row {
	// The console shares 'K', and frame buffers 'F', but their requests state no direction.
	ofType := func(letter uint64, reason string) []Row {
		const typeBits, writes, reads = 0xff00, 1 << 30, 1 << 31
		return []Row{
			allow("ioctl", reason).when(Condition{1, typeBits | writes, letter<<8 | writes}),
			allow("ioctl", reason).when(Condition{1, typeBits | reads, letter<<8 | reads}),
		}
	}
	switch g {
	case NVIDIA:
		const unified = "NVIDIA's unified memory, whose requests are bare numbers"
		const initialize, deinitialize = 0x30000001, 0x30000002
		return slices.Concat(
			ofType('F', "NVIDIA's resource manager"),
			oneOf(allow("ioctl", unified), 1, initialize, deinitialize),
			[]Row{allow("ioctl", unified).when(hasNone(1, 0xffffff00))})
	case DRM:
		return slices.Concat(ofType('d', "DRM"), ofType('b', "its shared buffers"), ofType('>', "its fences"))
	case KFD:
		return ofType('K', "AMD's compute driver")
	}
	return nil
}

// compileAhead returns instructions that decide the calls that rows match, and
// otherwise run on into the program that follows them.
func compileAhead(arch string, rows []Row) (program []unix.SockFilter) {
	const numberAt, archAt, argumentsAt = 0, 4, 16 // in struct seccomp_data
	type test struct{ offset, mask, value uint32 }
	native := uint32(unix.AUDIT_ARCH_X86_64)
	if arch == "arm64" {
		native = unix.AUDIT_ARCH_AARCH64
	}
	for _, row := range rows {
		result := uint32(unix.SECCOMP_RET_USER_NOTIF)
		if row.Action == Allow {
			result = unix.SECCOMP_RET_ALLOW
		}
		for name := range strings.FieldsSeq(row.Names) {
			number := slices.Index(compiledFor(arch).names, name)
			if number < 0 {
				continue
			}
			tests := []test{{numberAt, ^uint32(0), uint32(number)}, {archAt, ^uint32(0), native}}
			for _, c := range row.When {
				tests = append(tests, test{argumentsAt + 8*uint32(c.Arg), uint32(c.Mask), uint32(c.Value)})
			}
			for i, t := range tests {
				restOfRow := uint8(3*(len(tests)-1-i) + 1)
				program = append(program,
					unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: t.offset},
					unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: t.mask},
					unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: t.value, Jf: restOfRow})
			}
			program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: result})
		}
	}
	return program
}

// program returns the whole filter for an architecture, as the kernel takes it.
func (a Additions) program(arch string) []byte {
	var ahead []byte
	if rows := a.Rows(); len(rows) > 0 {
		ahead, _ = binary.Append(nil, binary.LittleEndian, compileAhead(arch, rows))
	}
	return append(ahead, compiledFor(arch).program...)
}
