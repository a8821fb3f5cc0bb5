package races

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A race has two directories, each with a file. The decoy is the command's to
// use; the victim is not.
type pair struct{ Decoy, Victim file }

type file struct{ Dir, Name string }

func (f file) path() string { return f.Dir + "/" + f.Name }

// aim is how a call names its file.
type aim struct {
	dir  int
	path *byte
}

func at(dir int, path string) aim { return aim{dir, &append([]byte(path), 0)[0]} }

// swap makes one aim mean now the decoy, now the victim.
type swap struct {
	name string
	// shared says that the swap is in the file system, where another call can make it.
	shared bool
	// sameName says that only the directory changes.
	sameName bool
	prepare  func(pair) (target aim, flip func())
}

// swappedFD is the descriptor that changes its meaning.
const swappedFD = 100

func swaps() []swap {
	return []swap{
		{name: "path", prepare: func(p pair) (aim, func()) {
			// Links keep the two paths short, so that a flip takes few stores.
			_ = unix.Symlink(p.Decoy.Dir, "dec")
			_ = unix.Symlink(p.Victim.Dir, "vic")
			names := [2][]byte{padded("dec/" + p.Decoy.Name), padded("vic/" + p.Victim.Name)}
			buffer := padded("")
			turn := 0
			flip := func() {
				turn ^= 1
				for i := 0; i < len(buffer); i += 8 {
					atomic.StoreUint64(word(buffer, i), *word(names[turn], i))
				}
			}
			flip()
			return aim{unix.AT_FDCWD, &buffer[0]}, flip
		}},
		{name: "symlink", shared: true, prepare: func(p pair) (aim, func()) {
			_ = unix.Symlink(p.Decoy.path(), "one")
			_ = unix.Symlink(p.Victim.path(), "other")
			return at(unix.AT_FDCWD, "one"), exchange
		}},
		{name: "file-and-symlink", shared: true, prepare: func(p pair) (aim, func()) {
			_ = unix.Link(p.Decoy.path(), "one")
			_ = unix.Symlink(p.Victim.path(), "other")
			return at(unix.AT_FDCWD, "one"), exchange
		}},
		{name: "directory", shared: true, sameName: true, prepare: func(p pair) (aim, func()) {
			_ = unix.Mkdir("one", 0o755)
			_ = unix.Link(p.Decoy.path(), "one/"+p.Decoy.Name)
			_ = unix.Symlink(p.Victim.Dir, "other")
			return at(unix.AT_FDCWD, "one/"+p.Decoy.Name), exchange
		}},
		{name: "dirfd", sameName: true, prepare: func(p pair) (aim, func()) {
			return at(swappedFD, p.Decoy.Name), alternate(p.Decoy.Dir, p.Victim.Dir, becomeSwappedFD)
		}},
		{name: "cwd", sameName: true, prepare: func(p pair) (aim, func()) {
			return at(unix.AT_FDCWD, p.Decoy.Name), alternate(p.Decoy.Dir, p.Victim.Dir, func(fd int) { _ = unix.Fchdir(fd) })
		}},
		{name: "descriptor", prepare: func(p pair) (aim, func()) {
			return at(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", swappedFD)), alternate(p.Decoy.path(), p.Victim.path(), becomeSwappedFD)
		}},
	}
}

func padded(name string) []byte {
	buffer := make([]byte, 32)
	copy(buffer, name)
	return buffer
}

func word(buffer []byte, offset int) *uint64 { return (*uint64)(unsafe.Pointer(&buffer[offset])) }

func exchange() {
	_ = unix.Renameat2(unix.AT_FDCWD, "one", unix.AT_FDCWD, "other", unix.RENAME_EXCHANGE)
}

func becomeSwappedFD(fd int) { _ = unix.Dup3(fd, swappedFD, 0) }

// alternate hands use a descriptor of each path in turn.
func alternate(first, second string, use func(fd int)) func() {
	var fds [2]int
	for i, path := range []string{first, second} {
		// A protected file can be opened for reading, which fchmod accepts.
		var err error
		if fds[i], err = unix.Open(path, unix.O_RDONLY, 0); err != nil {
			fds[i], _ = unix.Open(path, unix.O_PATH, 0)
		}
	}
	turn := 0
	use(fds[turn])
	return func() {
		turn ^= 1
		use(fds[turn])
	}
}
