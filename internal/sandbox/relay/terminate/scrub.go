package terminate

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"lena-exec/audit/redact"
)

// spelling is one way in which a server may write a value, and what commands get
// in its place. Both have one length, so lengths, ranges and frames stay right.
type spelling struct{ real, shown []byte }

// scrubber holds the spellings to look for. The earlier of two that overlap wins.
type scrubber []spelling

func spellingsOf(secrets []Secret) (all []spelling) {
	for _, s := range secrets {
		shown := spell(s.Placeholder)
		for i, real := range spell(s.Value) {
			if !slices.ContainsFunc(all, func(known spelling) bool { return string(known.real) == real }) {
				all = append(all, newSpelling(real, shown[i]))
			}
		}
	}
	// One value may be the start of another.
	slices.SortStableFunc(all, func(a, b spelling) int { return len(b.real) - len(a.real) })
	return all
}

func newSpelling(real, shown string) spelling {
	if len(shown) != len(real) {
		shown = strings.Repeat("x", len(real))
	}
	return spelling{[]byte(real), []byte(shown)}
}

// spell returns a value as it is, and as URLs, JSON, HTML, hex and base64 hold it.
func spell(value string) []string {
	quoted, _ := json.Marshal(value) // a string always encodes
	inJSON, inHex := string(quoted[1:len(quoted)-1]), hex.EncodeToString([]byte(value))
	all := []string{
		value, strings.ToLower(value), strings.ToUpper(value), url.QueryEscape(value), url.PathEscape(value),
		inJSON, strings.ReplaceAll(inJSON, "/", `\/`), html.EscapeString(value), inHex, strings.ToUpper(inHex),
	}
	return append(all, redact.InBase64(value)...)
}

// withBasic adds one request's own Basic form, so that an echo of it is just what the command sent.
func (s scrubber) withBasic(real, sent string) scrubber {
	_, realPair, _ := strings.Cut(real, " ")
	_, sentPair, _ := strings.Cut(sent, " ")
	if realPair == "" || !strings.HasPrefix(strings.ToLower(sent), "basic ") {
		return s
	}
	return append(scrubber{newSpelling(realPair, sentPair)}, s...)
}

// bytes scrubs data in place.
func (s scrubber) bytes(data []byte) {
	for _, spelled := range s {
		for rest := data; ; {
			at := bytes.Index(rest, spelled.real)
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], spelled.shown):]
		}
	}
}

func (s scrubber) text(text string) string {
	data := []byte(text)
	s.bytes(data)
	return string(data)
}

// header scrubs values, and drops a header whose very name holds one.
func (s scrubber) header(header http.Header) {
	if len(s) == 0 {
		return
	}
	for name, values := range header {
		// net/http has changed the letter case of names, also of those that Trailer announces.
		if folded := strings.ToLower(name); s.text(folded) != folded {
			delete(header, name)
		}
		for i, value := range values {
			if name == "Trailer" {
				value = strings.ToLower(value)
			}
			values[i] = s.text(value)
		}
	}
}

func (s scrubber) longest() (length int) {
	for _, spelled := range s {
		length = max(length, len(spelled.real))
	}
	return length
}

// undecided returns how many bytes at the end of data may be the start of a spelling.
//
// It compares only their first two. A command that can have text echoed sees
// whether it is held back, and a full comparison would let it guess a value
// byte by byte. The end of a line, as of every event in a stream, is never held.
func (s scrubber) undecided(data []byte) int {
	const compared = 2
	tail := data[max(0, len(data)-s.longest()):]
	tail = tail[bytes.LastIndexAny(tail, "\r\n")+1:]
	for ; len(tail) > 0; tail = tail[1:] {
		start := tail[:min(len(tail), compared)]
		for _, spelled := range s {
			if len(tail) < len(spelled.real) && bytes.HasPrefix(spelled.real, start) && mayContinue(spelled, tail) {
				return len(tail)
			}
		}
	}
	return 0
}

// mayContinue is false if tail has a separator, such as JSON's, that the spelling has nowhere.
func mayContinue(spelled spelling, tail []byte) bool {
	return !slices.ContainsFunc(tail, func(b byte) bool {
		isSeparator := b <= ' ' || b > '~' || strings.IndexByte(`"',<>[]{}`, b) >= 0
		return isSeparator && bytes.IndexByte(spelled.real, b) < 0
	})
}

// scrubbedReader scrubs a stream, however it is cut into pieces.
type scrubbedReader struct {
	from     io.Reader
	scrubber scrubber
	buffer   []byte
	ready    []byte // scrubbed, and not yet read
	held     []byte // what follows it, and may be the start of a spelling
	err      error
}

// reader uses buffer, which must be well longer than any spelling, until the stream has ended.
func (s scrubber) reader(from io.Reader, buffer []byte) io.Reader {
	return &scrubbedReader{from: from, scrubber: s, buffer: buffer}
}

func (r *scrubbedReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil {
		kept := copy(r.buffer, r.held)
		var n int
		n, r.err = r.from.Read(r.buffer[kept:])
		data := r.buffer[:kept+n]
		r.scrubber.bytes(data)
		decided := len(data)
		if !errors.Is(r.err, io.EOF) { // a stream that breaks may have broken inside a value
			decided -= r.scrubber.undecided(data)
		}
		r.ready, r.held = data[:decided], data[decided:]
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}
