package git

// Git checks a path when it adds it to an index or a multi-pack index, and
// trusts it from then on. With "../x" in a forged index, the user's `git diff`
// would read that file and `git checkout .` would overwrite it.

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

var (
	errIndex     = errors.New("must be a well-formed index that names only files of the work tree")
	errPackIndex = errors.New("must be a well-formed multi-pack index that names only packs beside it")
)

// IsListing reports whether files of this role grow with the repository.
func (r Role) IsListing() bool { return r == Index || r == PackIndex }

// judgeIndex reads an index with the hash that git will use, since the same
// bytes can spell other paths with the other. If that is unknown, either will do.
func (s Site) judgeIndex(index []byte) error {
	hashSizes := []int{sha1.Size, sha256.Size}
	if settings, err := ParseConfig(s.Config); err == nil && len(settings) > 0 {
		hashSizes = []int{sha1.Size}
		for _, e := range settings {
			if strings.EqualFold(e.Name(), "extensions.objectformat") && e.Value == "sha256" {
				hashSizes = []int{sha256.Size}
			}
		}
	}
	if len(index) == 0 || slices.ContainsFunc(hashSizes, func(size int) bool { return isHarmlessIndex(index, size) }) {
		return nil
	}
	return errIndex
}

func isHarmlessIndex(index []byte, hashSize int) bool {
	if len(index) < indexHeaderSize+hashSize {
		return false
	}
	body, count := index[:len(index)-hashSize], binary.BigEndian.Uint32(index[8:])
	first := indexReader{
		version: binary.BigEndian.Uint32(index[4:]), hashSize: hashSize, rest: body[indexHeaderSize:], mayBeSplit: true,
	}
	r := first
	for range count {
		if _, ok := r.skipEntry(); !ok || !staysInWorkTree(r.name) {
			return false
		}
	}
	// Git looks for this extension from the end, and takes its word for where the others start.
	if at := len(body) - (12 + hashSize); at >= 0 && string(body[at:at+4]) == "EOIE" {
		if int(binary.BigEndian.Uint32(body[at+8:])) != len(body)-len(r.rest) {
			return false
		}
	}
	for rest := r.rest; len(rest) > 0; {
		if len(rest) < 8 || int(binary.BigEndian.Uint32(rest[4:])) > len(rest)-8 {
			return false
		}
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if string(rest[:4]) == "IEOT" {
			return first.followsBlocks(rest[8:end], len(body), count) // git reads only the first
		}
		rest = rest[end:]
	}
	return true
}

// followsBlocks checks the table of offsets from which git's threads read the
// entries. It must lead to the very entries that were judged.
func (r indexReader) followsBlocks(table []byte, bodySize int, count uint32) bool {
	const versionSize, blockSize = 4, 8
	for table = table[min(versionSize, len(table)):]; len(table) >= blockSize; table = table[blockSize:] {
		offset, entries := binary.BigEndian.Uint32(table), binary.BigEndian.Uint32(table[4:])
		if int(offset) != bodySize-len(r.rest) || entries > count {
			return false
		}
		count -= entries
		clear(r.name) // a thread does not know the name before its block, so none may build on it
		for range entries {
			if _, ok := r.skipEntry(); !ok || bytes.IndexByte(r.name, 0) >= 0 {
				return false
			}
		}
	}
	return count == 0
}

func staysInWorkTree(name []byte) bool {
	if bytes.HasPrefix(name, []byte("/")) {
		return false
	}
	for len(name) > 0 {
		var part []byte
		part, name, _ = bytes.Cut(name, []byte("/"))
		if string(part) == ".." || (len(part) == len(".git") && bytes.EqualFold(part, []byte(".git"))) {
			return false
		}
	}
	return true
}

// judgePackIndex follows gitformat-pack(5): a header, then a table of chunks, of which PNAM names the packs.
func judgePackIndex(index []byte) error {
	const headerSize, rowSize = 12, 12
	if len(index) == 0 {
		return nil
	}
	if len(index) < headerSize || len(index) < headerSize+rowSize*int(index[6]) {
		return errPackIndex
	}
	for row := range slices.Chunk(index[headerSize:headerSize+rowSize*int(index[6])], rowSize) {
		if string(row[:4]) != "PNAM" {
			continue
		}
		names := index[min(binary.BigEndian.Uint64(row[4:]), uint64(len(index))):]
		for range binary.BigEndian.Uint32(index[8:]) {
			name, rest, ended := bytes.Cut(names, []byte{0})
			if !ended || bytes.IndexByte(name, '/') >= 0 {
				return errPackIndex
			}
			names = rest
		}
	}
	return nil
}
