package inspect

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"
)

const (
	recordHeader = 5 // type, version (2), length (2)

	recordChangeCipher    = 20
	recordHandshake       = 22
	recordApplicationData = 23

	typeClientHello     = 1
	extensionServerName = 0

	kindServerName = "TLS server name"

	errBadHello = UnreadableError("a malformed TLS hello")
)

type tlsState struct {
	judged bool   // the first hello has passed
	hello  []byte // a ClientHello so far, which may span records
	// doubtful says that hello may really be an encrypted message. Its client
	// would be waiting for an answer, so only the record that completes it is held.
	doubtful bool
}

// tlsRecord follows the records for as long as the connection lasts. A client
// that is asked to retry sends a second hello, which could name another server,
// and before it any amount of early data, which the server skips. From the
// client's bytes alone there is no telling when that can no longer happen.
func (in *Inspector) tlsRecord() error {
	expectsHello := !in.tls.judged || (in.tls.hello != nil && !in.tls.doubtful)
	if !expectsHello && in.buf[0] != recordHandshake {
		return in.skipRecord()
	}
	rest := in.buf[in.pos:] // the records before it hold the start of a hello
	if len(rest) < recordHeader {
		return errNeedMore
	}
	end := recordSize(rest)
	if len(rest) < end {
		return errNeedMore
	}
	kind, body := rest[0], rest[recordHeader:end]
	in.pos += end
	if expectsHello && (kind != recordHandshake || len(body) == 0) {
		return errBadHello
	}
	if in.tls.judged && in.tls.hello == nil {
		if !mayStartHello(body) {
			in.release()
			return nil
		}
		in.tls.doubtful = !startsUsualHello(body)
	}
	return in.addToHello(body)
}

func recordSize(header []byte) int { return recordHeader + int(binary.BigEndian.Uint16(header[3:])) }

// skipRecord passes a record that holds no hello, and delays none of it.
func (in *Inspector) skipRecord() error {
	if len(in.buf) < recordHeader {
		in.out = append(in.out, in.takeUnsent()...)
		return errNeedMore
	}
	in.skippable = int64(recordSize(in.buf))
	return nil
}

// mayStartHello is true of every hello that a server could accept: it looks
// only at the type and at the top byte of the length, which the sizes of a
// hello's fields limit. TLS 1.2's encrypted Finished comes in a handshake record
// too and looks random, so now and then this is true of one.
func mayStartHello(body []byte) bool {
	const highestTopByte = 2
	return len(body) > 0 && body[0] == typeClientHello && (len(body) < 2 || body[1] <= highestTopByte)
}

// startsUsualHello is true of a hello under 64 KiB with a real version, and of
// a record too short to be encrypted.
func startsUsualHello(body []byte) bool {
	const versionAt = 4 // after the type and the length
	return len(body) <= versionAt || (body[1] == 0 && body[versionAt] == 3)
}

// addToHello takes a record's part of a hello, and judges the hello once it is whole.
func (in *Inspector) addToHello(part []byte) error {
	in.tls.hello = append(in.tls.hello, part...)
	if in.tls.hello[0] != typeClientHello {
		return errBadHello
	}
	var hello cryptobyte.String
	message := cryptobyte.String(in.tls.hello[1:])
	if whole := message.ReadUint24LengthPrefixed(&hello); !whole {
		if in.tls.doubtful {
			in.release()
		}
		return nil
	}
	names, wellFormed := serverNames(hello)
	if !wellFormed || !message.Empty() {
		return errBadHello
	}
	// Every name is judged: servers differ in which of several they use.
	for _, name := range names {
		if err := in.judge(kindServerName, name); err != nil {
			return err
		}
	}
	in.tls = tlsState{judged: true}
	in.release()
	return nil
}

// serverNames reads a ClientHello (RFC 8446, 4.1.2).
func serverNames(hello cryptobyte.String) (names []string, wellFormed bool) {
	const versionAndRandom = 2 + 32
	var session, cipherSuites, compression, extensions cryptobyte.String
	hasFixedFields := hello.Skip(versionAndRandom) &&
		hello.ReadUint8LengthPrefixed(&session) &&
		hello.ReadUint16LengthPrefixed(&cipherSuites) &&
		hello.ReadUint8LengthPrefixed(&compression)
	if !hasFixedFields {
		return nil, false
	}
	if hello.Empty() {
		return nil, true // before TLS 1.3, extensions are optional
	}
	if !hello.ReadUint16LengthPrefixed(&extensions) || !hello.Empty() {
		return nil, false
	}
	for !extensions.Empty() {
		var kind uint16
		var body cryptobyte.String
		if !extensions.ReadUint16(&kind) || !extensions.ReadUint16LengthPrefixed(&body) {
			return nil, false
		}
		if kind != extensionServerName {
			continue
		}
		if names, wellFormed = appendNameList(names, body); !wellFormed {
			return nil, false
		}
	}
	return names, true
}

// appendNameList reads a server_name extension (RFC 6066, 3).
func appendNameList(names []string, extension cryptobyte.String) (_ []string, wellFormed bool) {
	const nameType = 1
	var list, name cryptobyte.String
	if !extension.ReadUint16LengthPrefixed(&list) || !extension.Empty() {
		return nil, false
	}
	for !list.Empty() {
		if !list.Skip(nameType) || !list.ReadUint16LengthPrefixed(&name) {
			return nil, false
		}
		names = append(names, string(name))
	}
	return names, true
}
