package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// headSuffix names the file beside the log that holds its head and its lock.
const headSuffix = ".head"

// Hash is the SHA-256 of a record's line, without the line ending.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

func parseHash(text []byte) (h Hash, ok bool) {
	if len(text) != hex.EncodedLen(len(h)) {
		return h, false
	}
	_, err := hex.Decode(h[:], text)
	return h, err == nil
}

// Head names the newest record of a chain, and so vouches for all before it.
// The zero value is the head of an empty chain.
type Head struct {
	Seq  uint64
	Hash Hash
}

func (h Head) String() string { return strconv.FormatUint(h.Seq, 10) + ":" + h.Hash.String() }

// ParseHead reads NUMBER:HASH, or a hash alone. Words after it are ignored,
// so the content of a head file will do.
func ParseHead(text string) (Head, error) {
	word, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark)), " ")
	number, digits, found := strings.Cut(word, ":")
	if !found {
		number, digits = "0", word
	}
	seq, err := strconv.ParseUint(number, 10, 63)
	hash, ok := parseHash([]byte(digits))
	if err != nil || !ok {
		const form = "NUMBER:HASH, as `lena-exec audit verify` prints it"
		return Head{}, fmt.Errorf("%q is no head: expected %s", shorten(word, 100), form)
	}
	return Head{seq, hash}, nil
}

// link is what the record after h says about h.
func (h Head) link() Link { return Link{Seq: h.Seq + 1, Prev: h.Hash.String()} }

// next is the head once line, with its newline, is appended.
func (h Head) next(line []byte) Head {
	return Head{h.Seq + 1, sha256.Sum256(bytes.TrimSpace(line))}
}

// bookmark is the content of a head file: the head, and the size that the log
// had with it. While the size still matches, a writer need not read the log.
type bookmark struct {
	Head
	size int64
}

// bookmarkLen is fixed and within one sector, so one write replaces it whole.
const bookmarkLen = 128

func readBookmark(fd int) (mark bookmark, ok bool) {
	var buffer [bookmarkLen]byte
	n, err := unix.Pread(fd, buffer[:], 0)
	if err != nil {
		return mark, false
	}
	text := strings.TrimSpace(string(buffer[:n]))
	if text == "" {
		return mark, false
	}
	if mark.Head, err = ParseHead(text); err != nil {
		return mark, false
	}
	_, size, _ := strings.Cut(text, " ")
	if mark.size, err = strconv.ParseInt(size, 10, 64); err != nil {
		mark.size = -1
	}
	return mark, true
}

func (b bookmark) write(fd int) error {
	text := b.String() + " " + strconv.FormatInt(b.size, 10)
	_, err := unix.Pwrite(fd, []byte(text+strings.Repeat(" ", bookmarkLen-1-len(text))+"\n"), 0)
	return err
}
