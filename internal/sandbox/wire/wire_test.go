package wire

import (
	"encoding/binary"
	"errors"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"
)

type message struct {
	Words  []string
	Names  map[string]int64
	Flag   bool
	Count  uint64
	Detail *struct{ Text string }
}

func sample() *message {
	return &message{[]string{"", "caf\xe9", "a\x00b"}, map[string]int64{"n": -1 << 63}, true, 1<<64 - 1, &struct{ Text string }{"x"}}
}

func pair(t *testing.T) (a, b *Conn) {
	a, fd, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	b = &Conn{FD: fd}
	t.Cleanup(a.Close)
	t.Cleanup(b.Close)
	return a, b
}

func TestAMessageArrivesWholeWithItsDescriptors(t *testing.T) {
	a, b := pair(t)
	if err := Send(a, sample(), a.FD); err != nil {
		t.Fatal(err)
	}
	var got message
	descriptors, err := Receive(b, &got)
	if err != nil || len(descriptors) != 1 || !reflect.DeepEqual(&got, sample()) {
		t.Fatalf("got %+v with %v, %v", got, descriptors, err)
	}
	_ = unix.Close(descriptors[0])
}

func TestAnOversizedMessageIsRefusedUnread(t *testing.T) {
	a, b := pair(t)
	if _, err := unix.Write(a.FD, binary.LittleEndian.AppendUint32(nil, MaxMessage+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Receive(b, &message{}); !errors.Is(err, errMalformed) {
		t.Errorf("got %v", err)
	}
}

func TestNoPartOfAMessageDecodes(t *testing.T) {
	data := Encode(sample())
	for n := range len(data) {
		if Decode(data[:n], &message{}) == nil {
			t.Errorf("%d of %d bytes decode", n, len(data))
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(sample()))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second message
		if Decode(data, &first) != nil {
			return
		}
		if err := Decode(Encode(&first), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

func TestEmptyElementsCannotMultiplyMemory(t *testing.T) {
	const longestArgv = 6 << 20 / 9 // each word takes a pointer and a NUL
	for count, want := range map[int]error{longestArgv: nil, MaxMessage - 8: errMalformed} {
		data := append(binary.AppendVarint(nil, int64(count)), make([]byte, count)...)
		var words []string
		if err := Decode(data, &words); !errors.Is(err, want) || (err == nil) != (cap(words) > 0) {
			t.Errorf("%d empty words: %v, with room for %d", count, err, cap(words))
		}
	}
}
