package terminate

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"lena-exec/internal/egress"
)

var errNoCommands = errors.New("it is not a plain list of updates, or is over 1 MiB")

// isPush is wider than git's own form, as servers are.
func isPush(r *http.Request) bool {
	named := r.URL.Path + " " + strings.Join(r.Header.Values("Content-Type"), " ")
	hasBody := r.ContentLength != 0
	return hasBody && strings.Contains(strings.ToLower(named), "receive-pack")
}

// readPush returns the updates that a push asks for, and leaves its body whole.
func readPush(r *http.Request) ([]egress.RefUpdate, error) {
	var start bytes.Buffer
	from := io.TeeReader(io.LimitReader(r.Body, maxJudgedBody), &start)
	defer func() { unread(r, start.Bytes(), nil) }()
	switch strings.Join(r.Header.Values("Content-Encoding"), ",") {
	case "":
	case "gzip", "x-gzip":
		unpacked, err := gzip.NewReader(from)
		if err != nil {
			return nil, errNoCommands
		}
		unpacked.Multistream(false)
		from = io.LimitReader(unpacked, maxJudgedBody)
	default:
		return nil, errors.New("its encoding is not gzip")
	}
	return readUpdates(from)
}

// readUpdates reads pkt-lines up to the first flush, after which the pack comes
// (gitprotocol-pack). A signed push has its commands elsewhere, and is refused.
func readUpdates(from io.Reader) (updates []egress.RefUpdate, _ error) {
	for {
		line, isFlush, err := readPacket(from)
		if err != nil || isFlush {
			return updates, err
		}
		command, _, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00") // capabilities follow
		switch words := strings.Split(command, " "); {
		case len(words) == 2 && words[0] == "shallow" && isObjectID(words[1]):
		case len(words) == 3 && isObjectID(words[0]) && isObjectID(words[1]):
			updates = append(updates, egress.RefUpdate{Ref: words[2], Delete: strings.Trim(words[1], "0") == ""})
		default:
			return nil, errNoCommands
		}
	}
}

func readPacket(from io.Reader) (line string, isFlush bool, _ error) {
	var head [4]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return "", false, errNoCommands
	}
	size, err := strconv.ParseUint(string(head[:]), 16, 16)
	if err == nil && size == 0 {
		return "", true, nil
	}
	if err != nil || int(size) <= len(head) {
		return "", false, errNoCommands
	}
	text := make([]byte, int(size)-len(head))
	if _, err := io.ReadFull(from, text); err != nil {
		return "", false, errNoCommands
	}
	return string(text), false, nil
}

// isObjectID knows SHA-1 and SHA-256.
func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}
