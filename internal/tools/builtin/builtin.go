// Package builtin does the work of read_file, write_file and http_get.
//
// It checks no policy. It runs as a command inside the sandbox, so that the
// sandbox still holds if the check of a tool's arguments is ever wrong.
package builtin

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// ReadFile copies a file to w: limit lines from line number offset. Either may be empty.
func ReadFile(w io.Writer, path, offset, limit string) error {
	first, err := count("offset", offset, 1)
	if err != nil {
		return err
	}
	lines, err := count("limit", limit, math.MaxInt)
	if err != nil {
		return err
	}
	file, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()

	in, out := bufio.NewReader(file), bufio.NewWriter(w)
	for line := 1; line-first < lines; {
		part, err := in.ReadSlice('\n')
		if line >= first {
			if _, err := out.Write(part); err != nil {
				return err
			}
		}
		switch {
		case err == nil:
			line++
		case errors.Is(err, io.EOF):
			return out.Flush()
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
	return out.Flush()
}

func count(name, text string, fallback int) (int, error) {
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s must be a whole number from 1 up, not %q", name, text)
	}
	return n, nil
}

// WriteFile replaces a file's content, making the file and its directories as needed.
func WriteFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := openRegular(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// openRegular does not block on a FIFO, which would hold the call until its timeout.
func openRegular(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, flags|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// HTTPGet copies a page to w. The sandbox judges each redirect as it does any connection.
func HTTPGet(w io.Writer, url string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(w, response.Body); err != nil {
		return err
	}
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("the server answered with status %d", response.StatusCode)
	}
	return nil
}
