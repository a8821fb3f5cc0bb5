package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"strconv"
)

const byteOrderMark = "\uFEFF"

// trimLine drops what an editor or a log collector puts around a line.
func trimLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark)))
}

// trailer is the part of a Link that is read from every line.
type trailer struct {
	seq, pruned uint64
	chain       string
	prev        Hash
}

// parseTrailer reports whether a trimmed line is a record. It reads only the
// line's end where that is spelled as Append spells it: the hash in the next
// record vouches for the rest.
func parseTrailer(line []byte) (t trailer, ok bool) {
	if rest, found := bytes.CutSuffix(line, []byte("}")); found && bytes.HasPrefix(line, []byte(`{"v":`)) {
		rest, prev := cutMember(rest, `"prev"`)
		rest, seq := cutMember(rest, `"seq"`)
		rest, chain := cutMember(rest, `"chain"`)
		_, pruned := cutMember(rest, `"pruned"`)
		t.chain = string(bytes.Trim(chain, `"`))
		if pruned != nil {
			t.pruned, _ = strconv.ParseUint(string(pruned), 10, 63)
		}
		var err error
		t.seq, err = strconv.ParseUint(string(seq), 10, 63)
		if t.prev, ok = parseHash(bytes.Trim(prev, `"`)); ok && err == nil {
			return t, true
		}
	}
	link := decodeLink(line)
	prev, ok := parseHash([]byte(link.Prev))
	return trailer{link.Seq, link.Pruned, link.Chain, prev}, ok && link.Seq > 0 && link.Seq < 1<<63
}

// decodeLink returns the zero Link for a line that is not JSON.
func decodeLink(line []byte) (link Link) {
	if json.Unmarshal(line, &link) != nil {
		return Link{}
	}
	return link
}

// cutMember takes the last member off an object's text, if it has that key.
func cutMember(text []byte, key string) (rest, value []byte) {
	comma := bytes.LastIndexByte(text, ',')
	name, value, _ := bytes.Cut(text[comma+1:], []byte(":"))
	if comma < 0 || string(name) != key {
		return text, nil
	}
	return text[:comma], value
}

// debris sums up consecutive lines that are no records.
type debris struct{ digest hash.Hash }

func (d *debris) add(trimmedLine []byte) {
	if d.digest == nil {
		d.digest = sha256.New()
	}
	d.digest.Write(trimmedLine)
	d.digest.Write([]byte{'\n'})
}

// sum is the value of Link.Torn for the next record.
func (d *debris) sum() string {
	if d.digest == nil {
		return ""
	}
	return hex.EncodeToString(d.digest.Sum(nil))
}

// looksTorn reports whether a crash can have left this line: the start of a
// record, or the zeros of blocks that never reached the disk.
func looksTorn(trimmedLine []byte) bool {
	return (trimmedLine[0] == '{' || trimmedLine[0] == 0) && !json.Valid(trimmedLine)
}
