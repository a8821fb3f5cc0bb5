package undo

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// Patch is one file's change in git's format. Its text is the agent's, and is not safe to show as it is.
type Patch struct {
	Parts          []Part // two where a file and a symlink take each other's place
	Added, Removed int
	Binary         bool
	Withheld       string // why there is no patch, if there should be one
}

// Part is one "diff --git" section.
type Part struct{ Header, Body string }

// Patch has no text for what git knows nothing of, such as a directory.
func (f *File) Patch() Patch {
	oldName := cmp.Or(f.From, f.Path)
	oldMode, newMode := gitMode(f.before), gitMode(f.after)
	var old, now []byte
	if !f.onlyMoved {
		var oldErr, newErr error
		old, oldErr = f.text(f.before, oldName)
		now, newErr = f.text(f.after, f.Path)
		if err := cmp.Or(oldErr, newErr); err != nil {
			return Patch{Withheld: err.Error()}
		}
	}
	var p Patch
	if oldMode != "" && newMode != "" && f.before.isSymlink() != f.after.isSymlink() {
		p.add(patchSide{oldName, oldMode, old}, patchSide{name: oldName})
		p.add(patchSide{name: f.Path}, patchSide{f.Path, newMode, now})
	} else {
		p.add(patchSide{oldName, oldMode, old}, patchSide{f.Path, newMode, now})
	}
	return p
}

// patchSide has no mode if there is no file.
type patchSide struct {
	name, mode string
	data       []byte
}

func gitMode(v *version) string {
	switch {
	case v.isSymlink():
		return "120000"
	case !v.isRegular():
		return ""
	case v.mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func (p *Patch) add(old, now patchSide) {
	from, to := quote("a/"+old.name), quote("b/"+now.name)
	isSame := bytes.Equal(old.data, now.data)
	if old.mode == now.mode && (old.mode == "" || (isSame && old.name == now.name)) {
		return
	}
	header := "diff --git " + from + " " + to + "\n"
	switch {
	case old.mode == "":
		header, from = header+"new file mode "+now.mode+"\n", "/dev/null"
	case now.mode == "":
		header, to = header+"deleted file mode "+old.mode+"\n", "/dev/null"
	case old.mode != now.mode:
		header += "old mode " + old.mode + "\nnew mode " + now.mode + "\n"
	}
	if old.name != now.name {
		header += "rename from " + quote(old.name) + "\nrename to " + quote(now.name) + "\n"
	}
	body := ""
	switch {
	case isSame:
	case bytes.IndexByte(old.data, 0) >= 0 || bytes.IndexByte(now.data, 0) >= 0:
		header += "index " + objectName(old) + ".." + objectName(now) + "\n"
		p.Binary, body = true, "GIT binary patch\n"+literal(now.data)+literal(old.data)
	default:
		header, body = header+"--- "+from+"\n+++ "+to+"\n", p.hunks(old.data, now.data)
	}
	p.Parts = append(p.Parts, Part{header, body})
}

func (p *Patch) hunks(old, now []byte) string {
	const libraryHeaderLines = 3
	text := strings.SplitN(string(diff.Diff("a", old, "b", now)), "\n", libraryHeaderLines+1)[libraryHeaderLines]
	p.Added, p.Removed = p.Added+strings.Count(text, "\n+"), p.Removed+strings.Count(text, "\n-")
	return text
}

// quote spells a name as git does, so that no byte of it can start a line of the patch.
func quote(name string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c >= utf8.RuneSelf-1:
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	if len(quoted) == len(name)+1 && !strings.Contains(name, " ") {
		return name
	}
	return string(quoted) + `"`
}

func objectName(s patchSide) string {
	if s.mode == "" {
		return strings.Repeat("0", 2*sha1.Size)
	}
	return fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(s.data)), s.data...)))
}

// literal encodes a binary file as git does: deflated, in lines of base 85 that each start with their length.
func literal(data []byte) string {
	const (
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var deflated bytes.Buffer
	deflater := zlib.NewWriter(&deflated)
	_, _ = deflater.Write(data) // a buffer takes all
	_ = deflater.Close()
	text := fmt.Appendf(nil, "literal %d\n", len(data))
	for line := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		text = append(text, lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			number := binary.BigEndian.Uint32(padded[:])
			for weight := uint32(85 * 85 * 85 * 85); weight > 0; weight /= 85 {
				text = append(text, digits[number/weight%85])
			}
		}
		text = append(text, '\n')
	}
	return string(text) + "\n"
}
