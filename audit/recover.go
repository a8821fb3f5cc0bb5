package audit

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

var errForeignFile = errors.New("the file holds something other than audit records; name a new file with --audit-log")

// ending is how a log ends, as the next writer needs to know it.
type ending struct {
	head         Head
	torn         string // the digest of what follows the last record
	unterminated bool
}

func (e ending) clean() bool { return e.torn == "" && !e.unterminated }

func (e ending) separator() []byte {
	if e.unterminated {
		return []byte{'\n'}
	}
	return nil
}

// recoverEnding reads the end of a log whose size is not the one in its head
// file: a writer died, or somebody changed the log.
func (f *fileSink) recoverEnding(fd int, size int64, kept Head) (ending, error) {
	end, err := readEnding(fd, size)
	if err != nil {
		return end, err
	}
	if end.head.Seq == 0 {
		if segments := f.segments(); len(segments) > 0 {
			fd, size, err := f.open(segmentName(f.name, slices.Max(segments)), unix.O_RDONLY)
			if err != nil {
				return end, err
			}
			defer unix.Close(fd)
			rotated, err := readEnding(fd, size)
			if err != nil {
				return end, err
			}
			end.head = rotated.head
		}
	}
	// Where the log has less than its head knows of, the chain goes on from
	// the head. Otherwise the next command would hide a cut tail.
	if kept.Seq >= end.head.Seq {
		end.head = kept
	}
	return end, nil
}

func readEnding(fd int, size int64) (ending, error) {
	for window := int64(8 << 10); ; window *= 8 {
		start := max(0, size-window)
		data := make([]byte, size-start)
		n, err := unix.Pread(fd, data, start)
		if err != nil {
			return ending{}, err
		}
		data = data[:n]
		end := ending{unterminated: n > 0 && data[n-1] != '\n'}
		if start > 0 {
			_, data, _ = bytes.Cut(data, []byte{'\n'})
		}
		var rest debris
		foreign := false
		for line := range bytes.Lines(data) {
			if line = trimLine(line); len(line) == 0 {
				continue
			}
			if t, ok := parseTrailer(line); ok {
				end.head, rest = Head{t.seq, sha256.Sum256(line)}, debris{}
			} else {
				rest.add(line)
				foreign = foreign || !looksTorn(line)
			}
		}
		end.torn = rest.sum()
		switch whole := start == 0 || window > 2*MaxLine; {
		case end.head.Seq > 0, whole && !foreign:
			return end, nil
		case whole:
			return end, errForeignFile
		}
	}
}
