package inspect

import (
	"errors"
	"strings"
	"testing"
)

// These streams name no other host, so only their form can be the reason to refuse them.
func TestMalformedStreamsAreRefusedForTheirForm(t *testing.T) {
	const chunked = post + "Transfer-Encoding: chunked\r\n\r\n"
	clientHello := hello("good.test")
	serverHello := clientHello[:recordHeader] + "\x02" + clientHello[recordHeader+1:]
	padded := func(size int) string { return post + "X: " + strings.Repeat("y", size) + "\r\n\r\n" }
	for name, c := range map[string]struct {
		malformed, neighbour string
		want                 error
	}{
		"version":   {good + "GET / HTTP/3.0\r\n\r\n", good + "GET / HTTP/1.0\r\n\r\n", errBadRequest},
		"no colon":  {post + "Accept\r\n\r\n", post + "Accept:\r\n\r\n", errBadRequest},
		"length":    {post + "Content-Length: 0x0\r\n\r\n", post + "Content-Length: 00\r\n\r\n", errAmbiguous},
		"chunk end": {chunked + "2\r\nhi..0\r\n\r\n", chunked + "2\r\nhi\r\n0\r\n\r\n", errAmbiguous},
		"long head": {padded(maxHead), padded(maxHead / 2), errTooLong},
		"no hello":  {serverHello, clientHello, errBadHello},
	} {
		if _, err := inspect(New(onlyGood), c.malformed, len(c.malformed)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if passed, err := inspect(New(onlyGood), c.neighbour, len(c.neighbour)); err != nil || passed != c.neighbour {
			t.Errorf("%s: its neighbour got %v", name, err)
		}
	}
}

// The start of such a line has gone on unjudged, so its end must not be taken for the whole.
func TestTheEndOfAnOverlongLineIsNoRequest(t *testing.T) {
	start := strings.Repeat("a", maxHead+1)
	for end, want := range map[string]error{good: errTooLong, " and so on\r\n": nil} {
		if _, err := inspect(New(onlyGood), start+end, len(start)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", end, err, want)
		}
	}
}
