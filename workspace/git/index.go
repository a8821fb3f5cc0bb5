package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"strconv"
)

// Tracks reports whether an index (version 2 to 4, SHA-1 or SHA-256) has a
// regular file with this content at relPath: exactly, or with LF for each CRLF,
// as core.autocrlf and eol=crlf store it. A damaged or split index tracks nothing.
//
// A command can forge the index, so only one object name is ever compared:
// a call tests one guess at the content, not a dictionary of them.
func Tracks(index []byte, relPath string, content []byte) bool {
	for _, newHash := range []func() hash.Hash{sha1.New, sha256.New} {
		if object, valid := findObject(index, relPath, newHash().Size()); valid {
			return bytes.Equal(object, blobName(newHash(), content)) ||
				bytes.Equal(object, blobName(newHash(), bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
		}
	}
	return false
}

func blobName(digest hash.Hash, content []byte) []byte {
	digest.Write([]byte("blob " + strconv.Itoa(len(content)) + "\x00"))
	digest.Write(content)
	return digest.Sum(nil)
}

// The layout of an index, from gitformat-index(5).
const (
	indexHeaderSize = 12
	modeOffset      = 24
	objectOffset    = 40

	flagExtended   = 0x4000
	flagStage      = 0x3000
	flagNameLength = 0x0fff

	modeType    = 0o170000
	modeRegular = 0o100000
)

// findObject returns the object name of the first merged regular file at
// relPath. The index does not state its hash, but its entries are valid with
// only one hashSize.
func findObject(index []byte, relPath string, hashSize int) (object []byte, valid bool) {
	if len(index) < indexHeaderSize+hashSize || string(index[:4]) != "DIRC" {
		return nil, false
	}
	r := indexReader{
		version:  binary.BigEndian.Uint32(index[4:]),
		hashSize: hashSize,
		rest:     index[indexHeaderSize : len(index)-hashSize],
	}
	if r.version < 2 || r.version > 4 {
		return nil, false
	}
	for range binary.BigEndian.Uint32(index[8:]) {
		entry := r.rest
		flags, ok := r.skipEntry()
		if !ok {
			return nil, false
		}
		regular := binary.BigEndian.Uint32(entry[modeOffset:])&modeType == modeRegular
		if object == nil && regular && flags&flagStage == 0 && string(r.name) == relPath {
			object = entry[objectOffset : objectOffset+hashSize]
		}
	}
	return object, true
}

type indexReader struct {
	version  uint32
	hashSize int
	rest     []byte
	name     []byte // of the entry last read
	// mayBeSplit allows entries without a name, which take theirs from the shared index.
	mayBeSplit bool
}

// skipEntry moves past one entry, keeping its name.
func (r *indexReader) skipEntry() (flags uint16, ok bool) {
	at := objectOffset + r.hashSize + 2
	if at > len(r.rest) {
		return 0, false
	}
	flags = binary.BigEndian.Uint16(r.rest[at-2:])
	if flags&flagExtended != 0 {
		at += 2
	}
	kept := 0
	if r.version == 4 {
		if kept, at = r.sharedPrefix(at); kept < 0 {
			return 0, false
		}
	}
	suffix, _, ended := bytes.Cut(r.rest[min(at, len(r.rest)):], []byte{0})
	r.name = append(r.name[:kept], suffix...)
	at += len(suffix) + 1
	if r.version < 4 {
		at = (at + 7) &^ 7
	}
	lacksName := len(r.name) == 0 && !r.mayBeSplit
	if !ended || at > len(r.rest) || lacksName || min(len(r.name), flagNameLength) != int(flags&flagNameLength) {
		return 0, false
	}
	r.rest = r.rest[at:]
	return flags, true
}

// sharedPrefix reads how many bytes of the previous name a version 4 entry
// drops. It returns how many it keeps, negative if the number is bad.
func (r *indexReader) sharedPrefix(at int) (kept, next int) {
	for dropped := 0; at < len(r.rest) && dropped <= len(r.name); at++ {
		dropped = dropped<<7 | int(r.rest[at]&0x7f)
		if r.rest[at]&0x80 == 0 {
			return len(r.name) - dropped, at + 1
		}
		dropped++
	}
	return -1, at
}
