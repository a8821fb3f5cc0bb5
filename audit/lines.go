package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

const readChunk = 256 << 10

// errEnough ends a walk over lines early.
var errEnough = errors.New("enough lines")

func ignoring(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// forward visits each line of a part from an offset on, with its newline if it
// has one, and its length in the file. Of a line past MaxLine it gives only
// the start. The line is valid until visit returns.
func (s *Snapshot) forward(index int, from int64, visit func(line []byte, length int) error) error {
	file, err := s.open(index)
	if err != nil {
		return err
	}
	size := s.parts[index].info.Size() - from
	reader := bufio.NewReaderSize(io.NewSectionReader(file, from, size), int(min(size+1, readChunk)))
	var long []byte
	for {
		line, err := reader.ReadSlice('\n')
		length := len(line)
		if errors.Is(err, bufio.ErrBufferFull) {
			long = append(slices.Grow(long[:0], MaxLine+1), line...)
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
		if err = ignoring(err, io.EOF); err != nil || length == 0 {
			return err
		}
		if err := visit(line, length); err != nil {
			return err
		}
	}
}

// extent is where a line lies.
type extent struct {
	offset       int64
	length, part int32
}

func (s *Snapshot) lineAt(e extent) ([]byte, error) {
	file, err := s.open(int(e.part))
	if err != nil {
		return nil, err
	}
	line := make([]byte, e.length)
	n, err := file.ReadAt(line, e.offset)
	return trimLine(line[:n]), ignoring(err, io.EOF)
}

// backward visits each line that is not blank, trimmed, from the last to the
// first. A line past MaxLine comes in pieces.
func (s *Snapshot) backward(visit func(line []byte, at extent) error) error {
	buffer := make([]byte, readChunk)
	for index, p := range slices.Backward(s.parts) {
		for end := p.info.Size(); end > 0; {
			file, err := s.open(index)
			if err != nil {
				return err
			}
			start := max(0, end-int64(len(buffer)))
			data := buffer[:end-start]
			n, err := file.ReadAt(data, start)
			if ignoring(err, io.EOF) != nil {
				return err
			}
			data = data[:n]
			if start > 0 {
				// The first line may have begun earlier: it is read in the next round.
				if first := bytes.IndexByte(data, '\n'); first >= 0 && first < len(data)-1 {
					data, start = data[first+1:], start+int64(first)+1
				} else if len(buffer) < MaxLine {
					buffer = make([]byte, 4*len(buffer))
					continue
				}
			}
			offset := start + int64(len(data)) + 1
			for _, raw := range slices.Backward(bytes.Split(data, []byte{'\n'})) {
				offset -= int64(len(raw)) + 1
				if line := trimLine(raw); len(line) > 0 {
					if err := visit(line, extent{offset, int32(len(raw)), int32(index)}); err != nil {
						return ignoring(err, errEnough)
					}
				}
			}
			end = start
		}
	}
	return nil
}
