package inspect

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/cryptobyte"
)

func record(kind byte, body string) string {
	return string([]byte{kind, 3, 3, byte(len(body) >> 8), byte(len(body))}) + body
}

func prefixed(size int, body string) string {
	var b cryptobyte.Builder
	b.AddUint32(uint32(len(body)))
	return string(b.BytesOrPanic()[4-size:]) + body
}

func nameExtension(names ...string) string {
	var list string
	for _, name := range names {
		list += "\x00" + prefixed(2, name)
	}
	return "\x00\x00" + prefixed(2, prefixed(2, list))
}

// builtHello returns the records of a hello with these fields, and tail after its extensions.
func builtHello(version string, cipherSuites int, extensions, tail string) (records string) {
	body := version + strings.Repeat("r", 32) + prefixed(1, "") + prefixed(2, strings.Repeat("\x13\x01", cipherSuites)) +
		prefixed(1, "\x00") + prefixed(2, extensions) + tail
	for part := range slices.Chunk([]byte("\x01"+prefixed(3, body)), 1<<14) {
		records += record(recordHandshake, string(part))
	}
	return records
}

// secondHellos are ways to send a hello for name after one that was allowed.
func secondHellos(name string) map[string]string {
	first, early := hello("good.test")+ccs, record(recordApplicationData, "early data")
	return map[string]string{
		"after a retry request":   first + hello(name),
		"after early data":        first + early + hello(name),
		"after much early data":   first + strings.Repeat(record(recordApplicationData, strings.Repeat("x", 1<<14)), 10) + hello(name),
		"after empty early data":  first + record(recordApplicationData, "") + hello(name),
		"after a heartbeat":       first + record(24, "beat") + hello(name),
		"after an unknown record": first + record(99, "?") + hello(name),
		"after another message":   first + record(recordHandshake, "\x05\x00\x00\x00") + hello(name),
		"split, after early data": first + early + inRecords(hello(name)),
		"third":                   first + early + hello("good.test") + early + hello(name),
		"with a future version":   first + builtHello("\x04\x04", 1, nameExtension(name), ""),
		"of over 64 KiB":          first + builtHello("\x03\x03", 32767, nameExtension(name), ""),
		"as the second of a list": first + builtHello("\x03\x03", 1, nameExtension("good.test", name), ""),
		"in a second extension":   first + builtHello("\x03\x03", 1, nameExtension("good.test")+nameExtension(name), ""),
		"inside a CONNECT tunnel": connect + first + early + hello(name),
	}
}

func TestEveryHelloIsJudged(t *testing.T) {
	allowed := secondHellos("good.test")
	for way, stream := range secondHellos("evil.test") {
		for _, piece := range []int{1, 7, 1 << 14} {
			passed, err := inspect(New(onlyGood), stream, piece)
			if !errors.Is(err, errUnlisted) || strings.Contains(passed, "evil") {
				t.Errorf("%s, in pieces of %d: %v after %d of %d bytes", way, piece, err, len(passed), len(stream))
			}
			if passed, err := inspect(New(onlyGood), allowed[way], piece); err != nil || passed != allowed[way] {
				t.Errorf("an allowed name %s, in pieces of %d: %v after %d bytes", way, piece, err, len(passed))
			}
		}
	}
}

// A client that has sent one of these waits for the server, so none may be held back.
func TestWhatFollowsAHelloIsNotDelayed(t *testing.T) {
	for name, rest := range map[string]string{
		"a Finished that starts like a long hello": record(recordHandshake, "\x01\x02"+strings.Repeat("r", 38)),
		"data after such a Finished":               record(recordHandshake, "\x01\x00\xff\xff\x09rrr") + record(recordApplicationData, "hi"),
		"data that quotes a hello":                 record(recordApplicationData, hello("evil.test")),
		"half a record":                            record(recordApplicationData, "some data")[:8],
		"plain text after the end of TLS":          record(21, "bye") + "OK\n",
	} {
		stream := hello("good.test") + ccs + rest
		if passed, err := New(onlyGood).Feed(nil, []byte(stream)); err != nil || string(passed) != stream {
			t.Errorf("%s: %v after %d of %d bytes", name, err, len(passed), len(stream))
		}
	}
}

func TestUnreadableStreamsAreRefused(t *testing.T) {
	good, whole := nameExtension("good.test"), hello("good.test")
	frame := func(kind, flags byte, payload string) string {
		return prefixed(3, payload)[:3] + string([]byte{kind, flags, 0, 0, 0, 1}) + payload
	}
	chunked := post + "Transfer-Encoding: chunked\r\n\r\n"
	for name, c := range map[string]struct {
		stream string
		want   error
	}{
		"data before a hello":        {record(recordApplicationData, "x") + whole, errBadHello},
		"another message first":      {record(recordHandshake, "\x02\x00\x00\x00"), errBadHello},
		"data inside a hello":        {inRecords(whole)[:16] + record(recordApplicationData, "x"), errBadHello},
		"two hellos in a record":     {record(recordHandshake, whole[recordHeader:]+whole[recordHeader:]), errBadHello},
		"a short hello":              {record(recordHandshake, "\x01"+prefixed(3, "\x03\x03")), errBadHello},
		"bytes after the extensions": {builtHello("\x03\x03", 1, good, "x"), errBadHello},
		"a cut extension":            {builtHello("\x03\x03", 1, good+"\x00\x07\x00\x09", ""), errBadHello},
		"bytes after the names":      {builtHello("\x03\x03", 1, "\x00\x00"+prefixed(2, good[4:]+"x"), ""), errBadHello},
		"a cut name":                 {builtHello("\x03\x03", 1, "\x00\x00"+prefixed(2, prefixed(2, "\x00\x00\x09a")), ""), errBadHello},
		"an endless hello":           {record(recordHandshake, "\x01\xff\xff\xff") + strings.Repeat(record(recordHandshake, strings.Repeat("x", 1<<14)), 9), errTooLong},
		"an endless header":          {post + strings.Repeat("x", maxHead+1), errTooLong},
		"a bad preface":              {"PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n", errBadFrame},
		"a push promise":             {h2c() + frame(framePushPromise, flagEndHeaders, ""), errBadFrame},
		"a stray continuation":       {h2c() + frame(frameContinuation, flagEndHeaders, ""), errBadFrame},
		"data inside a header block": {h2c() + frame(frameHeaders, 0, "") + frame(0, 0, ""), errBadFrame},
		"too much padding":           {h2c() + frame(frameHeaders, flagEndHeaders|flagPadded, "\x09"), errBadFrame},
		"no room for padding":        {h2c() + frame(frameHeaders, flagEndHeaders|flagPadded, ""), errBadFrame},
		"no room for a priority":     {h2c() + frame(frameHeaders, flagEndHeaders|flagPriority, "\x82"), errBadFrame},
		"a cut header field":         {h2c() + frame(frameHeaders, flagEndHeaders, "\x41\x09ev"), errBadFrame},
		"four words":                 {"GET / x HTTP/1.1\r\n\r\n", errBadRequest},
		"a method that is no token":  {"G(T / HTTP/1.1\r\n\r\n", errBadRequest},
		"a target that is no URL":    {"GET evil.test HTTP/1.1\r\n\r\n", errBadRequest},
		"a target with no scheme":    {"GET a/://good.test HTTP/1.1\r\n\r\n", errBadRequest},
		"chunks, then a length":      {post + "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n", errAmbiguous},
		"chunked twice":              {post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n", errAmbiguous},
		"an unknown encoding":        {post + "Transfer-Encoding: xchunked\r\n\r\n", errAmbiguous},
		"chunks in HTTP/1.0":         {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", errAmbiguous},
		"a chunk size with bare LF":  {chunked + "2\nhi\r\n", errAmbiguous},
		"a signed chunk size":        {chunked + "+2\r\nhi\r\n", errAmbiguous},
		"an overlong chunk":          {chunked + "2\r\nhigh\r\n", errAmbiguous},
	} {
		if _, err := inspect(New(onlyGood), c.stream, 1<<14); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
