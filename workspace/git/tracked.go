package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
)

// TrackedPaths lists an index. A damaged one lists nothing.
func TrackedPaths(index []byte) []string {
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		if paths, valid := listIndex(index, hashSize); valid {
			return paths
		}
	}
	return nil
}

func listIndex(index []byte, hashSize int) (paths []string, valid bool) {
	if len(index) < indexHeaderSize+hashSize {
		return nil, false
	}
	r := indexReader{version: binary.BigEndian.Uint32(index[4:]), hashSize: hashSize, rest: index[indexHeaderSize:]}
	for range binary.BigEndian.Uint32(index[8:]) {
		if _, ok := r.skipEntry(); !ok {
			return nil, false
		}
		paths = append(paths, string(r.name))
	}
	return paths, true
}
