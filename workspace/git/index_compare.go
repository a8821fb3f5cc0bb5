package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
)

// SameEntries reports whether two indexes stage the same things. It ignores the
// times and inodes, which git writes anew whenever it looks at the files.
func SameEntries(a, b []byte) bool {
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		if same, valid := compareEntries(a, b, hashSize); valid {
			return same
		}
	}
	return len(a) > 0 && bytes.Equal(a, b)
}

// compareEntries goes through both in step, and copies nothing: an index may have many megabytes.
// The answer is valid if a can be read with this size of hash.
func compareEntries(a, b []byte, hashSize int) (same, valid bool) {
	first, count := entriesOf(a, hashSize)
	if first == nil {
		return false, false
	}
	second, otherCount := entriesOf(b, hashSize)
	same = second != nil && count == otherCount
	for range count {
		mode, object, ok := first.nextStaged()
		if !ok {
			return false, false
		}
		if same {
			otherMode, otherObject, ok := second.nextStaged()
			same = ok && mode == otherMode && bytes.Equal(object, otherObject) && bytes.Equal(first.name, second.name)
		}
	}
	return same, true
}

// entriesOf returns nil for what is no index.
func entriesOf(index []byte, hashSize int) (r *indexReader, count uint32) {
	if len(index) < indexHeaderSize+hashSize || string(index[:4]) != "DIRC" {
		return nil, 0
	}
	r = &indexReader{version: binary.BigEndian.Uint32(index[4:]), hashSize: hashSize, rest: index[indexHeaderSize:]}
	return r, binary.BigEndian.Uint32(index[8:])
}

// nextStaged returns the next entry's mode, and its object with its flags.
func (r *indexReader) nextStaged() (mode uint32, object []byte, ok bool) {
	entry := r.rest
	flags, ok := r.skipEntry()
	if !ok {
		return 0, nil, false
	}
	end := objectOffset + r.hashSize + 2
	if flags&flagExtended != 0 {
		end += 2
	}
	return binary.BigEndian.Uint32(entry[modeOffset:]), entry[objectOffset:end], true
}
