// Package wire carries plain data between lena-exec's own processes.
//
// Both ends are the same binary, so the format needs no names or versions. It
// keeps bytes that are not UTF-8, which JSON does not, and it needs no setting up
// in a new process, which gob does.
package wire

import (
	"encoding/binary"
	"errors"
	"reflect"
)

var errMalformed = errors.New("malformed message")

// maxElementMemory bounds the memory, in bytes, for one message's slices, maps and
// pointers. An empty string takes 1 byte to send and 16 to hold, so a bound on
// the message's size is not enough. The longest argv that Linux allows needs 11 MiB.
const maxElementMemory = 32 << 20

// Encode returns the bytes for a value made of exported fields, strings,
// booleans, integers, slices, maps and pointers.
func Encode[T any](value *T) []byte {
	return encode(make([]byte, 0, 4096), reflect.ValueOf(value).Elem())
}

func encode(out []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return append(binary.AppendVarint(out, int64(v.Len())), v.String()...)
	case kind == reflect.Bool && v.Bool():
		return binary.AppendVarint(out, 1)
	case kind == reflect.Bool, kind == reflect.Pointer && v.IsNil():
		return binary.AppendVarint(out, 0)
	case v.CanInt():
		return binary.AppendVarint(out, v.Int())
	case v.CanUint():
		return binary.AppendVarint(out, int64(v.Uint()))
	case kind == reflect.Pointer:
		return encode(binary.AppendVarint(out, 1), v.Elem())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			out = encode(out, v.Field(i))
		}
	case kind == reflect.Slice:
		out = binary.AppendVarint(out, int64(v.Len()))
		for i := range v.Len() {
			out = encode(out, v.Index(i))
		}
	case kind == reflect.Map:
		out = binary.AppendVarint(out, int64(v.Len()))
		for entries := v.MapRange(); entries.Next(); {
			out = encode(encode(out, entries.Key()), entries.Value())
		}
	default:
		panic("wire: " + v.Type().String() + " is not plain data")
	}
	return out
}

// Decode reverses Encode. A sandboxed process may have written the data.
func Decode[T any](data []byte, value *T) error {
	d := decoder{data: data, memoryLeft: maxElementMemory}
	d.decode(reflect.ValueOf(value).Elem())
	if d.failed || len(d.data) != 0 {
		return errMalformed
	}
	return nil
}

type decoder struct {
	data       []byte // what is still to be read
	memoryLeft int
	failed     bool
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.data)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.data = d.data[size:]
	return n
}

// length reads a count of things, each of which takes at least a byte of the message.
func (d *decoder) length() int {
	n := d.number()
	if n < 0 || n > int64(len(d.data)) {
		d.failed = true
		return 0
	}
	return int(n)
}

// reserve reports whether there is memory left for count values of a type.
func (d *decoder) reserve(count int, element reflect.Type) bool {
	d.memoryLeft -= count * int(element.Size())
	d.failed = d.failed || d.memoryLeft < 0
	return !d.failed
}

func (d *decoder) decode(v reflect.Value) {
	switch kind := v.Kind(); {
	case d.failed:
	case kind == reflect.String:
		n := d.length()
		v.SetString(string(d.data[:n]))
		d.data = d.data[n:]
	case kind == reflect.Bool:
		v.SetBool(d.number() != 0)
	case v.CanInt():
		v.SetInt(d.number())
	case v.CanUint():
		v.SetUint(uint64(d.number()))
	case kind == reflect.Pointer:
		if d.number() != 0 && d.reserve(1, v.Type().Elem()) {
			v.Set(reflect.New(v.Type().Elem()))
			d.decode(v.Elem())
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			d.decode(v.Field(i))
		}
	case kind == reflect.Slice:
		d.decodeSlice(v)
	case kind == reflect.Map:
		d.decodeMap(v)
	}
}

func (d *decoder) decodeSlice(v reflect.Value) {
	n := d.length()
	if !d.reserve(n, v.Type().Elem()) {
		return
	}
	v.Grow(n)
	v.SetLen(n)
	for i := range n {
		d.decode(v.Index(i))
	}
}

func (d *decoder) decodeMap(v reflect.Value) {
	n, keyType, elementType := d.length(), v.Type().Key(), v.Type().Elem()
	if n == 0 || !d.reserve(n, keyType) || !d.reserve(n, elementType) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for range n {
		key, element := reflect.New(keyType).Elem(), reflect.New(elementType).Elem()
		d.decode(key)
		d.decode(element)
		v.SetMapIndex(key, element)
	}
}
