package differential

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An opened file moves to one of these descriptors, so that calls can name it.
const (
	firstSlot = 100
	slots     = 4
)

// call is one system call, ready to make.
type call struct {
	Name   string
	Number uintptr
	Args   []argument
	Result result
	Slot   int // where a new descriptor goes
}

// argument is a number or, if Data is not nil, a pointer to Data and a NUL.
type argument struct {
	Value int64
	Data  []byte
	kind  kind
}

func (c call) String() string {
	var args []string
	for _, arg := range c.Args {
		switch {
		case arg.kind == outBuffer:
			args = append(args, "buffer")
		case arg.Data != nil:
			args = append(args, abbreviate(fmt.Sprintf("%q", arg.Data)))
		case arg.kind == dirFD || arg.kind == fileFD || arg.kind == owner || arg.kind == length:
			args = append(args, fmt.Sprint(arg.Value))
		default:
			args = append(args, fmt.Sprintf("%#o", arg.Value))
		}
	}
	line := c.Name + "(" + strings.Join(args, ", ") + ")"
	if c.Result == descriptor {
		line += fmt.Sprint(" as ", c.Slot)
	}
	return line
}

func abbreviate(text string) string {
	if len(text) <= 60 {
		return text
	}
	return fmt.Sprintf("%s<%d more>%s", text[:20], len(text)-50, text[len(text)-30:])
}

// generator draws calls that mostly hit a world's names, and sometimes just miss.
type generator struct {
	*rand.Rand
	world *world
	known []string
}

func generate(seed uint64, w *world, count int) []call {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), world: w, known: slices.Clone(w.names)}
	var weighted []prototype
	for _, p := range prototypes() {
		if p.number == unix.SYS_FCHMODAT2 && !hasFchmodat2() {
			continue
		}
		weighted = append(weighted, slices.Repeat([]prototype{p}, p.weight)...)
	}
	calls := make([]call, count)
	for i := range calls {
		p := pick(g.Rand, weighted...)
		calls[i] = call{Name: p.name, Number: p.number, Result: p.result, Slot: g.slot()}
		for _, k := range p.args {
			arg := g.argument(k)
			arg.kind = k
			calls[i].Args = append(calls[i].Args, arg)
		}
		followMagicLinks(calls[i])
		keepOneMistake(calls[i])
	}
	return calls
}

// followMagicLinks keeps a call from acting on a link in /proc itself, which
// lies outside any workspace.
func followMagicLinks(c call) {
	if !slices.ContainsFunc(c.Args, func(arg argument) bool { return isMagicLink(string(arg.Data)) }) {
		return
	}
	for i, arg := range c.Args {
		switch arg.kind {
		case atFlags:
			c.Args[i].Value &^= unix.AT_SYMLINK_NOFOLLOW
		case linkFlags:
			c.Args[i].Value |= unix.AT_SYMLINK_FOLLOW
		case openFlags:
			c.Args[i].Value &^= unix.O_NOFOLLOW | unix.O_EXCL
		}
	}
}

// keepOneMistake aims a malformed xattr call at a file that exists, or mends it:
// kernels differ in which of the two mistakes they report.
func keepOneMistake(c call) {
	for i, arg := range c.Args {
		var mended argument
		switch {
		case arg.kind == attrName && (len(arg.Data) == 0 || len(arg.Data) > 255):
			mended = data("user.a")
		case arg.kind == attrSize && arg.Value > 1<<16, arg.kind == attrFlags && arg.Value > unix.XATTR_REPLACE:
		default:
			continue
		}
		if c.Args[0].kind == fileFD {
			c.Args[i].Value, c.Args[i].Data = 0, mended.Data
		} else {
			c.Args[0].Data = []byte("/proc/self/cwd/")
		}
	}
}

func isMagicLink(name string) bool {
	dir, _ := path.Split(name)
	return slices.Contains(descriptorDirs, dir)
}

var descriptorDirs = []string{"/proc/self/fd/", "/dev/fd/", "/proc/thread-self/fd/"}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }
func (g *generator) slot() int        { return firstSlot + g.IntN(slots) }

func (g *generator) oneOf(values ...int64) argument { return argument{Value: pick(g.Rand, values...)} }

// someOf sets each flag once in n times.
func (g *generator) someOf(n int, flags ...int64) (set int64) {
	for _, flag := range flags {
		if g.oneIn(n) {
			set |= flag
		}
	}
	return set
}

func data(text string) argument { return argument{Data: append([]byte{}, text...)} }

func (g *generator) argument(k kind) argument {
	const unknownFlag = 1 << 24
	switch k {
	case dirFD:
		// The kernel ignores the upper half of an int.
		return g.oneOf(unix.AT_FDCWD, unix.AT_FDCWD, unix.AT_FDCWD, 1<<32+unix.AT_FDCWD, int64(g.slot()))
	case fileFD:
		return argument{Value: int64(g.slot())}
	case followed, oldName, newName, linkText:
		return g.path(k)
	case openFlags:
		return argument{Value: g.openFlags()}
	case atFlags:
		return argument{Value: g.someOf(3, unix.AT_SYMLINK_NOFOLLOW, unix.AT_EMPTY_PATH) | g.someOf(30, unknownFlag)}
	case linkFlags:
		return argument{Value: g.someOf(2, unix.AT_SYMLINK_FOLLOW) | g.someOf(30, unknownFlag)}
	case unlinkFlags:
		return argument{Value: g.someOf(3, unix.AT_REMOVEDIR) | g.someOf(30, unknownFlag)}
	case renameFlags:
		return argument{Value: g.someOf(3, unix.RENAME_EXCHANGE, unix.RENAME_NOREPLACE) | g.someOf(30, unknownFlag)}
	case fileMode:
		return argument{Value: g.mode()}
	case nodeMode:
		return argument{Value: g.mode()&0o7777 | pick[int64](g.Rand, 0, unix.S_IFREG, unix.S_IFIFO, unix.S_IFSOCK, unix.S_IFDIR, unix.S_IFLNK)}
	case umaskBits:
		return argument{Value: pick[int64](g.Rand, 0, 0o022, 0o077, 0o027, 0o277) &^ g.world.ownerBits}
	case accessBits:
		return g.oneOf(unix.F_OK, unix.R_OK, unix.W_OK)
	case lockBits:
		return g.oneOf(unix.LOCK_EX|unix.LOCK_NB, unix.LOCK_SH|unix.LOCK_NB, unix.LOCK_UN)
	case owner:
		return g.oneOf(-1, -1, int64(g.world.bed.User.UID), 0)
	case length:
		return g.oneOf(0, 3, 100, -1)
	case times:
		return g.times()
	case attrName:
		return data(pick(g.Rand, "user.a", "user.a", "user.a", "user.b", "user.", "", "user."+strings.Repeat("n", 251)))
	case attrValue, text:
		return data("written!")
	case attrSize:
		return g.oneOf(0, 4, 8, 8, 8, 1<<16+1)
	case textSize:
		return g.oneOf(1, 8)
	case attrFlags:
		return g.oneOf(0, 0, 0, unix.XATTR_CREATE, unix.XATTR_REPLACE, 4)
	case outBuffer:
		return argument{Data: make([]byte, 32)}
	case outSize:
		return g.oneOf(32)
	}
	return argument{}
}

func (g *generator) openFlags() int64 {
	flags := pick[int64](g.Rand, unix.O_RDONLY, unix.O_RDONLY, unix.O_RDONLY, unix.O_WRONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_RDWR, unix.O_ACCMODE) |
		g.someOf(3, unix.O_CREAT, unix.O_CLOEXEC) |
		g.someOf(7, unix.O_EXCL, unix.O_TRUNC, unix.O_APPEND, unix.O_NOFOLLOW, unix.O_NONBLOCK, unix.O_PATH) |
		g.someOf(14, unix.O_DIRECTORY, unix.O_TMPFILE, unix.O_NOCTTY, unix.O_NOATIME) |
		g.someOf(50, unix.O_SYNC, unix.O_DSYNC, unix.O_ASYNC, unix.O_TMPFILE&^unix.O_DIRECTORY, 1<<30, 1<<40)
	if flags&unix.O_TMPFILE == unix.O_DIRECTORY {
		// With both, kernels before 6.4 make a file and then fail.
		flags &^= unix.O_CREAT
	}
	return flags
}

func (g *generator) mode() int64 {
	return pick[int64](g.Rand, 0o777, 0o755, 0o755, 0o666, 0o700, 0o644, 0o555, 0o444, 0o311, 0, 0o1777, 0o100644) | g.world.ownerBits
}

// times draws dates in 1970, which no file has by itself.
func (g *generator) times() argument {
	if g.oneIn(5) {
		return argument{}
	}
	var pair []byte
	for range 2 {
		pair = binary.NativeEndian.AppendUint64(pair, g.Uint64N(1e6))
		pair = binary.NativeEndian.AppendUint64(pair, pick[uint64](g.Rand, 0, 1, 999_999, 999_999, 1e6, 1e9, unix.UTIME_NOW, unix.UTIME_OMIT))
	}
	return argument{Data: pair}
}

func (g *generator) path(k kind) argument {
	if g.oneIn(50) {
		return pick(g.Rand, data(""), data(""), data(""), argument{Value: 0}, argument{Value: 8},
			data(strings.Repeat("./", 2047)+"a"), data(strings.Repeat("./", 2047)+"aa"))
	}
	name := pick(g.Rand, g.known...)
	switch {
	case k == followed && g.oneIn(8):
		return data(fmt.Sprint(pick(g.Rand, descriptorDirs...), g.slot()))
	case g.oneIn(8), k == newName && !g.oneIn(4):
		name = pick(g.Rand, "", "", path.Dir(name)+"/", name+"/") + pick(g.Rand, g.world.fresh...)
		if strings.Count(name, "..") <= 1 {
			g.known = append(g.known, name)
		}
	case g.oneIn(8):
		name = path.Base(name) // right for some dirFD
	}
	return data(g.decorate(name))
}

// decorate spells a name in another way, adding at most one "..".
func (g *generator) decorate(name string) string {
	switch g.IntN(30) {
	case 0, 1:
		return name + pick(g.Rand, "/", "/", "//")
	case 2:
		return name + pick(g.Rand, "/.", "/./", "/..", "/../")
	case 3:
		return "./" + strings.ReplaceAll(name, "/", "//")
	case 4:
		return pick(g.Rand, g.world.names...) + "/../" + name
	case 5, 6:
		return g.world.work + "/" + name
	case 7:
		return "/proc/self/cwd/" + name
	case 8:
		return "/proc/self/root" + g.world.work + "/" + name
	case 9:
		return fmt.Sprint(pick(g.Rand, descriptorDirs...), g.slot(), "/", name)
	}
	return name
}
