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
		if first, valid := stagedEntries(a, hashSize); valid {
			second, valid := stagedEntries(b, hashSize)
			return valid && bytes.Equal(first, second)
		}
	}
	return len(a) > 0 && bytes.Equal(a, b)
}

// stagedEntries returns each entry's mode, object, flags and name.
func stagedEntries(index []byte, hashSize int) (staged []byte, valid bool) {
	if len(index) < indexHeaderSize+hashSize || string(index[:4]) != "DIRC" {
		return nil, false
	}
	r := indexReader{version: binary.BigEndian.Uint32(index[4:]), hashSize: hashSize, rest: index[indexHeaderSize:]}
	for range binary.BigEndian.Uint32(index[8:]) {
		entry := r.rest
		flags, ok := r.skipEntry()
		if !ok {
			return nil, false
		}
		end := objectOffset + hashSize + 2
		if flags&flagExtended != 0 {
			end += 2
		}
		staged = append(append(staged, entry[modeOffset:modeOffset+4]...), entry[objectOffset:end]...)
		staged = append(append(staged, r.name...), 0)
	}
	return staged, true
}
