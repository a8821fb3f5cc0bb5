// Package wire carries plain data between lena-exec's own processes.
//
// Both ends are the same binary, so the format needs no names or versions. It
// keeps bytes that are not UTF-8, and costs nothing to set up in a new process;
// JSON and gob do neither.
package wire

import (
	"encoding/binary"
	"errors"
	"reflect"
)

var errMalformed = errors.New("malformed message")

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
	d := decoder{data: data, text: string(data)}
	if d.decode(reflect.ValueOf(value).Elem()); d.failed || d.at != len(data) {
		return errMalformed
	}
	return nil
}

type decoder struct {
	data   []byte
	text   string // the same bytes, from which strings are cut without copying
	at     int
	failed bool
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.data[d.at:])
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.at += size
	return n
}

// length is bounded by what is left, so a lie cannot ask for much memory.
func (d *decoder) length() int {
	n := d.number()
	if n < 0 || n > int64(len(d.data)-d.at) {
		d.failed = true
		return 0
	}
	return int(n)
}

func (d *decoder) decode(v reflect.Value) {
	switch kind := v.Kind(); {
	case d.failed:
	case kind == reflect.String:
		n := d.length()
		v.SetString(d.text[d.at : d.at+n])
		d.at += n
	case kind == reflect.Bool:
		v.SetBool(d.number() != 0)
	case v.CanInt():
		v.SetInt(d.number())
	case v.CanUint():
		v.SetUint(uint64(d.number()))
	case kind == reflect.Pointer:
		if d.number() != 0 {
			v.Set(reflect.New(v.Type().Elem()))
			d.decode(v.Elem())
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			d.decode(v.Field(i))
		}
	case kind == reflect.Slice:
		n := d.length()
		v.Grow(n)
		v.SetLen(n)
		for i := range n {
			d.decode(v.Index(i))
		}
	case kind == reflect.Map:
		for n := d.length(); n > 0 && !d.failed; n-- {
			if v.IsNil() {
				v.Set(reflect.MakeMap(v.Type()))
			}
			key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			d.decode(key)
			d.decode(element)
			v.SetMapIndex(key, element)
		}
	}
}
