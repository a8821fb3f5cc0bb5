package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Snapshot is a log as it was at one moment, rotated files included. Reading
// it takes no lock, so a reader never holds up a command.
type Snapshot struct {
	path    string
	parts   []part // oldest first
	head    Head
	hasHead bool

	// Unreadable counts the lines that have been passed over because they are no records.
	Unreadable int
}

// part is one file of a log.
type part struct {
	path string
	info fs.FileInfo
	// live is kept open for the newest file, which rotation may rename.
	live *os.File
}

// OpenSnapshot opens a log for reading. The error wraps fs.ErrNotExist if
// nothing of it exists.
func OpenSnapshot(path string) (*Snapshot, error) {
	if (Config{Path: path}).IsDescriptor() {
		return nil, fmt.Errorf("%s cannot be read back; name the collected file with --audit-log", Printable(path))
	}
	s := &Snapshot{path: path}
	live, err := s.settle()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s.parts = rotatedParts(path, live.info)
	if err == nil {
		s.parts = append(s.parts, live)
	}
	if len(s.parts) == 0 && !s.hasHead {
		return nil, err
	}
	return s, nil
}

// settle opens the newest file and reads the head at a moment between two
// appends, so that a record on its way is not taken for a torn one.
func (s *Snapshot) settle() (part, error) {
	for tries := 1; ; tries++ {
		before, known, _ := peekBookmark(s.path)
		s.head, s.hasHead = before.Head, known
		live, err := openLive(s.path)
		after, _, busy := peekBookmark(s.path)
		if err == nil && live.info.Size() == before.size && after == before || after == before && !busy || tries == 500 {
			return live, err
		}
		if err == nil {
			_ = live.live.Close()
		}
		time.Sleep(time.Millisecond)
	}
}

func peekBookmark(log string) (mark bookmark, known, locked bool) {
	processLock.Lock()
	defer processLock.Unlock()
	fd, err := unix.Open(log+headSuffix, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return mark, false, false
	}
	defer unix.Close(fd)
	_, locked = lockHolder(fd)
	mark, known = readBookmark(fd)
	return mark, known, locked
}

func openLive(path string) (part, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return part{}, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file; save the records to one first", Printable(path))
	}
	if err != nil {
		_ = file.Close()
		return part{}, err
	}
	return part{path, info, file}, nil
}

// rotatedParts stops at the live file, in case it has been rotated meanwhile.
func rotatedParts(path string, live fs.FileInfo) (parts []part) {
	dir, err := os.OpenFile(filepath.Dir(path), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil // Verify reports what this leaves out
	}
	defer dir.Close()
	segments, _ := listSegments(dir, filepath.Base(path))
	for _, seq := range segments {
		name := segmentName(path, seq)
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if os.SameFile(info, live) {
			break
		}
		parts = append(parts, part{path: name, info: info})
	}
	return parts
}

// Close releases the snapshot.
func (s *Snapshot) Close() error {
	if n := len(s.parts); n > 0 && s.parts[n-1].live != nil {
		return s.parts[n-1].live.Close()
	}
	return nil
}

// Size is the number of bytes in all the log's files.
func (s *Snapshot) Size() (size int64) {
	for _, p := range s.parts {
		size += p.info.Size()
	}
	return size
}

func (p part) read(use func(io.ReaderAt) error) error {
	if p.live != nil {
		return use(p.live)
	}
	file, err := os.Open(p.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

const readChunk = 256 << 10

// forward visits each line from an offset on, with its newline if it has one,
// and its length in the file. Of a line past MaxLine it gives only the start.
// The line is valid until visit returns.
func (p part) forward(from int64, visit func(line []byte, length int) error) error {
	return p.read(func(file io.ReaderAt) error {
		reader := bufio.NewReaderSize(io.NewSectionReader(file, from, p.info.Size()-from), readChunk)
		var long []byte
		for {
			line, err := reader.ReadSlice('\n')
			length := len(line)
			if errors.Is(err, bufio.ErrBufferFull) {
				long = append(slices.Grow(long[:0], MaxLine+2*readChunk), line...)
				for errors.Is(err, bufio.ErrBufferFull) {
					line, err = reader.ReadSlice('\n')
					if length += len(line); length <= MaxLine {
						long = append(long, line...)
					} else if err == nil {
						long = append(long, '\n')
					}
				}
				line = long
			}
			if err != nil && !errors.Is(err, io.EOF) || length == 0 {
				return ignoring(err, io.EOF)
			}
			if err := visit(line, length); err != nil {
				return err
			}
		}
	})
}

// errEnough ends a walk over lines early.
var errEnough = errors.New("enough lines")

func ignoring(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// backward visits each line that is not blank, trimmed, from the last to the first.
func (s *Snapshot) backward(visit func(line []byte) error) error {
	for _, p := range slices.Backward(s.parts) {
		err := p.read(func(file io.ReaderAt) error { return linesBackward(file, p.info.Size(), visit) })
		if err != nil {
			return ignoring(err, errEnough)
		}
	}
	return nil
}

func linesBackward(file io.ReaderAt, end int64, visit func(line []byte) error) error {
	for buffer := make([]byte, readChunk); end > 0; {
		start := max(0, end-int64(len(buffer)))
		data := buffer[:end-start]
		if _, err := file.ReadAt(data, start); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if start > 0 {
			// The first line may have begun earlier: it is read in the next round.
			if first := bytes.IndexByte(data, '\n'); first >= 0 && first < len(data)-1 {
				data, start = data[first+1:], start+int64(first)+1
			} else if len(buffer) <= MaxLine {
				buffer = make([]byte, min(4*len(buffer), MaxLine+1))
				continue
			}
		}
		for _, line := range slices.Backward(bytes.Split(data, []byte{'\n'})) {
			if line = trimLine(line); len(line) > 0 {
				if err := visit(line); err != nil {
					return err
				}
			}
		}
		end = start
	}
	return nil
}
