package check

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"lena-exec/parse"
	"lena-exec/rules"
)

// maxRow leaves room for the largest script with every byte escaped.
const maxRow = 8 * parse.MaxSize

// Rows answers each row {"cmd": ...} of input with one row, in order and as
// soon as it is read. A row that cannot be read is denied, so that answers
// never slip out of step with questions. A blank line is no row.
func Rows(input io.Reader, output io.Writer, judge func(script string) rules.Verdict) error {
	lines, encoder := bufio.NewReaderSize(input, 64<<10), newEncoder(output)
	for {
		line, tooLong, err := readLine(lines)
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("cannot read the rows: %w", err)
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(bytes.Trim(line, "\x00")) > 0 {
			answer := row{rules.Deny, rules.Limit, fmt.Sprintf("the row is longer than %d bytes", maxRow)}
			if !tooLong {
				answer = answerTo(line, judge)
			}
			if err := encoder.Encode(answer); err != nil {
				return fmt.Errorf("cannot write the answers: %w", err)
			}
		}
		if err != nil {
			return nil
		}
	}
}

// readLine returns the next line, or the start of one that is too long to keep.
func readLine(lines *bufio.Reader) (line []byte, tooLong bool, err error) {
	for {
		part, err := lines.ReadSlice('\n')
		if tooLong = tooLong || len(line)+len(part) > maxRow; !tooLong {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, tooLong, err
		}
	}
}

func answerTo(line []byte, judge func(string) rules.Verdict) row {
	var question struct {
		Cmd *string `json:"cmd"`
	}
	switch err := json.Unmarshal(line, &question); {
	case bytes.IndexByte(line, 0) >= 0:
		return row{rules.Deny, rules.Syntax, "the row holds NUL bytes; if the file is UTF-16, save it as UTF-8"}
	case err != nil || question.Cmd == nil:
		return row{rules.Deny, rules.Syntax, `the row is not a JSON object with a string "cmd", on one line`}
	}
	v := judge(*question.Cmd)
	return row{v.Decision, v.Rule, v.What}
}
